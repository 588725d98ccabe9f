// Package filewatch follows a settings file that may change while a service runs,
// such as the notifier's rules or the archiver's tokens.
//
// It polls, because that notices every way of replacing a file alike: Kubernetes
// swaps a symbolic link to update a ConfigMap or Secret, and editors rename.
package filewatch

import (
	"bytes"
	"context"
	"time"

	"github.com/taskwire/taskwire/internal/config/configfile"
	"github.com/taskwire/taskwire/internal/util/retry"
)

// Interval is how often [Poll] reads the file.
const Interval = time.Second

// Result is what one read of a file gave.
type Result struct {
	Content []byte
	Err     error
}

// Read reads the file once.
func Read(path string) Result {
	content, err := configfile.Read(path)
	return Result{Content: content, Err: err}
}

// Equal reports whether two reads found the file in the same state. All failures
// count as one state, whatever their errors.
func (r Result) Equal(other Result) bool {
	sameOutcome := (r.Err == nil) == (other.Err == nil)
	return sameOutcome && bytes.Equal(r.Content, other.Content)
}

// Poll reads the file every [Interval] until ctx ends. It calls handle with each
// result that equals the one before it, so that a file caught half written is not
// taken for the whole.
//
// While the file stays the same, handle is called after every read. A caller that
// only wants changes compares each result with the last one that it acted on.
func Poll(ctx context.Context, path string, handle func(Result)) {
	var previous *Result
	for retry.Sleep(ctx, Interval) == nil {
		current := Read(path)
		if previous != nil && current.Equal(*previous) {
			handle(current)
		}
		previous = &current
	}
}
