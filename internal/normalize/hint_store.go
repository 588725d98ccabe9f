package normalize

import (
	"iter"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/pkg/events"
)

// hintStore holds the causes that show only in Kubernetes Events and in logs. They are
// kept apart from their pod or task, which may arrive before or after them.
type hintStore struct {
	holdsNoObjects
	step   *step
	timers *timers

	// bySubject is by the UID of a pod or a queue entry, or by the id of a task. A pod that an
	// Event only names is under its namespace/name.
	bySubject map[string]*diagnose.Hints
}

func newHintStore(step *step, timers *timers) *hintStore {
	return &hintStore{step: step, timers: timers, bySubject: map[string]*diagnose.Hints{}}
}

// about returns the hints about a pod, a queue entry or a task, or nil.
func (s *hintStore) about(subject string) *diagnose.Hints { return s.bySubject[subject] }

// aboutPod also finds the hints that came for a static pod before its mirror pod did, and
// those that explain a pod's deletion by its name.
func (s *hintStore) aboutPod(p *pod) *diagnose.Hints {
	hints := s.about(p.Pod.UID)
	if hints == nil && p.isMirror() {
		return s.about(p.MirrorUID)
	}
	if p.Pod.TerminatingAt.IsZero() && !p.isDeleted() {
		return hints
	}

	if byName := s.about(nameAlias(p)); byName != nil {
		for _, hint := range byName.List {
			isAboutEarlierPod := hint.Last.Before(p.Pod.CreatedAt)
			if !isAboutEarlierPod {
				hints = hints.With(p.Pod.UID, hint, s.step.now)
			}
		}
	}
	return hints
}

// add keeps one more hint, and returns all the hints about its subject. It writes no
// record: the caller must put them in the record of the Event or the log that gave the hint.
func (s *hintStore) add(subject string, hint diagnose.Hint) *diagnose.Hints {
	hints := s.about(subject).With(subject, hint, s.step.now)
	s.put(hints)
	return hints
}

func (s *hintStore) put(hints *diagnose.Hints) {
	s.bySubject[hints.About] = hints
	s.timers.expireAt(timerKey{timerHints, hints.About}, hints.Expires)
}

func (s *hintStore) apply(state *storedState, _ events.Data) {
	if state.Hints != nil {
		s.put(state.Hints)
	}
}

func (s *hintStore) dump() iter.Seq[record.Record] {
	return dumpEach(s.bySubject, func(hints *diagnose.Hints) record.Record {
		return privateRecord(storedState{Hints: hints})
	})
}

func (s *hintStore) expire(key timerKey) {
	if key.kind == timerHints {
		delete(s.bySubject, key.id)
	}
}
