package normalize

import (
	"cmp"
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/util/keyedheap"
)

const (
	// explainWait is how long a task's outcome, or a Kubernetes Event, waits for
	// the pod that goes with it to arrive on its own watch.
	explainWait = 5 * time.Second
	// quietPeriod is how long a task that is judged by its pods waits for another.
	quietPeriod = 30 * time.Second
	// countsDelay gathers changes to a task's counts into one event.
	countsDelay = time.Second
	// readyDebounce is how long a node's readiness must hold to be believed.
	readyDebounce = 10 * time.Second
	// healthyRun is how long a container must run for its last crash to be
	// history. It is when the kubelet resets its own back-off.
	healthyRun = 10 * time.Minute
	// tombstoneLife is how long a deleted object is known, for what arrives late.
	tombstoneLife = time.Hour
	// podTombstoneLife is shorter: pods are many, and only their Events come later.
	podTombstoneLife = 10 * time.Minute
	// clueLife is how long the API server keeps the Event that gave a clue.
	clueLife = time.Hour
)

type subject uint8

const (
	aPod subject = iota
	aNode
	anEvent
	aTask
	aTasksCounts
	aLink
	aRun
	someClues
)

type timerKey struct {
	subject subject
	id      string
}

type timer struct {
	timerKey
	at     time.Time
	origin Origin
}

type timerQueue struct {
	*keyedheap.Map[timerKey, timer]
}

// timers follow from the state: they are set where it is put, live or in a fold.
type timers struct {
	waits    timerQueue // grace and debounce
	heals    timerQueue
	expiries timerQueue // these publish nothing
}

func newTimers() timers {
	queue := func() timerQueue {
		return timerQueue{keyedheap.New[timerKey](func(a, b timer) int {
			return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.subject, b.subject), cmp.Compare(a.id, b.id))
		})}
	}
	return timers{queue(), queue(), queue()}
}

// set arms a timer, or cancels it if at is zero.
func (q timerQueue) set(key timerKey, at time.Time, origin Origin) {
	if at.IsZero() {
		q.Delete(key)
		return
	}
	q.Put(key, timer{key, at, origin})
}

// Due is when Tick next has something to do, or zero.
func (c *Core) Due() time.Time {
	_, next := c.nextTimer()
	return next.at
}

func (c *Core) nextTimer() (timerQueue, timer) {
	wait, waiting := c.timers.waits.First()
	if heal, ok := c.timers.heals.First(); ok && (!waiting || heal.at.Before(wait.at)) {
		return c.timers.heals, heal
	}
	return c.timers.waits, wait
}

// Tick fires the earliest timer, if it is due. Call it until Due is after now.
func (c *Core) Tick(now time.Time) []record.Record {
	queue, next := c.nextTimer()
	if next.at.IsZero() || next.at.After(now) {
		return nil
	}
	return c.fire(queue, next, now)
}

// Flush fires the grace and debounce timers as if their time had come, and no
// others. It is for the end of a recording.
func (c *Core) Flush() []record.Record {
	var all []record.Record
	for next, ok := c.timers.waits.First(); ok; next, ok = c.timers.waits.First() {
		all = append(all, c.fire(c.timers.waits, next, later(c.now, next.at))...)
	}
	return all
}

func (c *Core) fire(queue timerQueue, t timer, now time.Time) []record.Record {
	queue.Delete(t.timerKey)
	return c.step(now, t.origin, "", func() {
		switch t.subject {
		case aPod:
			c.trigger = c.pods.Get(t.id).RV
			c.rejudge(c.pods.Get(t.id))
		case aNode:
			c.trigger = c.nodes[t.id].RV
			c.believeNode(c.nodes[t.id])
		case anEvent:
			c.release(c.occurrences[t.id])
		default:
			if known := c.tasks.Get(t.id); known != nil {
				c.trigger = known.RV
				c.settle(known.edit(), t.subject == aTasksCounts)
			}
		}
	})
}

// forgetExpired ends tombstones and clues. It needs no record: a fold does the same.
func (c *Core) forgetExpired() {
	for t, ok := c.timers.expiries.First(); ok && !t.at.After(c.now); t, ok = c.timers.expiries.First() {
		c.timers.expiries.Delete(t.timerKey)
		switch t.subject {
		case aPod:
			c.forgetPod(c.pods.Peek(t.id))
		case aNode:
			delete(c.nodes, t.id)
		case aTask:
			c.forgetTask(c.tasks.Peek(t.id))
		case aRun:
			delete(c.runs, t.id)
		case aLink:
			delete(c.links, t.id)
		default:
			delete(c.clues, t.id)
		}
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// earlier returns the earlier of two times that are set.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
