package replay

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/replay/recording"
)

// A pipe from `kubectl get -w` never ends. So what it has given is played once it has been
// quiet for pipeQuietTime, or has been held back for pipeMaxHold.
const (
	pipeQuietTime = time.Second
	pipeMaxHold   = 5 * time.Second
)

// maxOpenFiles limits how many regular files are read at once. A dump of a large cluster has
// thousands.
const maxOpenFiles = 8

// readResult is what the goroutine that reads an input sends: an item, or the input's end.
type readResult struct {
	from *input
	item recording.Item
	// ended is set, in place of item, on the last result. err says whether reading failed.
	ended bool
	err   error
}

// PlayFiles plays files, directories of files, and stdin, which is named "-".
//
// If an input cannot be read to its end, PlayFiles still plays what it could read, and then
// returns the error. It calls idle whenever it has played all that it has and waits for more.
func (p *Player) PlayFiles(ctx context.Context, paths []string, stdin io.Reader, idle func()) error {
	inputs, err := findInputs(paths, stdin)
	if err != nil {
		return err
	}
	results := startReading(ctx, inputs)

	lastPlayed := time.Now()
	for ctx.Err() == nil && !allEnded(inputs) {
		quiet := false
		select {
		case result := <-results:
			result.from.store(result)
		case <-time.After(pipeQuietTime):
			quiet = true
		case <-ctx.Done():
		}

		due := quiet || time.Since(lastPlayed) > pipeMaxHold
		if due && !anyIncomplete(inputs, quiet) {
			p.playUnplayed(inputs)
			idle()
			lastPlayed = time.Now()
		}
	}

	p.playUnplayed(inputs)
	p.Finish()
	return firstError(inputs)
}

// startReading reads every input in a goroutine of its own, since any pipe may block forever.
func startReading(ctx context.Context, inputs []*input) <-chan readResult {
	results := make(chan readResult)
	send := func(result readResult) {
		select {
		case results <- result:
		case <-ctx.Done():
		}
	}

	openFiles := make(chan struct{}, maxOpenFiles)
	for _, in := range inputs {
		go func() {
			if !in.isPipe {
				openFiles <- struct{}{}
				defer func() { <-openFiles }()
			}
			err := in.read(func(item recording.Item) { send(readResult{from: in, item: item}) })
			send(readResult{from: in, ended: true, err: err})
		}()
	}
	return results
}

// playUnplayed merges and plays the items that have been read since it was last called.
func (p *Player) playUnplayed(inputs []*input) {
	var files [][]recording.Item
	for _, in := range inputs {
		files = append(files, in.unplayed)
		in.unplayed = nil
	}
	p.Play(Merge(files))
}

func allEnded(inputs []*input) bool {
	return !slices.ContainsFunc(inputs, func(in *input) bool { return !in.ended })
}

func anyIncomplete(inputs []*input, quiet bool) bool {
	return slices.ContainsFunc(inputs, func(in *input) bool { return in.isIncomplete(quiet) })
}

func firstError(inputs []*input) error {
	for _, in := range inputs {
		if in.err != nil {
			return in.err
		}
	}
	return nil
}
