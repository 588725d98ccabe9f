package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// collectSooner makes the garbage collector run more often than Go's default, which lets the heap double between
// collections. That costs the watcher little, because most of its heap is packed state that is quick to mark.
//
// The best GC percentage depends on the size of the heap, so collectSooner runs again after every collection, until
// ctx ends. It does nothing if the user has set GOGC.
//
// The watcher's 300 MB at 150,000 pods rests on this. Run `make bench BENCH='Start|Largest'` before and after any
// change here.
func collectSooner(ctx context.Context) {
	if os.Getenv("GOGC") != "" || ctx.Err() != nil {
		return
	}
	debug.SetGCPercent(gcPercentFor(liveHeapBytes()))

	// Nothing refers to this object, so the next collection frees it and runs its cleanup. It holds a pointer because
	// the runtime packs tiny objects that hold none together, which could keep it alive.
	garbage := new(*int)
	runtime.AddCleanup(garbage, collectSooner, ctx)
}

// gcPercentFor returns by how many percent the heap may grow before the next collection. That is 30% plus 8 MB, or
// 10% plus 16 MB, whichever is less: a live heap of 20 MB may grow by 14 MB, and one of 200 MB by 36 MB.
func gcPercentFor(liveBytes uint64) int {
	const eightMB = 8 << 20
	eightMBInPercent := int(100 * eightMB / max(liveBytes, eightMB))

	forSmallHeap := 30 + eightMBInPercent
	forLargeHeap := 10 + 2*eightMBInPercent
	return min(forSmallHeap, forLargeHeap)
}

// liveHeapBytes returns the size of the objects that the last collection found in use.
func liveHeapBytes() uint64 {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}
