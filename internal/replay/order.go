package replay

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/replay/recording"
)

// A dump is played in this order, so that whatever an object refers to comes before it.
const (
	orderNodes = iota
	orderOwners
	orderPods
	orderEvents
)

// isDump reports whether items show the cluster at one moment, as `kubectl get` does, rather
// than over time. A dump has no watch events, and only one version of each object.
func isDump(items []recording.Item) bool {
	versionByUID := make(map[string]string, len(items))
	for _, item := range items {
		if item.Watched {
			return false
		}
		uid := string(item.Object.GetUID())
		version := item.Object.GetResourceVersion()
		if earlier, seen := versionByUID[uid]; seen && earlier != version {
			return false
		}
		versionByUID[uid] = version
	}
	return true
}

// sortDump returns a copy of a dump, sorted by kind and then by creation time. The order in
// the file means nothing.
func sortDump(items []recording.Item) []recording.Item {
	sorted := slices.Clone(items)
	slices.SortStableFunc(sorted, func(a, b recording.Item) int {
		return cmp.Or(
			cmp.Compare(dumpOrder(a), dumpOrder(b)),
			a.Object.GetCreationTimestamp().Compare(b.Object.GetCreationTimestamp().Time),
		)
	})
	return sorted
}

func dumpOrder(item recording.Item) int {
	switch item.Object.(type) {
	case *corev1.Node:
		return orderNodes
	case *corev1.Pod:
		return orderPods
	case *corev1.Event:
		return orderEvents
	default:
		return orderOwners
	}
}

// Merge joins recordings that were made side by side, such as one for each kind. The items of
// each file keep their order. Between files, the lower resourceVersion goes first.
func Merge(files [][]recording.Item) []recording.Item {
	var merged []recording.Item
	remaining := slices.Clone(files)
	for {
		next, found := fileWithOldestItem(remaining)
		if !found {
			return merged
		}
		merged = append(merged, remaining[next][0])
		remaining[next] = remaining[next][1:]
	}
}

// fileWithOldestItem returns the index of the file whose first item has the lowest
// resourceVersion. It finds none if every file is empty.
func fileWithOldestItem(files [][]recording.Item) (index int, found bool) {
	var oldestVersion string
	for i, file := range files {
		if len(file) == 0 {
			continue
		}
		version := file[0].Object.GetResourceVersion()
		if !found || normalize.Older(version, oldestVersion) {
			index = i
			oldestVersion = version
			found = true
		}
	}
	return index, found
}
