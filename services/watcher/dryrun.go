package watcher

import (
	"context"
	"encoding/json"
	"iter"
	"sync"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/services/watcher/internal/feed"
)

// dryRun prints what a first start would publish, until ctx ends. It needs neither NATS nor the Lease.
func (w *watcher) dryRun(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	encoder := json.NewEncoder(w.cfg.DryRun)
	encoder.SetEscapeHTML(false)
	f := feed.New(w.process, normalize.New(w.coreConfig), printer{encoder: encoder, fail: stop})

	err := w.lead(ctx, f, w.newTerm(f, nil))
	return causeOr(ctx, err)
}

// printMu keeps the lines of several clusters' printers from being mixed up.
var printMu sync.Mutex

// printer is a [feed.Appender] that prints events as lines of JSON, and drops everything else.
type printer struct {
	encoder *json.Encoder
	// fail ends the dry run, as when the output is a pipe that has been closed.
	fail func(error)
}

func (p printer) Append(records []record.Record, _ journal.Positions) {
	printMu.Lock()
	defer printMu.Unlock()

	for _, r := range records {
		if r.Event == nil {
			continue
		}
		if err := p.encoder.Encode(r.Event); err != nil {
			p.fail(err)
		}
	}
}

func (printer) SnapshotIfDue(func() iter.Seq[record.Record]) {}

func (printer) WaitForRoom(context.Context) error { return nil }
