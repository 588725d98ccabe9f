package normalize

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize/packedmap"
	"github.com/taskwire/taskwire/pkg/events"
)

// taskStore holds the tasks, keeps their pod counts, and publishes their changes.
// Like podStore, it clones the strings that it keeps for long.
type taskStore struct {
	step   *step
	timers *timers

	byID *packedmap.Map[task]

	// idByGang finds the task whose pods name a gang.
	idByGang map[string]string
	// unseenOwners is by task id, which is the owner's UID.
	unseenOwners map[string]unseenOwner
}

// unseenOwner is an owner that is known only from its pods' references.
type unseenOwner struct {
	kind      schema.GroupKind
	namespace string
	// createdBy is a time by which it must have been created.
	createdBy time.Time
}

func newTaskStore(step *step, timers *timers) *taskStore {
	return &taskStore{
		step:         step,
		timers:       timers,
		byID:         packedmap.New[task](),
		idByGang:     map[string]string{},
		unseenOwners: map[string]unseenOwner{},
	}
}

// get returns a task, or nil.
func (s *taskStore) get(id string) *task { return s.byID.Get(id) }

func (s *taskStore) has(id string) bool { return s.get(id) != nil }

// byIDOrGang returns the task that a queue entry is about, or nil.
func (s *taskStore) byIDOrGang(about string) *task {
	return cmp.Or(s.get(about), s.get(s.idByGang[about]))
}

// sorted yields the tasks in the order of their ids. The loop may save tasks.
func (s *taskStore) sorted() iter.Seq[*task] {
	return func(yield func(*task) bool) {
		for _, id := range slices.Sorted(s.byID.Keys()) {
			if !yield(s.byID.Peek(id)) {
				return
			}
		}
	}
}

func (s *taskStore) hasUnseenOwner(id string) bool {
	_, unseen := s.unseenOwners[id]
	return unseen
}

// unseenOwnersBefore yields the unseen owners that were surely created before a time.
func (s *taskStore) unseenOwnersBefore(before time.Time) iter.Seq[KnownObject] {
	return func(yield func(KnownObject) bool) {
		for id, owner := range s.unseenOwners {
			if !owner.createdBy.Before(before) {
				continue
			}
			if !yield(KnownObject{Kind: owner.kind, Namespace: owner.namespace, UID: id}) {
				return
			}
		}
	}
}

// countsUrgency says whether a change in a task's pod counts alone deserves an event.
type countsUrgency int

const (
	// countsCanWait leaves it to the counts timer, so that a thousand pods that start
	// together give one task event.
	countsCanWait countsUrgency = iota
	// countsAreDue is for the step of that timer.
	countsAreDue
)

// save publishes what is new about a task that has been judged, and stores it.
func (s *taskStore) save(t *task, counts countsUrgency) {
	old := s.get(t.Task.ID)
	transitions := taskTransitions(t, old)
	if len(transitions) == 0 && counts == countsAreDue && t.countsAreStale() {
		transitions = []transition{{eventType: events.TaskUpdated}}
	}

	if len(transitions) > 0 {
		// Every event carries the latest counts.
		t.Task.Pods = new(t.PodSummary.PodCounts)
		t.Task.Replicas = t.replicas()
	} else if old != nil && t.equal(&old.taskPrivate) {
		return
	}
	s.publish(t, transitions)
}

func (s *taskStore) publish(t *task, transitions []transition) {
	s.step.publish(change{
		objectID:    t.Task.ID,
		attempt:     t.Task.Attempt,
		data:        &t.Data,
		private:     storedState{Task: new(t.taskPrivate)},
		transitions: transitions,
	})
	s.put(t)
}

// countPod takes a change in a pod into its task's summary. old is nil for a new pod.
// It changes the stored task and writes no record: a fold counts the pod's record too.
func (s *taskStore) countPod(p, old *pod) {
	if t := s.get(p.Task.ID); t != nil {
		t.PodSummary.count(p, old)
		s.setCountTimers(t, originOf(&p.Data))
	}
}

