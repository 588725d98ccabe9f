package alerting

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/util/keyedheap"
	"github.com/taskwire/taskwire/pkg/events"
)

// state is all that is stored. Nothing in it changes once it has been written.
type state struct {
	problems  map[string]*problem
	symptoms  map[string]map[string]*symptom // by problem, then by object
	byObject  map[string]map[string]*symptom // the same, the other way round
	clusters  map[string]*cluster
	silences  map[string]*Silence
	keepsakes map[string]*keepsake
}

func newState() state {
	return state{
		problems: map[string]*problem{}, symptoms: map[string]map[string]*symptom{}, byObject: map[string]map[string]*symptom{},
		clusters: map[string]*cluster{}, silences: map[string]*Silence{}, keepsakes: map[string]*keepsake{},
	}
}

// noteVersion rises when an older build could misread a note.
const noteVersion = 2

// note is the memo of a record. Its JSON is a stored format: add to it, and
// never rename.
type note struct {
	Version  int       `json:"v"`
	Problem  *problem  `json:"problem,omitempty"`
	Symptom  *symptom  `json:"symptom,omitempty"`
	Cluster  *cluster  `json:"cluster,omitempty"`
	Silence  *Silence  `json:"silence,omitempty"`
	Keepsake *keepsake `json:"keepsake,omitempty"`
}

func (c *Core) write(e *events.Event, n note) {
	r := recordOf(e, n)
	c.out = append(c.out, r)
	c.apply(e, r.Private.(note))
}

// recordOf leaves out of the memo what its event says: it travels in a header.
func recordOf(e *events.Event, n note) record.Record {
	if n.Version = noteVersion; e != nil {
		n.Problem = n.Problem.edit()
		n.Problem.Alert, n.Problem.Cause, n.Problem.Task = nil, nil, nil
	}
	return record.Record{Event: e, Private: n}
}

// Fold applies a stored record.
func (c *Core) Fold(e *events.Event, memo []byte) error {
	var n note
	if err := json.Unmarshal(memo, &n); err != nil {
		return err
	}
	if n.Version > noteVersion {
		return fmt.Errorf("%w: format %d", errors.ErrUnsupported, n.Version)
	}
	c.apply(e, n)
	return nil
}

// Dump is the whole state as records that Fold loads. An open alert is an
// alert.updated event, so that other readers of a snapshot learn of it too.
func (c *Core) Dump() []record.Record {
	var all []record.Record
	for _, p := range sorted(c.problems) {
		var e *events.Event
		if p.Alert != nil {
			e = p.event(events.AlertUpdated, p.SentAt)
		}
		all = append(all, recordOf(e, note{Problem: p}))
	}
	c.eachSymptom(func(s *symptom) { all = append(all, recordOf(nil, note{Symptom: s})) })
	for _, each := range sorted(c.clusters) {
		all = append(all, recordOf(nil, note{Cluster: each}))
	}
	for _, each := range sorted(c.silences) {
		all = append(all, recordOf(nil, note{Silence: each}))
	}
	for _, each := range sorted(c.keepsakes) {
		all = append(all, recordOf(nil, note{Keepsake: each}))
	}
	return all
}

// apply is the only place where the state changes, live or in a fold.
func (c *Core) apply(e *events.Event, n note) {
	switch {
	case n.Symptom != nil:
		c.applySymptom(n.Symptom)
	case n.Problem != nil:
		c.applyProblem(e, n.Problem)
	case n.Cluster != nil:
		c.clusters[n.Cluster.Name] = n.Cluster
	case n.Silence != nil:
		s := *n.Silence
		s.condition, _ = rules.Condition(s.Match) // One that does not compile silences nothing.
		put(c.silences, s.ID, &s, !s.Until.IsZero())
		arm(c.ends, timerKey{silence: s.ID}, s.Until)
	case n.Keepsake != nil:
		put(c.keepsakes, n.Keepsake.Key, n.Keepsake, n.Keepsake.Value != "")
		arm(c.ends, timerKey{keepsake: n.Keepsake.Key}, n.Keepsake.Until)
	}
}

func (c *Core) applySymptom(s *symptom) {
	index := func(in map[string]map[string]*symptom, outer, inner string) {
		if in[outer] == nil {
			in[outer] = map[string]*symptom{}
		}
		put(in[outer], inner, s, s.Rule != "")
		put(in, outer, in[outer], len(in[outer]) > 0)
	}
	index(c.symptoms, s.Problem, s.Object)
	index(c.byObject, s.Object, s.Problem)
	arm(c.ends, timerKey{problem: s.Problem, object: s.Object}, s.Expires)
}

func (c *Core) applyProblem(e *events.Event, p *problem) {
	if e != nil && e.Type != events.AlertResolved {
		p = p.edit()
		p.Alert, p.Cause, p.Task = e.Data.Alert, e.Data.Cause, e.Data.Task
	}
	put(c.problems, p.Key, p, !p.Over)
	if p.Over {
		for object := range c.symptoms[p.Key] {
			c.applySymptom(&symptom{Problem: p.Key, Object: object})
		}
	}
	arm(c.waits, timerKey{problem: p.Key}, soonest(p.Review, p.Lingers))
	arm(c.ends, timerKey{problem: p.Key}, soonest(soonest(p.Recovers, p.Expires), p.Remind))
}

// arm sets a timer, or with a zero time stops it.
func arm(timers *keyedheap.Map[timerKey, timer], key timerKey, at time.Time) {
	if at.IsZero() {
		timers.Delete(key)
	} else {
		timers.Put(key, timer{at, key})
	}
}

func put[V any](m map[string]V, key string, value V, keep bool) {
	if keep {
		m[key] = value
	} else {
		delete(m, key)
	}
}

// sorted gives a map's values in the order of their keys, so that results repeat.
func sorted[V any](m map[string]V) []V {
	if len(m) == 0 {
		return nil
	}
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

func (c *Core) eachSymptom(visit func(*symptom)) {
	for _, ofProblem := range sorted(c.symptoms) {
		for _, s := range sorted(ofProblem) {
			visit(s)
		}
	}
}
