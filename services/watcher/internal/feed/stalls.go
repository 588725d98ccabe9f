package feed

import (
	"context"
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/normalize/stall"
)

// ReviewStallDetectors is [normalize.Core.ReviewStallDetectors]. If logs are read, [Feed.UseLogs] must come first.
func (f *Feed) ReviewStallDetectors(ctx context.Context) error {
	return f.apply(ctx, nil, f.core.ReviewStallDetectors)
}

// NextStallCheck implements logtail.StallChecks. No check begins while a list or a backlog is read, because a pod
// that seems to run may have ended.
func (f *Feed) NextStallCheck() (normalize.StallCheck, bool) {
	if f.isCatchingUp() {
		return normalize.StallCheck{}, false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.core.NextStallCheck(time.Now())
}

// FinishStallCheck implements logtail.StallChecks.
func (f *Feed) FinishStallCheck(ctx context.Context, check normalize.StallCheck, lines []stall.LastLine) {
	// An error means that the term is over, and the next leader repeats the check.
	_ = f.apply(ctx, nil, func(now time.Time) []record.Record { return f.core.ObserveStallCheck(check, lines, now) })
}
