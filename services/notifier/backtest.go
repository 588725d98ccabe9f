package notifier

import (
	"context"
	"time"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
)

// Backtest reads the whole stream through one core for each of some settings,
// as if each had been started at since, and passes on the alert events that they
// give. What came before since only tells them how things stood. It stores nothing.
func Backtest(ctx context.Context, stream *journal.Stream, since time.Time, trials []alerting.Config, emit func(trial int, e *events.Event)) error {
	end, err := stream.Last(ctx, ">")
	if err != nil || end.Seq == 0 {
		return err
	}
	var deciders []decider
	for _, cfg := range trials {
		deciders = append(deciders, decider{alerting.New(cfg), since})
	}
	reader := stream.Read(journal.Cursor{})
	defer reader.Close()
	for {
		batch, err := reader.Next(ctx, 1)
		if err != nil {
			return err
		}
		for trial, d := range deciders {
			records, _ := d.take(&batch[0]) // Production sets the same messages aside.
			for _, r := range records {
				if r.Event != nil {
					emit(trial, r.Event)
				}
			}
		}
		if batch[0].Cursor.Seq >= end.Seq {
			return nil
		}
	}
}
