package alerting

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// state is everything that can be rebuilt from records. Only Core.apply changes
// the maps. The values in them are never modified, because records that were
// already returned point to them: a change writes a new value.
type state struct {
	problems          map[string]*problem      // by problem key
	symptomsByProblem symptomIndex             // by problem key, then by object key
	symptomsByObject  symptomIndex             // by object key, then by problem key
	tallies           map[string]tally         // by problem key
	losses            map[string]*loss         // by problem key
	lostNodes         twoKeyMap[*lostNode]     // by nodeKey, then by problem key
	departedNodes     map[string]*departedNode // by nodeKey
	histories         map[string]*history      // by the key of the task's problem
	notices           map[string]*notices      // by the key of the task's problem
	clusters          map[string]*cluster      // by name
	silences          map[string]*Silence      // by id
	sinkStates        map[string]*sinkState    // by sinkStateKey
}

func newState() state {
	return state{
		problems:          map[string]*problem{},
		symptomsByProblem: symptomIndex{},
		symptomsByObject:  symptomIndex{},
		tallies:           map[string]tally{},
		losses:            map[string]*loss{},
		lostNodes:         twoKeyMap[*lostNode]{},
		departedNodes:     map[string]*departedNode{},
		histories:         map[string]*history{},
		notices:           map[string]*notices{},
		clusters:          map[string]*cluster{},
		silences:          map[string]*Silence{},
		sinkStates:        map[string]*sinkState{},
	}
}

// storedStateVersion must be raised when an older build could misread a record.
const storedStateVersion = 3

// storedState is the private part of a record: the new value of one entry of the
// state. Exactly one of the pointers is set.
//
// Its JSON, and that of the types in it, is a stored format. Fields may be added,
// but a tag must never change, which is why some differ from their Go names.
type storedState struct {
	Version   int        `json:"v"`
	Problem   *problem   `json:"problem,omitempty"`
	Symptom   *symptom   `json:"symptom,omitempty"`
	History   *history   `json:"history,omitempty"`
	Cluster   *cluster   `json:"cluster,omitempty"`
	Silence   *Silence   `json:"silence,omitempty"`
	SinkState *sinkState `json:"keepsake,omitempty"`

	LostNode     *lostNode     `json:"lostNode,omitempty"`
	DepartedNode *departedNode `json:"departedNode,omitempty"`
	Notices      *notices      `json:"notices,omitempty"`
}

// write makes a change that subscribers need not hear of.
func (c *Core) write(stored storedState) {
	c.writeWithEvent(nil, stored)
}

// writeWithEvent adds a record to the output, and applies it just as Fold would.
// The event is an alert event about stored.Problem, a notice, or nil.
func (c *Core) writeWithEvent(e *events.Event, stored storedState) {
	r := newRecord(e, stored)
	c.out = append(c.out, r)
	c.apply(e, r.Private.(storedState))
}

// newRecord returns the record for one change. The event may be nil.
func newRecord(e *events.Event, stored storedState) record.Record {
	stored.Version = storedStateVersion
	if e != nil && stored.Problem != nil {
		// Beside an event the private part travels in a NATS header, so it leaves out
		// what the event already says. applyProblem puts these fields back.
		stored.Problem = stored.Problem.clone()
		stored.Problem.Alert = nil
		stored.Problem.Cause = nil
		stored.Problem.Task = nil
	}
	return record.Record{Event: e, Private: stored}
}

// Fold applies a stored record, given as its event, which may be nil, and the
// JSON of its private part.
func (c *Core) Fold(e *events.Event, private []byte) error {
	var stored storedState
	if err := json.Unmarshal(private, &stored); err != nil {
		return err
	}
	if stored.Version > storedStateVersion {
		return fmt.Errorf("%w: format %d", errors.ErrUnsupported, stored.Version)
	}
	c.apply(e, stored)
	return nil
}

// Dump returns the whole state as records that Fold loads. An open alert is given
// as an alert.updated event, so that other readers of a snapshot learn of it too.
func (c *Core) Dump() []record.Record {
	var records []record.Record
	for _, p := range sortedValues(c.problems) {
		var e *events.Event
		if p.Alert != nil {
			e = p.alertEvent(events.AlertUpdated, p.PublishedAt)
		}
		records = append(records, newRecord(e, storedState{Problem: p}))
	}
	for s := range c.allSymptoms() {
		records = append(records, newRecord(nil, storedState{Symptom: s}))
	}
	for _, known := range sortedValues(c.losses) {
		for _, node := range sortedValues(known.nodes) {
			records = append(records, newRecord(nil, storedState{LostNode: node}))
		}
	}
	for _, node := range sortedValues(c.departedNodes) {
		records = append(records, newRecord(nil, storedState{DepartedNode: node}))
	}
	for _, h := range sortedValues(c.histories) {
		records = append(records, newRecord(nil, storedState{History: h}))
	}
	for _, n := range sortedValues(c.notices) {
		records = append(records, newRecord(nil, storedState{Notices: n}))
	}
	for _, known := range sortedValues(c.clusters) {
		records = append(records, newRecord(nil, storedState{Cluster: known}))
	}
	for _, silence := range sortedValues(c.silences) {
		records = append(records, newRecord(nil, storedState{Silence: silence}))
	}
	for _, saved := range sortedValues(c.sinkStates) {
		records = append(records, newRecord(nil, storedState{SinkState: saved}))
	}
	return records
}

