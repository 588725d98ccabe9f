package notifier

import (
	"context"
	"time"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

// dryRun reads the stream from its start, and logs the alerts that the rules give. It does not take the notifier's
// role, so it can run beside the real notifier.
func (n *notifier) dryRun(ctx context.Context) error {
	n.status.Use(n.stream.Connected)
	eval := newEvaluator(n.newCore(), time.Now().Add(-backlogCutoff), nil)
	logSink := sink.NewLog(n.cfg.Log)

	reader := n.stream.Read(journal.Cursor{})
	defer reader.Close()
	for {
		batch, err := reader.Next(ctx, readBatchSize)
		if err != nil {
			return err
		}

		var records []record.Record
		select {
		case <-n.reloaded:
			// The zero time leaves the core's clock where it is.
			records = eval.core.SetRules(n.loaded.Load().rules, time.Time{})
		default:
		}
		for i := range batch {
			records = append(records, n.evaluateOrSetAside(eval, &batch[i])...)
		}

		for _, rec := range records {
			if rec.Event != nil {
				_ = logSink.Send(ctx, &sink.Message{Event: rec.Event}) // The log sink never fails.
			}
		}
	}
}
