package alerting

// This file makes the first message the right one. The first pod to exit is often only a
// victim, and its exit code says nothing, so an alert waits for the logs that the watcher is
// reading. If a later finding changes who is to blame, people are told.

import (
	"time"

	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/pkg/events"
)

// maxHold bounds the wait. The watcher ends it sooner, unless the watcher itself has stopped.
const maxHold = 5 * time.Second

// followLogReading starts or ends the hold on a task's alert.
func (c *Core) followLogReading(p *problem, e *events.Event) {
	if p.Alert != nil {
		return // Only the first message is held.
	}

	// A victim's failure is followed by an event of its task, which says what is known of the culprit.
	isVictim := e.Type == events.PodFailed && e.Data.Cause != nil && e.Data.Cause.Victim
	causeMayChange := e.Data.Task.ReadingLogs || isVictim
	readingHasEnded := e.Type.Kind() == events.KindTask && !e.Data.Task.ReadingLogs
	holdHasBegun := !p.HoldUntil.IsZero()

	switch {
	case causeMayChange && !holdHasBegun:
		p.HoldUntil = c.now.Add(maxHold)
	case readingHasEnded && holdHasBegun:
		p.HoldUntil = time.Time{}
		p.evaluateBy(c.now)
	}
}

// openIfHeld opens the alert of a problem that ends during its hold, so that the hold only ever
// delays an alert. It returns a clone of the problem.
func (c *Core) openIfHeld(p *problem) *problem {
	if p.isHeld(c.now) {
		released := p.clone()
		released.HoldUntil = time.Time{}
		c.evaluate(released)
	}
	return c.problems[p.Key].clone()
}

func (p *problem) isHeld(now time.Time) bool { return p.Alert == nil && p.HoldUntil.After(now) }

// correctsBlame reports whether the problem's failure is the one that people were told of, but
// now names another rank or another side. There must be an alert.
func (p *problem) correctsBlame() bool {
	told, known := p.Cause, p.Failure
	if known == nil || p.Alert.Rule != p.FailureRule || known.At.After(told.At) {
		return false
	}
	eitherIsFromALog := known.Signature != "" || told.Signature != ""
	return eitherIsFromALog && blameDiffers(told, known)
}

func blameDiffers(a, b *events.Cause) bool {
	return a.Fault != b.Fault || a.Victim != b.Victim || !ptr.Equal(a.Rank, b.Rank)
}
