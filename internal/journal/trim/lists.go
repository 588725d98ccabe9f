package trim

// The functions in this file return copies. The event that they are given is also the core's state.

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/pkg/events"
)

// withLongListsCut keeps some items of each of the lists that make most large events large. The counts
// beside those lists still include everything.
func withLongListsCut(e *events.Event, items int) *events.Event {
	trimmed := new(*e)
	data := &trimmed.Data
	data.Trimmed = true

	if pod := replaceWithCopy(&data.Pod); pod != nil {
		rank := func(i int) int { return rankContainer(&pod.Containers[i], data.Cause) }
		kept := keepBest(pod.Containers, items, rank)
		pod.OmittedContainers += len(pod.Containers) - len(kept)
		pod.Containers = kept
	}
	if node := replaceWithCopy(&data.Node); node != nil {
		rank := func(i int) int { return rankProblem(&node.Problems[i], data.Cause) }
		node.Problems = keepBest(node.Problems, items, rank)
	}
	if service := replaceWithCopy(&data.Service); service != nil {
		service.Endpoints = keepFirst(service.Endpoints, items)
		service.BackendNodes = keepFirst(service.BackendNodes, items)
	}
	if alert := replaceWithCopy(&data.Alert); alert != nil {
		alert.Nodes = keepFirst(alert.Nodes, items)
		alert.Tasks = keepTasks(alert.Tasks, items)
	}
	return trimmed
}

// withAllListsCut also cuts the lists and the maps that are usually short. It spares what usage is counted
// from, which is a pod's requests and accelerators, and a node's.
func withAllListsCut(e *events.Event, items int) *events.Event {
	trimmed := withLongListsCut(e, items)
	data := &trimmed.Data

	if pod := data.Pod; pod != nil {
		pod.Labels = keepKeys(pod.Labels, items)
		pod.Annotations = keepKeys(pod.Annotations, items)
	}
	if node := data.Node; node != nil {
		node.Taints = keepFirst(node.Taints, items)
		node.Roles = keepFirst(node.Roles, items)
	}
	if service := data.Service; service != nil {
		service.Ports = keepFirst(service.Ports, items)
		service.LoadBalancer = keepFirst(service.LoadBalancer, items)
	}
	if task := replaceWithCopy(&data.Task); task != nil {
		task.Labels = keepKeys(task.Labels, items)
		task.Annotations = keepKeys(task.Annotations, items)
		task.Waits = keepFirst(task.Waits, items)
	}
	if resource := replaceWithCopy(&data.Resource); resource != nil {
		resource.Labels = keepKeys(resource.Labels, items)
		resource.Annotations = keepKeys(resource.Annotations, items)
	}
	if log := replaceWithCopy(&data.Log); log != nil && len(log.Lines) > items {
		log.Lines = log.Lines[len(log.Lines)-items:]
		log.Truncated = true
	}
	cutReasons(&data.Cause, items)
	if interruption := replaceWithCopy(&data.Interruption); interruption != nil {
		cutReasons(&interruption.Cause, items)
	}
	return trimmed
}

func cutReasons(field **events.Cause, items int) {
	if cause := replaceWithCopy(field); cause != nil {
		cause.Reasons = keepFirst(cause.Reasons, items)
	}
}

// These rank the items of a list. Those with the lowest rank are kept.
const (
	namedByCause = iota
	endedBadly
	inTrouble
	unremarkable
)

func rankContainer(c *events.Container, cause *events.Cause) int {
	hasBadExit := c.Exit != nil && (c.Exit.Code == nil || *c.Exit.Code != 0)
	switch {
	case cause != nil && cause.Container == c.Name:
		return namedByCause
	case hasBadExit && !c.Exit.Interrupted:
		return endedBadly
	case hasBadExit || c.Reason != "":
		return inTrouble
	}
	return unremarkable
}

func rankProblem(problem *events.Condition, cause *events.Cause) int {
	if cause != nil && cause.Reason == problem.Type {
		return namedByCause
	}
	return inTrouble
}

// keepKeys keeps some entries of labels or annotations. Taskwire's own come first, since alerts go by them.
func keepKeys(values map[string]string, items int) map[string]string {
	if len(values) <= items {
		return values
	}
	keys := slices.Sorted(maps.Keys(values))
	ownFirst := func(i int) int {
		if strings.HasPrefix(keys[i], events.AnnotationPrefix) {
			return 0
		}
		return 1
	}

	kept := map[string]string{}
	for _, key := range keepBest(keys, items, ownFirst) {
		kept[key] = values[key]
	}
	return kept
}

func keepFirst[T any](list []T, items int) []T { return list[:min(len(list), items)] }

// keepBest returns the items with the lowest ranks, in the list's own order. rank is given an index.
func keepBest[T any](list []T, items int, rank func(i int) int) []T {
	if len(list) <= items {
		return list
	}
	var kept []T
	for _, i := range bestIndexes(len(list), items, rank) {
		kept = append(kept, list[i])
	}
	return kept
}

// bestIndexes returns, in rising order, the indexes of the items with the lowest ranks in a list of some length.
func bestIndexes(length, items int, rank func(i int) int) []int {
	indexes := make([]int, length)
	for i := range indexes {
		indexes[i] = i
	}
	slices.SortStableFunc(indexes, func(a, b int) int { return cmp.Compare(rank(a), rank(b)) })
	return slices.Sorted(slices.Values(indexes[:items]))
}

// replaceWithCopy points a field to a shallow copy of its value, and returns that. A nil field stays nil.
func replaceWithCopy[T any](field **T) *T {
	if *field != nil {
		*field = new(**field)
	}
	return *field
}
