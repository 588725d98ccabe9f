package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"
)

// writer makes up scripts and runs them, on one goroutine. Adding or moving a draw from rand changes the workload that
// every seed produces.
type writer struct {
	driver *Driver
	rand   *rand.Rand
	// namePrefix is different for each writer, and nameCount counts the names that this one has used.
	namePrefix string
	nameCount  int
}

// nextName returns a name that no other object has, such as "b1w3-pod-17".
func (w *writer) nextName(kind string) string {
	w.nameCount++
	return fmt.Sprintf("%s-%s-%d", w.namePrefix, kind, w.nameCount)
}

// interleaveScripts keeps scriptCount scripts in progress. At each tick it runs the next step of a random one. Once
// stopping is set, it begins no more scripts and completes the others without waiting for ticks.
func (w *writer) interleaveScripts(
	ctx context.Context, scriptCount int, ticks <-chan time.Time, stopping *atomic.Bool,
) error {
	var inProgress []script
	for {
		if !stopping.Load() {
			for len(inProgress) < scriptCount {
				inProgress = append(inProgress, w.randomScript())
			}
			<-ticks
		}
		if len(inProgress) == 0 {
			return nil
		}

		i := w.rand.IntN(len(inProgress))
		step, remaining := inProgress[i][0], inProgress[i][1:]
		if err := step(ctx); err != nil {
			return err
		}
		if len(remaining) > 0 {
			inProgress[i] = remaining
		} else {
			inProgress = slices.Delete(inProgress, i, i+1)
		}
	}
}
