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

// Silences are the private records of a role of their own. The notifier meets
// each in its place among the events, so a backtest does too, and then keeps it
// in its own state.
var silenceRole = journal.Role{Name: "silences", Events: events.Filter{Kind: "silence"}.Subject()}

const silenceSubject = "_taskwire.silences.state"

// silenceList is the silences by id.
type silenceList map[string]alerting.Silence

func (l silenceList) Fold(_ *events.Event, memo []byte) error {
	var s alerting.Silence
	if err := json.Unmarshal(memo, &s); err != nil {
		return err
	}
	if l[s.ID] = s; s.Until.Before(time.Now()) {
		delete(l, s.ID)
	}
	return nil
}

// Silences returns the silences in force, the soonest to end first.
func Silences(ctx context.Context, stream *journal.Stream) ([]alerting.Silence, error) {
	list := silenceList{}
	err := foldToEnd(ctx, stream, silenceRole, list)
	return slices.SortedFunc(maps.Values(list), func(a, b alerting.Silence) int { return a.Until.Compare(b.Until) }), err
}

// PutSilence stores a silence. One with a zero Until ends that of the same id.
func PutSilence(ctx context.Context, stream *journal.Stream, s alerting.Silence) error {
	writer, err := stream.Follow(silenceRole, silenceList{}).Lead(ctx, func() bool { return true })
	if err != nil {
		return err
	}
	defer writer.Close(ctx, nil)
	writer.Append([]record.Record{{Private: s}}, nil)
	return writer.Sync(ctx)
}

// foldToEnd loads a role's present state without taking the role.
func foldToEnd(ctx context.Context, stream *journal.Stream, role journal.Role, state journal.State) error {
	following, stop := context.WithCancel(ctx)
	defer stop()
	follower := stream.Follow(role, state)
	go func() {
		for tick := time.Tick(10 * time.Millisecond); following.Err() == nil && !follower.CaughtUp(); {
			<-tick
		}
		stop()
	}()
	if _, err := follower.Lead(following, func() bool { return false }); following.Err() == nil {
		return err
	}
	return ctx.Err()
}
