package notifier

import (
	"context"
	"time"

	"github.com/taskwire/taskwire/internal/journal"
)

// caughtUpPollInterval is how often loadState checks whether it has read everything.
const caughtUpPollInterval = 10 * time.Millisecond

// loadState folds all of a role's records into state, without taking the role.
//
// A follower reads only while it waits to lead. So this lets one wait without permission to lead, and interrupts it
// once it has caught up.
func loadState(ctx context.Context, stream *journal.Stream, role journal.Role, state journal.State) error {
	followCtx, stopFollowing := context.WithCancel(ctx)
	defer stopFollowing()

	follower := stream.Follow(role, state)
	go func() {
		defer stopFollowing()
		ticks := time.Tick(caughtUpPollInterval)
		for followCtx.Err() == nil && !follower.CaughtUp() {
			<-ticks
		}
	}()

	_, err := follower.Lead(followCtx, neverLead)
	if followCtx.Err() != nil {
		// Either the follower caught up, and this is nil, or the caller gave up.
		return ctx.Err()
	}
	return err
}
