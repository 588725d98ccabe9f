package notifier

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/pkg/events"
)

// The notifier tries every silence on every alert, so their size and their number are limited.
const (
	maxSilenceConditionBytes = 32 << 10
	maxAllConditionsBytes    = 1 << 20
	maxSilences              = 1000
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
	a.apply(silence)
	return nil
}

func (a activeSilences) apply(silence alerting.Silence) {
	if silence.Until.Before(time.Now()) { // It has run out, or this record ends it with a zero Until.
		delete(a, silence.ID)
	} else {
		a[silence.ID] = silence
	}
}

// Silences returns the silences that are in force, starting with the one that ends first.
//
// Retention can remove a silence's own record while the silence lasts, so this starts from the notifier's state. The
// records that remain are folded on top, because the notifier may not have read them yet.
func Silences(ctx context.Context, stream *journal.Stream) ([]alerting.Silence, error) {
	active, err := silencesOfNotifier(ctx, stream)
	if err != nil {
		return nil, err
	}
	err = loadState(ctx, stream, silenceRole, active)

	byEnd := func(a, b alerting.Silence) int { return a.Until.Compare(b.Until) }
	return slices.SortedFunc(maps.Values(active), byEnd), err
}

// silencesOfNotifier returns the silences in the notifier's stored state. The notifier need not be running.
func silencesOfNotifier(ctx context.Context, stream *journal.Stream) (activeSilences, error) {
	for {
		core := alerting.New(alerting.Config{})
		err := loadState(ctx, stream, notifierRole, core)
		if errors.Is(err, journal.ErrDeposed) && ctx.Err() == nil {
			continue // Retention has overtaken the read, which must start again from a newer snapshot.
		}

		active := activeSilences{}
		for _, silence := range core.Silences() {
			active.apply(silence)
		}
		return active, err
	}
}

// checkSilenceLimits returns a usage error if a silence is too large, or is one too many.
func checkSilenceLimits(ctx context.Context, stream *journal.Stream, s alerting.Silence) error {
	if len(s.Match) > maxSilenceConditionBytes {
		return usage.Errorf("the condition is longer than 32 KiB: split it among several silences")
	}
	active, err := Silences(ctx, stream)
	if err != nil {
		return err
	}
	if len(active) >= maxSilences {
		return usage.Errorf(`%d silences are in force, and no more can be: end some with "taskwire silence end"`,
			len(active))
	}

	totalBytes := len(s.Match)
	for _, other := range active {
		totalBytes += len(other.Match)
	}
	if totalBytes > maxAllConditionsBytes {
		return usage.Errorf(`the silences' conditions would take more than 1 MiB: end some with "taskwire silence end"`)
	}
	return nil
}

// PutSilence stores a silence. To end one early, store another with the same ID and a zero Until.
func PutSilence(ctx context.Context, stream *journal.Stream, s alerting.Silence) error {
	if !s.Until.IsZero() {
		if err := checkSilenceLimits(ctx, stream, s); err != nil {
			return err
		}
	}

	writer, err := stream.Follow(silenceRole, activeSilences{}).Lead(ctx, alwaysLead)
	if err != nil {
		return err
	}
	defer writer.Close(ctx, nil)

	writer.Append([]record.Record{{Private: s}}, nil)
	return writer.Sync(ctx)
}
