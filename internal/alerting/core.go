// Package alerting turns events into alerts. It is the notifier's pure core: it
// has no network and no clock.
//
// Each task in trouble has one problem. Failures and symptoms gather in it
// (rules.go); it opens one alert when the first of them has lasted long enough,
// updates it at a bounded rate, and resolves it when none is left (problem.go).
//
// Every change of state is returned as a record, and [Core.Fold] rebuilds the
// state from those records alone.
package alerting

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/taskwire/taskwire/internal/ranked"
	"github.com/taskwire/taskwire/internal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// Config says how patient to be. Zero means no wait.
type Config struct {
	// SchedulingGrace is how long a pod may be unschedulable before anyone is
	// told, so that an autoscaler or a preemption gets its turn first.
	SchedulingGrace time.Duration
	// StuckGrace is how long a pod may be unable to start, or to be created.
	StuckGrace time.Duration
	// RecoverAfter is how long a task must run with its failed pods replaced for
	// their alert to resolve.
	RecoverAfter time.Duration
}

// Defaults are the settings that most clusters want.
var Defaults = Config{SchedulingGrace: 2 * time.Minute, StuckGrace: 30 * time.Second, RecoverAfter: 5 * time.Minute}

// Core holds the open problems of every cluster. It is not safe for concurrent use.
type Core struct {
	cfg      Config
	problems map[string]*problem
	symptoms map[string]map[string]*symptom // by problem, then by object

	// waits are grace and debounce timers; ends are recoveries and expiries.
	waits, ends *ranked.Map[string, timer]

	now time.Time
	out []record.Record
}

type timer struct {
	at      time.Time
	problem string
}

// New returns a core with no problems.
func New(cfg Config) *Core {
	byTime := func(a, b timer) int { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.problem, b.problem)) }
	return &Core{
		cfg: cfg, problems: map[string]*problem{}, symptoms: map[string]map[string]*symptom{},
		waits: ranked.New[string](byTime), ends: ranked.New[string](byTime),
	}
}

// Handle takes in an event that was stored at now, and returns what changed.
// Timers that were due by then fire first, each at its own time, so the result
// does not depend on how far behind the reader is.
func (c *Core) Handle(e *events.Event, now time.Time) []record.Record {
	c.out = nil
	c.advance(now)
	switch kind := e.Type.Kind(); {
	case e.Data.Task == nil:
	case kind == events.KindPod:
		c.handlePod(e)
	case kind == events.KindTask:
		c.handleTask(e)
	}
	return c.out
}

// Tick fires the timers that are due by now.
func (c *Core) Tick(now time.Time) []record.Record {
	c.out = nil
	c.advance(now)
	return c.out
}

// Due is when Tick next has something to do, or zero.
func (c *Core) Due() time.Time { return c.nextTimer().at }

// Flush fires the grace and debounce timers as if their time had come, and no
// others. It is for the end of a recording.
func (c *Core) Flush() []record.Record {
	c.out = nil
	for next, ok := c.waits.First(); ok; next, ok = c.waits.First() {
		c.setClock(next.at)
		c.conclude(c.problems[next.problem].edit())
	}
	return c.out
}

func (c *Core) advance(now time.Time) {
	for next := c.nextTimer(); !next.at.IsZero() && !next.at.After(now); next = c.nextTimer() {
		c.setClock(next.at)
		c.wake(c.problems[next.problem].edit())
	}
	c.setClock(now)
}

func (c *Core) setClock(now time.Time) { c.now = now.UTC() }

func (c *Core) nextTimer() timer {
	wait, waiting := c.waits.First()
	if end, ok := c.ends.First(); ok && (!waiting || end.at.Before(wait.at)) {
		return end
	}
	return wait
}

// noteVersion rises when an older build could misread a note.
const noteVersion = 1

// note is the memo of a record. Its JSON is a stored format: add to it, and
// never rename.
type note struct {
	Version int      `json:"v"`
	Problem *problem `json:"problem,omitempty"`
	Symptom *symptom `json:"symptom,omitempty"`
}

func (c *Core) write(e *events.Event, n note) {
	n.Version = noteVersion
	c.out = append(c.out, record.Record{Event: e, Memo: n})
	c.apply(n)
}

// Fold applies a stored record.
func (c *Core) Fold(_ *events.Event, memo []byte) error {
	var n note
	if err := json.Unmarshal(memo, &n); err != nil {
		return err
	}
	if n.Version > noteVersion {
		return fmt.Errorf("%w: format %d", errors.ErrUnsupported, n.Version)
	}
	c.apply(n)
	return nil
}

// apply is the only place where the state changes, live or in a fold.
func (c *Core) apply(n note) {
	if s := n.Symptom; s != nil {
		if c.symptoms[s.Problem] == nil {
			c.symptoms[s.Problem] = map[string]*symptom{}
		}
		if c.symptoms[s.Problem][s.Object] = s; s.Rule == "" {
			delete(c.symptoms[s.Problem], s.Object)
		}
	}
	p := n.Problem
	if p == nil {
		return
	}
	c.problems[p.Key] = p
	if p.Over {
		delete(c.problems, p.Key)
		delete(c.symptoms, p.Key)
	}
	arm := func(timers *ranked.Map[string, timer], at time.Time) {
		if at.IsZero() || p.Over {
			timers.Delete(p.Key)
		} else {
			timers.Put(p.Key, timer{at, p.Key})
		}
	}
	arm(c.waits, soonest(p.Review, p.Lingers))
	arm(c.ends, soonest(p.Recovers, p.Expires))
}

// soonest returns the earlier of two times that are set.
func soonest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
