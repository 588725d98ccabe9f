package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// collectSooner lets the watcher's heap grow between collections by 30% and 8 MB, or
// by 10% and 16 MB if that is less, where Go would let it double. Most of it is packed
// state, which costs little to mark. It sets the pace anew after each collection, until ctx ends.
func collectSooner(ctx context.Context) {
	if os.Getenv("GOGC") != "" || ctx.Err() != nil {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	eightMB := int(100 * (8 << 20) / max(live[0].Value.Uint64(), 8<<20)) // in percent
	debug.SetGCPercent(min(30+eightMB, 10+2*eightMB))
	runtime.AddCleanup(new(*int), collectSooner, ctx)
}
