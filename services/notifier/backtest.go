package notifier

import (
	"context"
	"time"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
)

// Backtest shows which alerts some settings would have given, so that new rules can be compared with the present
// ones. It stores and sends nothing.
//
// It reads the whole stream through one alerting core for each of the trials, and calls emit with each alert event
// and the index of its trial. The cores behave as if they had been started at since: earlier events only tell them
// how things stood.
func Backtest(
	ctx context.Context,
	stream *journal.Stream,
	since time.Time,
	trials []alerting.Config,
	emit func(trial int, e *events.Event),
) error {
	last, err := stream.Last(ctx, ">")
	if err != nil {
		return err
	}
	if last.Seq == 0 { // The stream is empty.
		return nil
	}

	evaluators := make([]evaluator, len(trials))
	for trial, cfg := range trials {
		evaluators[trial] = newEvaluator(alerting.New(cfg), since, nil)
	}

	reader := stream.Read(journal.Cursor{})
	defer reader.Close()
	for {
		batch, err := reader.Next(ctx, 1)
		if err != nil {
			return err
		}
		msg := &batch[0]

		for trial, eval := range evaluators {
			records, _ := eval.evaluate(msg) // The real notifier also skips a message that it cannot decode.
			for _, rec := range records {
				if rec.Event != nil {
					emit(trial, rec.Event)
				}
			}
		}
		if msg.Cursor.Seq >= last.Seq {
			return nil
		}
	}
}
