package journal

// A follower reads only its role's subjects, so it skips sequences all the time, and its
// Reader cannot tell when retention overtakes it. This file finds that out. A follower that
// missed it would one day lead with an old state, and publish changes a second time.

import (
	"context"

	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/pkg/events"
)

// checkNothingExpired returns ErrDeposed if retention may have removed some of the role's
// messages from between those that have been read. It asks the server at most once.
func (f *Follower) checkNothingExpired(ctx context.Context, messages []Message) error {
	firstSkipped := f.firstDoubtfulSkip(messages)
	f.lastRead = messages[len(messages)-1]

	alreadyIncomplete := f.discontinuity != ""
	if firstSkipped == 0 || alreadyIncomplete {
		return nil
	}

	var firstKept uint64
	err := retry.Until(ctx, f.stream.log, "stream "+events.Stream, func() error {
		stream, err := f.stream.lookUp(ctx)
		if err == nil {
			firstKept = stream.CachedInfo().State.FirstSeq
		}
		return err
	})
	if err != nil {
		return err
	}
	if firstKept > firstSkipped {
		return deposed(Expired)
	}
	return nil
}

// firstDoubtfulSkip returns the first skipped sequence that may have held one of the role's
// messages, or zero if there is none.
func (f *Follower) firstDoubtfulSkip(messages []Message) uint64 {
	previous := &f.lastRead
	for i := range messages {
		if mayHaveExpiredBetween(previous, &messages[i]) {
			return previous.Cursor.Seq + 1
		}
		previous = &messages[i]
	}
	return 0
}

// mayHaveExpiredBetween reports whether retention could explain the step from one message to
// the next. It overtakes only a follower that is behind. That shows as messages that were
// still waiting, or as a longer silence than a leader's markers allow.
func mayHaveExpiredBetween(previous, next *Message) bool {
	onSameStream := previous.Cursor.Stream == next.Cursor.Stream
	skips := onSameStream && next.Cursor.Seq > previous.Cursor.Seq+1
	wasBehind := previous.Pending > 0
	markerIsMissing := next.Stored().Sub(previous.Stored()) >= markerLateAfter
	return skips && (wasBehind || markerIsMissing)
}
