package normalize

import (
	"cmp"
	"time"

	"github.com/taskwire/taskwire/internal/util/keyedheap"
)

const (
	// podArrivalWait is how long a task's outcome, or a Kubernetes Event, waits for
	// the pod that goes with it to arrive on its own watch.
	podArrivalWait = 5 * time.Second
	// quietPeriod is how long a task that is judged by its pods waits for another pod
	// after the last one has ended.
	quietPeriod = 30 * time.Second
	// countsDelay gathers the changes to a task's pod counts into one event.
	countsDelay = time.Second
	// readinessDebounce is how long a change in a node's readiness must last to be published.
	readinessDebounce = 10 * time.Second
	// tombstoneLife is how long a deleted object stays known, for what arrives late.
	tombstoneLife = time.Hour
	// podTombstoneLife is shorter, because pods are many and only their Events come late.
	podTombstoneLife = 10 * time.Minute
)

// timerKind says what a timer is about.
type timerKind uint8

// Timers that are due at the same time fire in this order, which therefore decides
// the order and the ids of events. Add new kinds at the end.
const (
	timerPod timerKind = iota
	timerNode
	timerEvent
	timerTask
	timerTaskCounts
	timerIntermediateOwner
	timerScheduledRun
	timerHints
	timerClaim
)

// timerKey names a timer. id is the key of its object in the part that holds it.
type timerKey struct {
	kind timerKind
	id   string
}

type timer struct {
	timerKey
	at time.Time
	// origin is that of the step which set the timer. The step that it starts has it too.
	origin Origin
}

// timers holds all the timers. They have no records: a part sets them whenever it puts
// a value, in a live step or in a fold.
type timers struct {
	// delays are the short waits before something is published, such as a node's debounce.
	delays timerQueue
	// crashClears are the times at which pods' last crashes stop being their causes.
	// Unlike the delays, they do not fire at the end of a recording.
	crashClears timerQueue
	// expiries are the times at which to forget something. They start no step.
	expiries timerQueue
}

func newTimers() *timers {
	return &timers{delays: newTimerQueue(), crashClears: newTimerQueue(), expiries: newTimerQueue()}
}

// next returns the earliest timer that starts a step, and its queue. The timer's time
// is zero if there is none.
func (t *timers) next() (timer, timerQueue) {
	delay, hasDelay := t.delays.First()
	crashClear, hasCrashClear := t.crashClears.First()
	if !hasCrashClear {
		return delay, t.delays
	}
	if !hasDelay || crashClear.at.Before(delay.at) {
		return crashClear, t.crashClears
	}
	return delay, t.delays
}

// expireAt has the parts' expire methods called with key at a time, or never if it is zero.
func (t *timers) expireAt(key timerKey, at time.Time) { t.expiries.set(key, at, Origin{}) }

// popExpired removes and returns the key of the earliest expiry, if that is due.
func (t *timers) popExpired(now time.Time) (timerKey, bool) {
	first, ok := t.expiries.First()
	if !ok || first.at.After(now) {
		return timerKey{}, false
	}
	t.expiries.Delete(first.timerKey)
	return first.timerKey, true
}

// timerQueue holds at most one timer for each key, earliest first.
type timerQueue struct {
	*keyedheap.Map[timerKey, timer]
}

func newTimerQueue() timerQueue {
	return timerQueue{keyedheap.New[timerKey](func(a, b timer) int {
		return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.kind, b.kind), cmp.Compare(a.id, b.id))
	})}
}

// set starts or moves a timer, or cancels it if at is zero.
func (q timerQueue) set(key timerKey, at time.Time, origin Origin) {
	if at.IsZero() {
		q.Delete(key)
		return
	}
	q.Put(key, timer{timerKey: key, at: at, origin: origin})
}
