package normalize

import (
	"cmp"
	"iter"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize/stall"
	"github.com/taskwire/taskwire/internal/util/keyedheap"
	"github.com/taskwire/taskwire/pkg/events"
)

// taskDetector is a task's stall detector. A record with no Detector forgets it. Its JSON is a stored format.
type taskDetector struct {
	TaskID   string          `json:"task"`
	Detector *stall.Detector `json:"detector,omitempty"`
}

// stallStore holds a detector for each running task that has the annotation taskwire.io/stall-after.
type stallStore struct {
	holdsNoObjects
	neverExpires
	step *step

	byTask map[string]*taskDetector
	// waiting holds the detectors whose next check has not begun, earliest first. A fold puts
	// them all here, so a new leader repeats the checks that were under way.
	waiting *keyedheap.Map[string, *taskDetector]
}

func newStallStore(step *step) *stallStore {
	earliestFirst := func(a, b *taskDetector) int {
		return cmp.Or(a.Detector.CheckAt.Compare(b.Detector.CheckAt), cmp.Compare(a.TaskID, b.TaskID))
	}
	return &stallStore{step: step, byTask: map[string]*taskDetector{}, waiting: keyedheap.New[string](earliestFirst)}
}

// get returns a task's detector, or nil.
func (s *stallStore) get(taskID string) *stall.Detector {
	if stored := s.byTask[taskID]; stored != nil {
		return stored.Detector
	}
	return nil
}

// takeDue returns a detector whose check is due, or nil. It does not return it again until it has been saved.
func (s *stallStore) takeDue(now time.Time) *taskDetector {
	first, ok := s.waiting.First()
	if !ok || first.Detector.CheckAt.After(now) {
		return nil
	}
	s.waiting.Delete(first.TaskID)
	return first
}

// notePod starts the count again when a pod's work starts, or when it ends, since the pod may have printed until
// then. But a stalled task does not recover by losing a pod. old is nil for a new pod.
func (s *stallStore) notePod(p, old *pod) {
	detector := s.get(p.Task.ID)
	if detector == nil {
		return
	}

	before, after := old.runningWork(), p.runningWork()
	switch {
	case isSameRun(before, after):
	case after == nil && detector.IsStalled():
		s.save(p.Task.ID, detector.Without(p.Pod.UID))
	default:
		s.save(p.Task.ID, stall.New(detector.Limit, s.step.now))
	}
}

// isSameRun compares two versions of a container. Either is nil if it is not running.
func isSameRun(a, b *events.Container) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Restarts == b.Restarts && a.StartedAt.Equal(b.StartedAt)
}

// save stores a task's detector, or forgets it if detector is nil.
func (s *stallStore) save(taskID string, detector *stall.Detector) {
	if detector == s.get(taskID) {
		return
	}
	stored := &taskDetector{TaskID: strings.Clone(taskID), Detector: detector}
	s.step.writePrivate(storedState{Stall: stored})
	s.put(stored)
}

func (s *stallStore) put(stored *taskDetector) {
	if stored.Detector == nil {
		delete(s.byTask, stored.TaskID)
		s.waiting.Delete(stored.TaskID)
		return
	}
	s.byTask[stored.TaskID] = stored
	s.waiting.Put(stored.TaskID, stored)
}

func (s *stallStore) apply(state *storedState, _ events.Data) {
	if state.Stall != nil {
		s.put(state.Stall)
	}
}

func (s *stallStore) dump() iter.Seq[record.Record] {
	return dumpEach(s.byTask, func(stored *taskDetector) record.Record {
		return privateRecord(storedState{Stall: stored})
	})
}
