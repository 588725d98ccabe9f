package normalize

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize/packedmap"
	"github.com/taskwire/taskwire/internal/normalize/rootcause"
	"github.com/taskwire/taskwire/internal/util/keyedheap"
	"github.com/taskwire/taskwire/pkg/events"
)

var podKind = schema.GroupKind{Kind: "Pod"}

// podStore holds the pods, and the indexes that save a walk through all of them.
//
// A pod's strings share the memory of its packed form. An index therefore clones the
// strings that it keeps, or it would keep old versions of the pod alive.
type podStore struct {
	step   *step
	timers *timers
	// afterPut is called whenever a pod is stored, in a fold too. old is nil for a new pod.
	afterPut func(p, old *pod)

	byUID *packedmap.Map[pod]

	// uidByAlias finds a pod by namespace/name, or by its MirrorUID.
	uidByAlias map[string]string
	// uidsByTask holds each task's pods, in no order. It leaves out a bare pod, which is its own task.
	uidsByTask map[string][]string
	// liveByNode holds the UIDs of the pods that have not ended, by node name.
	liveByNode map[string]map[string]bool
	// troubledByTask holds the pods that have a cause and have not ended, worst first.
	troubledByTask map[string]*keyedheap.Map[string, *pod]
	// downByTask counts the pods that are in the state running without doing their work.
	downByTask map[string]int
}

func newPodStore(step *step, timers *timers, afterPut func(p, old *pod)) *podStore {
	return &podStore{
		step:           step,
		timers:         timers,
		afterPut:       afterPut,
		byUID:          packedmap.New[pod](),
		uidByAlias:     map[string]string{},
		uidsByTask:     map[string][]string{},
		liveByNode:     map[string]map[string]bool{},
		troubledByTask: map[string]*keyedheap.Map[string, *pod]{},
		downByTask:     map[string]int{},
	}
}

// get returns a pod, or nil.
func (s *podStore) get(uid string) *pod { return s.byUID.Get(uid) }

// taskOf returns a reference to a pod's task, or nil if the UID is no known pod's.
func (s *podStore) taskOf(uid string) *events.ObjectRef {
	p := s.get(uid)
	if p == nil {
		return nil
	}
	return &events.ObjectRef{APIVersion: p.Task.APIVersion, Kind: p.Task.Kind, Name: p.Task.Name, UID: p.Task.ID}
}

// involvedIn returns the pod that a Kubernetes Event is about, or nil.
func (s *podStore) involvedIn(event *events.Event) *pod {
	ref := &event.Data.Event.Object
	if ref.UID != "" {
		return cmp.Or(s.get(ref.UID), s.get(s.uidByAlias[ref.UID]))
	}
	return s.namedIn(event, ref.Name)
}

// namedIn returns the pod that a Kubernetes Event means by a name, or nil.
func (s *podStore) namedIn(event *events.Event, name string) *pod {
	p := s.get(s.uidByAlias[event.Data.Namespace+"/"+name])
	if p != nil && event.Time.Before(p.Pod.CreatedAt) {
		return nil // Names are reused. The Event is about an earlier pod of this name.
	}
	return p
}

// liveOnNode returns the sorted UIDs of the pods on a node that have not ended.
func (s *podStore) liveOnNode(node string) []string {
	return slices.Sorted(maps.Keys(s.liveByNode[node]))
}

// withPlainExitOnNode returns the pods on a node whose cause is only an exit code,
// sorted by UID. No index holds the pods that have ended, so it searches them all.
func (s *podStore) withPlainExitOnNode(node string) []*pod {
	var found []*pod
	for p := range s.byUID.MayContain(node) {
		if p.Pod.Node == node && p.Cause != nil && p.Cause.Code == events.CauseExitCode {
			found = append(found, p)
		}
	}
	slices.SortFunc(found, func(a, b *pod) int { return cmp.Compare(a.Pod.UID, b.Pod.UID) })
	return found
}

// endedOnNodeSince returns the sorted UIDs of the pods on a node that did not end before a time.
// Like withPlainExitOnNode, it searches all pods.
func (s *podStore) endedOnNodeSince(node string, since time.Time) []string {
	var uids []string
	for p := range s.byUID.MayContain(node) {
		if p.Pod.Node == node && p.hasEnded() && !p.Pod.FinishedAt.Before(since) {
			uids = append(uids, p.Pod.UID)
		}
	}
	slices.Sort(uids)
	return uids
}

