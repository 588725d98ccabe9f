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

// dryRun prints what a first start would publish. It needs neither NATS nor the Lease.
func (w *watcher) dryRun(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	out := json.NewEncoder(w.cfg.DryRun)
	out.SetEscapeHTML(false)
	fail(w.read(ctx, feed.New(w.process, normalize.New(w.core), printer{out, fail}), nil, nil))
	return context.Cause(ctx)
}

// printing keeps the lines of several clusters whole.
var printing sync.Mutex

type printer struct {
	out  *json.Encoder
	fail func(error)
}

func (p printer) Append(records []record.Record, _ journal.Positions) {
	printing.Lock()
	defer printing.Unlock()
	for _, r := range records {
		if r.Event == nil {
			continue
		}
		if err := p.out.Encode(r.Event); err != nil {
			p.fail(err)
		}
	}
}

func (printer) SnapshotIfDue(func() iter.Seq[record.Record]) {}

func (printer) WaitForRoom(context.Context) error { return nil }
