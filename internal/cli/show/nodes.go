package show

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// These are the most pods that a node's row names in each table. CSV names all of them.
const (
	maxPodsInNarrowTable = 3
	maxPodsInWideTable   = 8
)

// Node returns a node's row.
func Node(node *api.Node, now time.Time) Row {
	var accelerators []string // like "2/8 H100"
	var total, totalInUse float64
	for _, accelerator := range node.Accelerators {
		// An older archiver or watcher gives only the resource's own units.
		inUse := cmp.Or(node.DevicesInUse[accelerator.Resource], node.InUse[accelerator.Resource])
		devices := cmp.Or(accelerator.Devices, float64(accelerator.Count))
		name := cmp.Or(accelerator.Model, accelerator.Resource)
		accelerators = append(accelerators, fmt.Sprintf("%g/%g %s", inTenths(inUse), inTenths(devices), name))
		total += devices
		totalInUse += inUse
	}

	row := Row{
		{column: "cluster", in: allFormats, value: node.Cluster},
		{column: "name", in: allFormats, value: node.Name},
		{column: "state", in: allFormats, value: node.State},
		{column: "accelerators", in: bothTables, value: strings.Join(accelerators, ", ")},
		{column: "accelerators", in: csvFile, value: total},
		{column: "accelerators_in_use", in: csvFile, value: totalInUse},
		{column: "pods", in: allFormats, value: len(node.Pods)},
		{column: "failures", in: allFormats, value: node.Failures},
		{column: "age", in: bothTables, value: formatAge(node.CreatedAt, now)},
		{column: "group", in: wideAndCSV, value: node.Group},
		{column: "zone", in: wideAndCSV, value: node.Zone},
		{column: "address", in: wideAndCSV, value: node.Address},
		{column: "created_at", in: csvFile, value: node.CreatedAt},
		{column: "tasks", in: narrowTable, value: formatNodePods(node.Pods, maxPodsInNarrowTable)},
		{column: "tasks", in: wideTable, value: formatNodePods(node.Pods, maxPodsInWideTable)},
		{column: "tasks", in: csvFile, value: formatNodePods(node.Pods, len(node.Pods))},
	}
	return append(row, causeCells(node.Cause, bothTables)...)
}

// inTenths rounds a count of devices to one decimal place, as the page does.
func inTenths(devices float64) float64 { return math.Round(devices*10) / 10 }

// formatNodePods names up to limit of a node's pods, the most interesting first, and counts the rest.
func formatNodePods(pods []api.NodePod, limit int) string {
	sorted := slices.Clone(pods)
	slices.SortStableFunc(sorted, func(a, b api.NodePod) int { return cmp.Compare(listOrder(a), listOrder(b)) })

	var names []string
	for _, pod := range sorted[:min(len(sorted), limit)] {
		names = append(names, formatNodePod(pod))
	}
	if len(pods) > limit {
		names = append(names, fmt.Sprintf("and %d more", len(pods)-limit))
	}
	return strings.Join(names, ", ")
}

// listOrder puts the ranks of distributed tasks first. The pods of DaemonSets come last, since every node has them.
func listOrder(pod api.NodePod) int {
	const first, middle, last = 0, 1, 2
	switch {
	case pod.Task.Kind == "DaemonSet":
		return last
	case pod.Rank != nil:
		return first
	}
	return middle
}

// formatNodePod names a pod by its task, like "ml/llm rank 3 (ann)".
func formatNodePod(pod api.NodePod) string {
	name := pod.Namespace + "/" + cmp.Or(pod.Task.Name, pod.Name)
	if pod.Rank != nil {
		name += fmt.Sprintf(" rank %d", *pod.Rank)
	}
	if pod.User != "" {
		name += " (" + pod.User + ")"
	}
	return name
}
