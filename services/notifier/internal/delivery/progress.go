package delivery

import (
	"errors"
	"fmt"

	"github.com/taskwire/taskwire/internal/monitor"
)

var (
	errNotReading = errors.New("nothing is read from the stream")
	errSending    = errors.New("a message waits for the sink's rate limit, or for its answer")
)

// Progress is a [monitor.Progress]. A worker always has something to read, since the leader stores a marker every two
// seconds. A sink that is down leaves the notifier ready, because no other replica would do better.
func (w *Worker) Progress() (steps uint64, pending error) {
	steps, sinkErr := w.progress.Read()
	if sinkErr != nil {
		return steps, monitor.StayReady(fmt.Errorf("its alerts are kept: %w", sinkErr))
	}
	return steps, errNotReading
}
