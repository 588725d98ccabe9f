package show

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/api"
)

const maxTenants = 3

// Nodes writes a table, in the order of the nodes' names.
func (s Style) Nodes(w io.Writer, nodes []api.Node, now time.Time) error {
	var rows [][]string
	for _, n := range nodes {
		rows = append(rows, []string{
			n.Cluster, n.Name, n.State, accelerators(&n), strconv.Itoa(len(n.Pods)), age(n.CreatedAt, now), tenants(n.Pods), Cause(n.Cause),
		})
	}
	slices.SortFunc(rows, slices.Compare)
	return s.table(w, "NAME STATE ACCELERATORS PODS AGE TASKS CAUSE", rows)
}

// accelerators gives how many are requested, of how many.
func accelerators(n *api.Node) string {
	var kinds []string
	for _, a := range n.Accelerators {
		var used float64
		for _, pod := range n.Pods {
			used += pod.Requests[a.Resource]
		}
		kinds = append(kinds, fmt.Sprintf("%g/%d %s", used, a.Count, cmp.Or(a.Model, a.Resource)))
	}
	return strings.Join(kinds, ", ")
}

// tenants names the first few. Ranked pods lead and DaemonSets, which are on
// every node, come last.
func tenants(pods []api.Tenant) string {
	interest := func(pod api.Tenant) int {
		switch {
		case pod.Task.Kind == "DaemonSet":
			return 0
		case pod.Rank == nil:
			return 1
		}
		return 2
	}
	var names []string
	for _, pod := range slices.SortedStableFunc(slices.Values(pods), func(a, b api.Tenant) int { return interest(b) - interest(a) }) {
		if len(names) == maxTenants {
			names = append(names, fmt.Sprintf("and %d more", len(pods)-maxTenants))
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
