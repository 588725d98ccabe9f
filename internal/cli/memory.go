package cli

import (
	"os"
	"runtime/debug"
)

// ballast is never touched, and so takes no memory. It counts as heap, which
// keeps the collector from running all the time while the real heap is small.
var ballast []byte

// collectSooner lets the watcher's heap grow by 30% between collections, where
// Go would let it double. Most of it is packed state, which costs little to mark.
func collectSooner() {
	if os.Getenv("GOGC") == "" {
		ballast = make([]byte, 32<<20)
		debug.SetGCPercent(30)
	}
}
