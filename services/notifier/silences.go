package notifier

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// silenceRole is the role whose private records are the silences. `taskwire silence` takes it just long enough to
// store one. The notifier then reads the silence in its place among the events, as a backtest does too, and keeps it
// in its own state from there on.
var silenceRole = journal.Role{
	Name:   "silences",
	Events: events.Filter{Kind: "silence"}.Subject(),
}

// silenceSubject is the subject on which silences are stored.
var silenceSubject = silenceRole.StateSubject()

// activeSilences is the state of silenceRole: the silences that are in force, by id.
type activeSilences map[string]alerting.Silence

// Fold implements [journal.State].
func (a activeSilences) Fold(_ *events.Event, private []byte) error {
	var silence alerting.Silence
	if err := json.Unmarshal(private, &silence); err != nil {
		return err
	}

	if silence.Until.Before(time.Now()) { // It has run out, or this record ends it with a zero Until.
		delete(a, silence.ID)
	} else {
		a[silence.ID] = silence
	}
	return nil
}

// Silences returns the silences that are in force, starting with the one that ends first.
func Silences(ctx context.Context, stream *journal.Stream) ([]alerting.Silence, error) {
	active := activeSilences{}
	err := loadState(ctx, stream, silenceRole, active)

	byEnd := func(a, b alerting.Silence) int { return a.Until.Compare(b.Until) }
	return slices.SortedFunc(maps.Values(active), byEnd), err
}

// PutSilence stores a silence. To end one early, store another with the same ID and a zero Until.
func PutSilence(ctx context.Context, stream *journal.Stream, s alerting.Silence) error {
	writer, err := stream.Follow(silenceRole, activeSilences{}).Lead(ctx, alwaysLead)
	if err != nil {
		return err
	}
	defer writer.Close(ctx, nil)

	writer.Append([]record.Record{{Private: s}}, nil)
	return writer.Sync(ctx)
}
