package corpus

import (
	"fmt"
	"math/rand/v2"

	"github.com/taskwire/taskwire/internal/replay/recording"
)

// Interleave returns the items in another order in which a watcher could have received them. Each kind of object has
// a watch of its own, so the order within a kind is kept and only the order between kinds changes.
//
// It takes items from one random watch after another. The seed also decides how many it takes at a time: one, up to
// eight, or the whole watch.
func Interleave(items []recording.Item, seed uint64) []recording.Item {
	watches := splitByKind(items)
	random := rand.New(rand.NewPCG(seed, 0))

	var mixed []recording.Item
	for len(mixed) < len(items) {
		i := random.IntN(len(watches))
		batchSizes := []int{1, 1 + random.IntN(8), len(items)}
		count := min(batchSizes[seed%3], len(watches[i]))

		mixed = append(mixed, watches[i][:count]...)
		watches[i] = watches[i][count:]
	}
	return mixed
}

// splitByKind groups items by the Go type of their object, in the order in which the types first appear.
func splitByKind(items []recording.Item) [][]recording.Item {
	var groups [][]recording.Item
	indexByKind := map[string]int{}
	for _, item := range items {
		kind := fmt.Sprintf("%T", item.Object)
		i, seen := indexByKind[kind]
		if !seen {
			i = len(groups)
			indexByKind[kind] = i
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// InterleavesWholeWatches reports whether [Interleave] takes a whole watch at a time for a seed.
func InterleavesWholeWatches(seed uint64) bool { return seed%3 == 2 }
