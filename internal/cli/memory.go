package cli

import (
	"os"
	"runtime"
	"runtime/debug"
)

// collectSooner lets the watcher's heap grow by 30% between collections, where
// Go would let it double. Most of it is packed state, which costs little to mark.
func collectSooner() (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	// The ballast is never touched, and so takes no memory. It counts as heap, which
	// keeps the collector from running all the time while the real heap is small.
	ballast, before := make([]byte, 32<<20), debug.SetGCPercent(30)
	return func() {
		debug.SetGCPercent(before)
		runtime.KeepAlive(ballast)
	}
}
