package workload

import (
	"context"
	"errors"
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

		err := runOneStep(ctx, inProgress, w.rand.IntN(len(inProgress)))
		if errors.Is(err, errNotYet) {
			<-ticks
		} else if err != nil {
			return err
		}
		inProgress = slices.DeleteFunc(inProgress, func(s script) bool { return len(s) == 0 })
	}
}

// runOneStep runs the next step of the script at an index, and removes it from that script. If it is too early for that
// step, the scripts that follow get their turn.
func runOneStep(ctx context.Context, scripts []script, first int) error {
	for offset := range scripts {
		i := (first + offset) % len(scripts)
		if err := scripts[i][0](ctx); !errors.Is(err, errNotYet) {
			scripts[i] = scripts[i][1:]
			return err
		}
	}
	return errNotYet
}