// apply changes the state and its timers as one record says. Live changes and
// Fold both come through here, so they cannot drift apart.
func (c *Core) apply(e *events.Event, stored storedState) {
	switch {
	case stored.Symptom != nil:
		c.applySymptom(stored.Symptom)
	case stored.Problem != nil:
		c.applyProblem(e, stored.Problem)
	case stored.LostNode != nil:
		c.applyLostNode(stored.LostNode)
	case stored.DepartedNode != nil:
		c.applyDepartedNode(stored.DepartedNode)
	case stored.History != nil:
		c.applyHistory(stored.History)
	case stored.Notices != nil:
		c.applyNotices(stored.Notices)
	case stored.Cluster != nil:
		c.clusters[stored.Cluster.Name] = stored.Cluster
	case stored.Silence != nil:
		c.applySilence(*stored.Silence)
	case stored.SinkState != nil:
		c.applySinkState(stored.SinkState)
	}
}

func (c *Core) applySymptom(s *symptom) {
	if previous := c.symptomsByProblem[s.ProblemKey][s.ObjectKey]; previous != nil {
		c.tallySymptom(previous, -1)
	}
	if s.Rule == "" {
		c.symptomsByProblem.remove(s.ProblemKey, s.ObjectKey)
		c.symptomsByObject.remove(s.ObjectKey, s.ProblemKey)
	} else {
		c.symptomsByProblem.put(s.ProblemKey, s.ObjectKey, s)
		c.symptomsByObject.put(s.ObjectKey, s.ProblemKey, s)
		c.tallySymptom(s, 1)
	}
	setTimer(c.expiryTimers, timerKey{problem: s.ProblemKey, object: s.ObjectKey}, s.ExpireAt)
}

func (c *Core) applyProblem(e *events.Event, p *problem) {
	if e != nil && e.Type != events.AlertResolved {
		// Put back what newRecord left out.
		p = p.clone()
		p.Alert = e.Data.Alert
		p.Cause = e.Data.Cause
		p.Task = e.Data.Task
	}

	if p.Deleted {
		for object := range c.symptomsByProblem[p.Key] {
			c.applySymptom(&symptom{ProblemKey: p.Key, ObjectKey: object})
		}
		c.dropLostNodes(p.Key)
		delete(c.problems, p.Key)
	} else {
		wasJustResolved := !p.LastResolvedAt.Equal(c.lastResolvedAt(p.Key))
		c.problems[p.Key] = p
		if wasJustResolved {
			c.tallyAgain(p.Key)
		}
	}

	key := timerKey{problem: p.Key}
	failureEnds := times.Earliest(p.RecoverAt, p.ExpireAt)
	troubleEnds := times.Earliest(failureEnds, p.Requeue.Until)
	setTimer(c.graceTimers, key, times.Earliest(p.EvaluateAt, p.ResolveAt))
	setTimer(c.expiryTimers, key, times.Earliest(troubleEnds, p.RemindAt))
}

func (c *Core) applyHistory(h *history) {
	if len(h.Interruptions) == 0 {
		delete(c.histories, h.Key)
	} else {
		c.histories[h.Key] = h
	}
	setTimer(c.expiryTimers, timerKey{history: h.Key}, h.ExpireAt)
}

func (c *Core) applySilence(silence Silence) {
	if silence.Until.IsZero() {
		delete(c.silences, silence.ID)
	} else {
		// A condition that does not compile stays nil, and silences nothing.
		silence.condition, _ = rules.Condition(silence.Match)
		c.silences[silence.ID] = &silence
	}
	setTimer(c.expiryTimers, timerKey{silence: silence.ID}, silence.Until)
}

func (c *Core) applySinkState(saved *sinkState) {
	if saved.Value == "" {
		delete(c.sinkStates, saved.Key)
	} else {
		c.sinkStates[saved.Key] = saved
	}
	setTimer(c.expiryTimers, timerKey{sinkState: saved.Key}, saved.Until)
}

// twoKeyMap finds values by two keys. It holds no empty inner map.
type twoKeyMap[V any] map[string]map[string]V

type symptomIndex = twoKeyMap[*symptom]

func (m twoKeyMap[V]) put(outer, inner string, value V) {
	if m[outer] == nil {
		m[outer] = map[string]V{}
	}
	m[outer][inner] = value
}

func (m twoKeyMap[V]) remove(outer, inner string) {
	delete(m[outer], inner)
	if len(m[outer]) == 0 {
		delete(m, outer)
	}
}

// sortedValues returns a map's values in the order of their keys. Any loop that
// writes records uses it, so that the same input always gives the same output.
func sortedValues[V any](m map[string]V) []V {
	if len(m) == 0 {
		return nil
	}
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}