// timesOf returns when a pod was scheduled and when it ended. Both are zero for an unknown pod.
func (s *podStore) timesOf(uid string) (scheduledAt, finishedAt time.Time) {
	p := s.get(uid)
	if p == nil {
		return time.Time{}, time.Time{}
	}
	return p.Pod.ScheduledAt, p.Pod.FinishedAt
}

// ofTask yields a task's pods, in no order. The loop must not save pods.
func (s *podStore) ofTask(taskID string) iter.Seq[*pod] {
	return func(yield func(*pod) bool) {
		if barePod := s.byUID.Peek(taskID); barePod != nil && !yield(barePod) {
			return
		}
		for _, uid := range s.uidsByTask[taskID] {
			if !yield(s.byUID.Peek(uid)) {
				return
			}
		}
	}
}

// latestFailed returns the newest of a task's failed pods that match, or nil.
func (s *podStore) latestFailed(taskID string, matches func(*pod) bool) *pod {
	var latest *pod
	for p := range s.ofTask(taskID) {
		if p.Pod.State != events.StateFailed || !matches(p) {
			continue
		}
		if latest == nil || compareByAge(p, latest) > 0 {
			latest = p
		}
	}
	return latest
}

// compareByAge puts the older pod first.
func compareByAge(a, b *pod) int {
	return cmp.Or(
		a.Pod.CreatedAt.Compare(b.Pod.CreatedAt),
		a.Pod.FinishedAt.Compare(b.Pod.FinishedAt),
		cmp.Compare(a.Pod.UID, b.Pod.UID),
	)
}

// worstTrouble is the worst trouble among a task's live pods. Its Kind is NoTrouble if
// none has any.
func (s *podStore) worstTrouble(taskID string) rootcause.Trouble {
	worst, ok := s.troubledByTask[taskID].First()
	if !ok {
		return rootcause.Trouble{}
	}
	return worst.trouble()
}

// countByTask counts every task's pods afresh, in the states that they are in now.
func (s *podStore) countByTask() map[string]*podSummary {
	counted := map[string]*podSummary{}
	for p := range s.byUID.All() {
		if counted[p.Task.ID] == nil {
			counted[p.Task.ID] = &podSummary{}
		}
		counted[p.Task.ID].adjust(p.Pod, +1)
	}
	return counted
}

// save publishes a pod's transitions, which may be none, and stores it.
func (s *podStore) save(p *pod, transitions []transition) {
	s.step.publish(change{
		objectID:    p.Pod.UID,
		attempt:     p.Returns,
		data:        &p.Data,
		private:     storedState{Pod: new(p.podPrivate)},
		transitions: transitions,
	})
	s.put(p)
}

// put stores a pod, and brings its indexes and timers up to date.
func (s *podStore) put(p *pod) {
	uid := strings.Clone(p.Pod.UID)
	old := s.get(uid)
	s.byUID.Put(uid, p)

	if old == nil {
		s.indexAliases(p, uid)
		s.indexByTask(p, uid)
	}
	s.indexByNode(p, uid)
	s.indexTrouble(p)
	s.countDown(p, old)

	key := timerKey{timerPod, uid}
	s.timers.crashClears.set(key, p.CrashClearsAt, Origin{})
	s.timers.expireAt(key, s.step.expiry(p.Pod.DeletedAt, podTombstoneLife))

	s.afterPut(p, old)
}

func nameAlias(p *pod) string { return p.Namespace + "/" + p.Pod.Name }

func (s *podStore) indexAliases(p *pod, uid string) {
	// A deleted pod does not take the name from a newer one. In a snapshot the two
	// come in any order.
	alias := nameAlias(p)
	namesake := s.get(s.uidByAlias[alias])
	if namesake == nil || namesake.Pod.CreatedAt.Before(p.Pod.CreatedAt) || !p.isDeleted() {
		s.uidByAlias[alias] = uid
	}

	if p.isMirror() {
		s.uidByAlias[strings.Clone(p.MirrorUID)] = uid
	}
}