// put stores a task, and brings its indexes and timers up to date.
func (s *taskStore) put(t *task) {
	id := t.Task.ID
	if old := s.get(id); old != nil && old.Gang != t.Gang {
		s.unindexGang(old)
	}
	if t.Gang != "" && !t.isDeleted() {
		s.idByGang[t.Gang] = id
	}
	s.byID.Put(id, t)
	s.indexUnseenOwner(t)

	origin := originOf(&t.Data)
	s.timers.delays.set(timerKey{timerTask, id}, t.nextDue(), origin)
	s.setCountTimers(t, origin)
}

func (s *taskStore) unindexGang(t *task) {
	if s.idByGang[t.Gang] == t.Task.ID {
		delete(s.idByGang, t.Gang)
	}
}

func (s *taskStore) indexUnseenOwner(t *task) {
	if !t.hasUnseenOwner() {
		delete(s.unseenOwners, t.Task.ID)
		return
	}
	s.unseenOwners[strings.Clone(t.Task.ID)] = unseenOwner{
		kind:      groupKind(strings.Clone(t.Task.APIVersion), strings.Clone(t.Task.Kind)),
		namespace: strings.Clone(t.Namespace),
		createdBy: t.ObservedAt,
	}
}

// setCountTimers sets the two timers that depend on a task's pod counts: the one that
// publishes them, and the task's expiry.
func (s *taskStore) setCountTimers(t *task, origin Origin) {
	countsTimer := timerKey{timerTaskCounts, t.Task.ID}
	if !t.countsAreStale() {
		s.timers.delays.Delete(countsTimer)
	} else if !s.timers.delays.Has(countsTimer) {
		s.timers.delays.set(countsTimer, s.step.now.Add(countsDelay), origin)
	}

	expiry := s.step.expiry(t.whollyDeletedAt(), tombstoneLife)
	s.timers.expireAt(timerKey{timerTask, strings.Clone(t.Task.ID)}, expiry)
}

// whollyDeletedAt is when the task was deleted, or zero while one of its pods still exists.
func (t *task) whollyDeletedAt() time.Time {
	if t.AwaitingFirstPod && t.Owner != nil && t.Owner.Gone {
		return t.Owner.DeletedAt // It was never judged, and so has no DeletedAt of its own.
	}
	if t.PodSummary.Present > 0 {
		return time.Time{}
	}
	return t.Task.DeletedAt
}

// pack packs the tasks that are in use, if there are more than limit of them.
func (s *taskStore) pack(limit int) { s.byID.Pack(limit) }

func (s *taskStore) resetVersion(object KnownObject) {
	if old := s.get(object.UID); old != nil {
		t := old.edit()
		t.ResourceVersion = ""
		s.publish(t, nil)
	}
}

func (s *taskStore) apply(state *storedState, data events.Data) {
	if state.Task != nil && data.Task != nil {
		t := &task{Data: data, taskPrivate: *state.Task}
		t.adoptStoredFailure()
		s.put(t)
	}
}

// dump unpacks the tasks one at a time, as the records are read.
func (s *taskStore) dump() iter.Seq[record.Record] {
	tasks := s.byID.Copy()
	return func(yield func(record.Record) bool) {
		for t := range tasks {
			if !yield(t.snapshotRecord()) {
				return
			}
		}
	}
}

// snapshotRecord has no event for a task that subscribers have not heard of.
func (t *task) snapshotRecord() record.Record {
	if t.AwaitingFirstPod {
		return privateRecord(storedState{Data: &t.Data, Task: &t.taskPrivate})
	}
	event := snapshotEvent(events.TaskUpdated, t.Task.ID, t.Data)
	return newRecord(event, storedState{Task: &t.taskPrivate})
}

// known yields the tasks' owners.
func (s *taskStore) known(filter objectFilter, yield func(KnownObject)) {
	for t := range s.byID.MayContain(filter.kind.Kind) {
		if !t.hasLiveOwner() {
			continue
		}
		yield(KnownObject{
			Kind:            groupKind(t.Task.APIVersion, t.Task.Kind),
			Namespace:       t.Namespace,
			UID:             t.Task.ID,
			ResourceVersion: t.ResourceVersion,
		})
	}
}

func (s *taskStore) expire(key timerKey) {
	if key.kind != timerTask {
		return
	}
	s.unindexGang(s.byID.Peek(key.id))
	delete(s.unseenOwners, key.id)
	s.byID.Delete(key.id)
}
