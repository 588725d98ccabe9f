package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go's default lets a heap double between collections. For a large heap that wastes memory, and for a small one it
// wastes time, since collections then follow each other closely. So the watcher and the archiver choose the growth
// by the heap's size.

const megabyte = 1 << 20

// heapGrowth returns by how many bytes a heap may grow before the next collection.
type heapGrowth func(liveBytes uint64) uint64

// watcherHeapGrowth lets a live heap of 20 MB grow by 11 MB, and one of 200 MB by 36 MB. Most of the watcher's heap is
// packed state that is quick to mark. Even so, collecting this often takes about a quarter of its CPU in a burst.
//
// The watcher's targets for memory and for CPU both rest on this, and pull in opposite directions. Run
// `make bench BENCH='Start|Largest|Throughput|OrdinaryDay'` before and after any change here.
func watcherHeapGrowth(liveBytes uint64) uint64 {
	forSmallHeap := liveBytes*50/100 + 1*megabyte
	forLargeHeap := liveBytes*10/100 + 16*megabyte
	return min(forSmallHeap, forLargeHeap)
}

// archiverHeapGrowth lets several large answers pass between two collections, and keeps the two large batches of a
// backlog from doubling.
func archiverHeapGrowth(liveBytes uint64) uint64 {
	return liveBytes*30/100 + 32*megabyte
}

// paceCollector sets the garbage collector's percentage from the size of the heap, and does so again after every
// collection, until ctx ends. It does nothing if the user has set GOGC.
func paceCollector(ctx context.Context, growth heapGrowth) {
	if os.Getenv("GOGC") != "" || ctx.Err() != nil {
		return
	}
	// Before the first collection there is no live heap to go by, and a tiny one would give a huge percentage.
	const smallestHeap = 8 * megabyte
	liveBytes := max(liveHeapBytes(), smallestHeap)
	debug.SetGCPercent(int(100 * growth(liveBytes) / liveBytes))

	// Nothing refers to this object, so the next collection frees it and runs its cleanup. It holds a pointer because
	// the runtime packs tiny objects that hold none together, which could keep it alive.
	garbage := new(*int)
	runtime.AddCleanup(garbage, func(ctx context.Context) { paceCollector(ctx, growth) }, ctx)
}

// liveHeapBytes returns the size of the objects that the last collection found in use.
func liveHeapBytes() uint64 {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}
