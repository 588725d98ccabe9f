package show

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
)

const maxTenants, maxTenantsWide = 3, 8

// Node is a node's row.
func Node(n *api.Node, now time.Time) Row {
	var kinds []string
	var count int
	var inUse float64
	for _, a := range n.Accelerators {
		kinds = append(kinds, fmt.Sprintf("%g/%d %s", n.InUse[a.Resource], a.Count, cmp.Or(a.Model, a.Resource)))
		count, inUse = count+a.Count, inUse+n.InUse[a.Resource]
	}
	return append(Row{
		{"cluster", always, n.Cluster},
		{"name", always, n.Name},
		{"state", always, n.State},
		{"accelerators", tables, strings.Join(kinds, ", ")},
		{"accelerators", sheet, count},
		{"accelerators_in_use", sheet, inUse},
		{"pods", always, len(n.Pods)},
		{"failures", always, n.Failures},
		{"age", tables, age(n.CreatedAt, now)},
		{"group", detail, n.Group},
		{"zone", detail, n.Zone},
		{"address", detail, n.Address},
		{"created_at", sheet, n.CreatedAt},
		{"tasks", narrow, tenants(n.Pods, maxTenants)},
		{"tasks", wide, tenants(n.Pods, maxTenantsWide)},
		{"tasks", sheet, tenants(n.Pods, len(n.Pods))},
	}, causeCells(n.Cause, tables)...)
}

// tenants names the first few. Ranked pods lead and DaemonSets, which are on
// every node, come last.
func tenants(pods []api.NodePod, most int) string {
	interest := func(pod api.NodePod) int {
		switch {
		case pod.Task.Kind == "DaemonSet":
			return 0
		case pod.Rank == nil:
			return 1
		}
		return 2
	}
	var names []string
	for _, pod := range slices.SortedStableFunc(slices.Values(pods), func(a, b api.NodePod) int { return interest(b) - interest(a) }) {
		if len(names) == most {
			names = append(names, fmt.Sprintf("and %d more", len(pods)-most))
			break
		}
		name := pod.Namespace + "/" + cmp.Or(pod.Task.Name, pod.Name)
		if pod.Rank != nil {
			name += fmt.Sprintf(" rank %d", *pod.Rank)
		}
		if pod.User != "" {
			name += " (" + pod.User + ")"
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}
