package alerting

import (
	"cmp"
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/util/keyedheap"
	"github.com/taskwire/taskwire/pkg/events"
)

// timerKey says what a timer is for. Exactly one field is set, except that object
// comes with problem. The timer then belongs to that symptom of the problem.
type timerKey struct {
	problem   string
	object    string
	history   string
	silence   string
	sinkState string

	departedNode string
	notices      string
}

type timer struct {
	at  time.Time
	key timerKey
}

// timerQueue holds at most one timer for each key, the earliest first. Timers are
// not stored: Core.apply sets them from the times in each record.
type timerQueue = keyedheap.Map[timerKey, timer]

func newTimerQueue() *timerQueue {
	return keyedheap.New[timerKey](compareTimers)
}

// compareTimers orders timers by time. It breaks ties by key, so that a core that
// was rebuilt from records fires them in the same order as the one that wrote them.
func compareTimers(a, b timer) int {
	if order := a.at.Compare(b.at); order != 0 {
		return order
	}
	return cmp.Or(
		cmp.Compare(a.key.problem, b.key.problem),
		cmp.Compare(a.key.object, b.key.object),
		cmp.Compare(a.key.history, b.key.history),
		cmp.Compare(a.key.silence, b.key.silence),
		cmp.Compare(a.key.sinkState, b.key.sinkState),
		cmp.Compare(a.key.departedNode, b.key.departedNode),
		cmp.Compare(a.key.notices, b.key.notices),
	)
}

// setTimer sets or moves a timer. A zero time cancels it.
func setTimer(queue *timerQueue, key timerKey, at time.Time) {
	if at.IsZero() {
		queue.Delete(key)
		return
	}
	queue.Put(key, timer{at: at, key: key})
}

// Tick fires the timers that are due by now, and returns what changed.
func (c *Core) Tick(now time.Time) []record.Record {
	c.out = nil
	previousTick := c.now

	for {
		next := c.nextTimer()
		if next.at.IsZero() || next.at.After(now) {
			break
		}
		c.now = next.at.UTC()
		c.onTimer(next.key)
	}

	c.now = now.UTC()
	c.checkHeartbeats(previousTick)
	return c.out
}

// Due returns when Tick next has a timer to fire, or zero if there is none.
func (c *Core) Due() time.Time {
	return c.nextTimer().at
}

// Flush fires the grace timers as if their time had come, and no others. It is
// called at the end of a recording, to show the alerts that were about to open.
func (c *Core) Flush() []record.Record {
	c.out = nil

	// A recording may well stop while a pod is terminating normally. Nothing shows
	// that such a pod is in trouble, so symptoms that have no cause yet are dropped.
	for s := range c.allSymptoms() {
		if s.NoCause && s.GraceEnds.After(c.now) {
			c.removeSymptom(s)
		}
	}

	for {
		next, ok := c.graceTimers.First()
		if !ok {
			return c.out
		}
		c.now = next.at
		if next.key.notices != "" {
			c.releaseHeldNotice(next.key.notices)
			continue
		}
		c.commitProblem(c.problems[next.key.problem].clone(), events.ResolutionRecovered)
	}
}

// nextTimer returns the earliest timer of both queues, or the zero timer. A grace
// timer wins a tie.
func (c *Core) nextTimer() timer {
	grace, hasGrace := c.graceTimers.First()
	expiry, hasExpiry := c.expiryTimers.First()
	if !hasGrace {
		return expiry
	}
	if hasExpiry && expiry.at.Before(grace.at) {
		return expiry
	}
	return grace
}

// onTimer handles one timer. Each case must write a record that moves or cancels the
// timer, or Tick would fire it again.
func (c *Core) onTimer(key timerKey) {
	switch {
	case key.history != "":
		c.write(storedState{History: &history{Key: key.history}})
	case key.silence != "":
		c.endSilence(key.silence)
	case key.sinkState != "":
		c.write(storedState{SinkState: &sinkState{Key: key.sinkState}})
	case key.departedNode != "":
		c.write(storedState{DepartedNode: &departedNode{Key: key.departedNode}})
	case key.notices != "":
		c.onNoticesTimer(key.notices)
	case key.object != "":
		c.expireSymptom(c.symptomsByProblem[key.problem][key.object])
	default:
		c.onProblemTimer(c.problems[key.problem].clone())
	}
}

// isDue reports whether a deadline is set and has been reached.
func (c *Core) isDue(deadline time.Time) bool {
	return !deadline.IsZero() && !deadline.After(c.now)
}