func (s *podStore) indexByTask(p *pod, uid string) {
	if p.Task.ID != uid {
		taskID := strings.Clone(p.Task.ID)
		s.uidsByTask[taskID] = append(s.uidsByTask[taskID], uid)
	}
}

func (s *podStore) unindexByTask(p *pod) {
	uids := slices.DeleteFunc(s.uidsByTask[p.Task.ID], func(uid string) bool { return uid == p.Pod.UID })
	if len(uids) == 0 {
		delete(s.uidsByTask, p.Task.ID)
	} else {
		s.uidsByTask[strings.Clone(p.Task.ID)] = uids
	}
}

func (s *podStore) indexByNode(p *pod, uid string) {
	node := p.Pod.Node
	if node == "" {
		return
	}

	onNode := s.liveByNode[node]
	switch {
	case p.hasEnded():
		delete(onNode, uid)
		if len(onNode) == 0 {
			delete(s.liveByNode, node)
		}
	case onNode == nil:
		s.liveByNode[strings.Clone(node)] = map[string]bool{uid: true}
	case !onNode[uid]:
		onNode[uid] = true
	}
}

func (s *podStore) indexTrouble(p *pod) {
	troubled := s.troubledByTask[p.Task.ID]
	if p.Cause != nil && !p.hasEnded() {
		if troubled == nil {
			troubled = keyedheap.New[string](worstTroubleFirst)
			s.troubledByTask[p.Task.ID] = troubled
		}
		troubled.Put(p.Pod.UID, p)
		return
	}

	if troubled == nil {
		return
	}
	troubled.Delete(p.Pod.UID)
	if _, anyLeft := troubled.First(); !anyLeft {
		delete(s.troubledByTask, p.Task.ID)
	}
}

func (s *podStore) countDown(p, old *pod) {
	wasDown := old != nil && old.isDown()
	if p.isDown() == wasDown {
		return
	}

	taskID := strings.Clone(p.Task.ID)
	if wasDown {
		s.downByTask[taskID]--
	} else {
		s.downByTask[taskID]++
	}
	if s.downByTask[taskID] == 0 {
		delete(s.downByTask, taskID)
	}
}

func worstTroubleFirst(a, b *pod) int { return rootcause.CompareTrouble(a.trouble(), b.trouble()) }

// pack packs the pods that are in use, if there are more than limit of them.
func (s *podStore) pack(limit int) { s.byUID.Pack(limit) }

func (s *podStore) resetVersion(object KnownObject) {
	if old := s.get(object.UID); old != nil {
		p := old.edit()
		p.ResourceVersion = ""
		s.save(p, nil)
	}
}

func (s *podStore) apply(state *storedState, data events.Data) {
	if state.Pod != nil && data.Pod != nil && data.Task != nil {
		s.put(&pod{Data: data, podPrivate: *state.Pod})
	}
}

// dump unpacks the pods one at a time, as the records are read.
func (s *podStore) dump() iter.Seq[record.Record] {
	pods := s.byUID.Copy()
	return func(yield func(record.Record) bool) {
		for p := range pods {
			event := snapshotEvent(events.PodUpdated, p.Pod.UID, p.Data)
			if !yield(newRecord(event, storedState{Pod: &p.podPrivate})) {
				return
			}
		}
	}
}

func (s *podStore) known(filter objectFilter, yield func(KnownObject)) {
	if !filter.wantsKind(podKind) {
		return
	}
	for uid := range s.byUID.Keys() {
		if filter.listed[uid] {
			continue
		}
		if p := s.byUID.Peek(uid); !p.isDeleted() {
			yield(KnownObject{Kind: podKind, Namespace: p.Namespace, UID: uid, ResourceVersion: p.ResourceVersion})
		}
	}
}

func (s *podStore) expire(key timerKey) {
	if key.kind != timerPod {
		return
	}
	p := s.byUID.Peek(key.id)
	s.byUID.Delete(key.id)
	s.unindexByTask(p)
	for _, alias := range []string{nameAlias(p), p.MirrorUID} {
		if s.uidByAlias[alias] == p.Pod.UID {
			delete(s.uidByAlias, alias)
		}
	}
}
