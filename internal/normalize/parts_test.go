package normalize

// These tests take each part alone, with a step and no Core. The other tests in this
// package check that the parts work together.
//
// Where a table is called steps, its rows go to one part in order, so each row builds on
// those before it.

import (
	"strconv"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/pkg/events"
)

func newTestStep() *step { return &step{cluster: "test", now: t0} }

// wantWritten compares the verbs of the records written since the last call. A record
// with no event counts as "private".
func wantWritten(t *testing.T, s *step, want string) {
	t.Helper()
	var verbs []string
	for _, r := range s.records {
		if r.Event == nil {
			verbs = append(verbs, "private")
		} else {
			verbs = append(verbs, r.Event.Type.Verb())
		}
	}
	s.records = nil
	equal(t, strings.Join(verbs, " "), want)
}

func objectMeta(version int) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "ml", Name: "x", UID: "x", ResourceVersion: strconv.Itoa(version)}
}

// podIn is a pod of task j on node n1.
func podIn(state events.State, uid string, cause *events.Cause) *pod {
	return &pod{Data: events.Data{
		Pod:   &events.Pod{UID: uid, Name: uid, Node: "n1", State: state},
		Task:  &events.Task{TaskRef: events.TaskRef{ID: "j"}},
		Cause: cause,
	}}
}

func TestOnlyAnEventThatCanRecurGetsANewID(t *testing.T) {
	for eventType, wantSame := range map[events.Type]bool{
		events.PodFailed:    true,
		events.PodDeleted:   true,
		events.PodRestarted: false,
		events.NodeDeleted:  false,
	} {
		s := newTestStep()
		twice := []transition{{eventType: eventType}, {eventType: eventType}}
		s.publish(change{objectID: "x", data: &events.Data{Pod: &events.Pod{}}, transitions: twice})
		equal(t, s.records[0].Event.ID == s.records[1].Event.ID, wantSame)
	}
}

func TestTimersDueTogetherFireInTheOrderOfTheirKinds(t *testing.T) {
	timers := newTimers()
	timers.delays.set(timerKey{timerTask, "a"}, t0, Origin{})
	timers.delays.set(timerKey{timerNode, "b"}, t0, Origin{})
	timers.expireAt(timerKey{timerPod, "c"}, t0.Add(-time.Hour))
	next, _ := timers.next()
	equal(t, next.id, "b")
}

func TestPodStoreIndexesLivePodsAndTheWorstTrouble(t *testing.T) {
	store := newPodStore(newTestStep(), newTimers(), func(_, _ *pod) {})
	onLostNode := &events.Cause{Code: events.CauseNodeLost}
	steps := []struct {
		put                 *pod
		wantLive, wantWorst string
	}{
		{put: podIn(events.StateRunning, "a", nil), wantLive: "[a]"},
		{put: podIn(events.StateStuck, "b", &events.Cause{}), wantLive: "[a b]", wantWorst: "b"},
		{put: podIn(events.StateRunning, "a", onLostNode), wantLive: "[a b]", wantWorst: "a"},
		{put: podIn(events.StateTerminating, "a", onLostNode), wantLive: "[a b]", wantWorst: "b"},
		{put: podIn(events.StateFailed, "a", onLostNode), wantLive: "[b]", wantWorst: "b"},
	}
	for _, test := range steps {
		store.put(test.put)
		equal(t, store.liveOnNode("n1"), test.wantLive)
		equal(t, store.worstTrouble("j").UID, test.wantWorst)
	}
}

func TestTaskStorePublishesNewCountsOnlyWhenTheyAreDue(t *testing.T) {
	s := newTestStep()
	store := newTaskStore(s, newTimers())
	store.save(newTask("ml", events.TaskRef{ID: "j"}, t0), countsCanWait)
	wantWritten(t, s, "created")

	store.countPod(podIn(events.StatePending, "a", nil), nil)
	store.save(store.get("j").edit(), countsCanWait)
	wantWritten(t, s, "")
	store.save(store.get("j").edit(), countsAreDue)
	wantWritten(t, s, "updated")
}

func TestWhichOwnersLetAFinishedTaskRunAgain(t *testing.T) {
	for _, test := range []struct {
		owner                   *ownerStatus
		wantByOwner, wantNewPod bool
	}{
		{owner: nil, wantNewPod: true},
		{owner: &ownerStatus{}, wantNewPod: true},
		{owner: &ownerStatus{ReportsOutcome: true}, wantByOwner: true},
		{owner: &ownerStatus{ReportsOutcome: true, Verdict: events.StateFailed}},
		{owner: &ownerStatus{DeletedAt: t0}},
	} {
		finished := newTask("ml", events.TaskRef{ID: "j"}, t0)
		finished.Task.State = events.StateFailed
		finished.Owner = test.owner
		equal(t, finished.ownerRunsAgain(), test.wantByOwner)
		equal(t, finished.runsAgainWith(podIn(events.StatePending, "a", nil), nil), test.wantNewPod)
	}
}

func TestOwnerGraphFindsTheTopOwner(t *testing.T) {
	isTask := func(uid string) bool { return uid == "deployment" }
	graph := newOwnerGraph(newTestStep(), newTimers(), isTask, func(string) *events.ObjectRef { return nil })
	controllers := map[string]string{
		"set": "deployment",
		"job": "unseen",
		"a":   "b",
		"b":   "c",
		"c":   "b",
	}
	for uid, controller := range controllers {
		graph.put(&intermediateOwner{UID: uid, Controller: &events.ObjectRef{UID: controller}})
	}

	for _, test := range []struct {
		from, want string
		wantEnd    chainEnd
	}{
		{from: "set", want: "deployment", wantEnd: chainIsComplete},
		{from: "job", want: "unseen", wantEnd: chainIsIncomplete},
		{from: "a", want: "b", wantEnd: chainIsCycle},
		{from: "c", want: "b", wantEnd: chainIsCycle},
	} {
		top, end := graph.topOwner(&events.ObjectRef{UID: test.from})
		equal(t, top.UID, test.want)
		equal(t, end, test.wantEnd)
	}
}

func TestNodeTrackerReportsASilentNodeOnceItIsConfirmed(t *testing.T) {
	s := newTestStep()
	var last nodeChange
	tracker := newNodeTracker(s, newTimers(), &Config{}, func(change nodeChange) { last = change })
	observe := func(version int, ready corev1.ConditionStatus) {
		obj := &corev1.Node{ObjectMeta: objectMeta(version)}
		obj.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}
		tracker.observe(obj, false)
	}

	observe(1, corev1.ConditionTrue)
	wantWritten(t, s, "added ready")
	observe(2, corev1.ConditionUnknown)
	wantWritten(t, s, "private")
	equal(t, tracker.view("x").Silent, false)

	tracker.confirmReadiness(tracker.get("x"))
	wantWritten(t, s, "notready")
	equal(t, tracker.view("x").Silent, true)
	equal(t, last, nodeChange{name: "x", silenceChanged: true, trafficChanged: true})
}

func TestEventTrackerPassesEachWantedOccurrenceOnce(t *testing.T) {
	// The Events all have the same empty UID, so they are versions of one Event.
	givesNoHint := func(*events.KubeEvent, time.Time) bool { return false }
	tracker := newEventTracker(newTestStep(), newTimers(), false, givesNoHint)
	steps := []struct {
		event   corev1.Event
		wantNew bool
	}{
		{event: corev1.Event{Type: "Normal", Reason: "Pulled", Count: 1}},
		{event: corev1.Event{Type: "Normal", Reason: "Preempted", Count: 1}, wantNew: true},
		{event: corev1.Event{Type: "Warning", Count: 1}},
		{event: corev1.Event{Type: "Warning", Count: 2}, wantNew: true},
	}
	for _, test := range steps {
		next := tracker.newOccurrence(&test.event, 0)
		equal(t, next != nil, test.wantNew)
		if next != nil {
			tracker.finish(next, next.Held, nil)
		}
	}
}

func TestHintStoreKeepsTheFirstWordingUntilItExpires(t *testing.T) {
	timers := newTimers()
	store := newHintStore(newTestStep(), timers)
	for _, message := range []string{"first", "second"} {
		store.add("p", diagnose.Hint{Code: events.CauseVolume, Message: message, First: t0, Last: t0})
	}
	equal(t, store.about("p").Find(events.CauseVolume, "").Message, "first")

	key, _ := timers.popExpired(t0.Add(time.Hour))
	store.expire(key)
	equal(t, store.about("p") == nil, true)
}

func TestLogCaptureFindsTheExitsWorthALog(t *testing.T) {
	for _, test := range []struct {
		role    events.ContainerRole
		exit    events.Exit
		initial bool
		want    int
	}{
		{exit: events.Exit{Code: new(1)}, want: 1},
		{exit: events.Exit{Code: new(1)}, initial: true},
		{exit: events.Exit{Code: new(0)}},
		{exit: events.Exit{Code: new(128), Reason: "StartError"}},
		{exit: events.Exit{Code: new(143), Interrupted: true}, role: events.RoleSidecar},
	} {
		logs := &logCapture{step: &step{origin: Origin{Initial: test.initial}}, reader: &fakeCluster{}}
		p := podIn(events.StateFailed, "a", &events.Cause{})
		p.Pod.Containers = []events.Container{{Name: "c", Role: test.role, Exit: &test.exit}}
		equal(t, len(logs.requestFailedExits(p, nil, false)), test.want)
	}
}

func TestQueueTrackerSavesAnEntryOnlyWhenItChanges(t *testing.T) {
	s := newTestStep()
	tracker := newQueueTracker(s, nil, nil, func(*queueEntry) {})
	steps := []struct {
		phase, wantWritten string
		wantAdmitted       bool
	}{
		{phase: "Pending", wantWritten: "private"},
		{phase: "Inqueue", wantWritten: "private", wantAdmitted: true},
		{phase: "Running", wantAdmitted: true},
	}
	for _, test := range steps {
		group := &unstructured.Unstructured{Object: map[string]any{
			"metadata": map[string]any{"namespace": "ml", "name": "g", "uid": "g"},
			"status":   map[string]any{"phase": test.phase},
		}}
		group.SetGroupVersionKind(volcanoPodGroup.WithVersion("v1beta1"))
		tracker.observe(group, false)
		wantWritten(t, s, test.wantWritten)
		equal(t, tracker.entryFor("j", "ml/g").Admitted, test.wantAdmitted)
	}
}

func TestScheduledRunsKnowsARepeatByTheJobsName(t *testing.T) {
	runs := newScheduledRuns(newTestStep(), newTimers())
	steps := []struct {
		name          string
		wantDuplicate bool
	}{
		{name: "nightly-29000000"},
		{name: "nightly-29000000", wantDuplicate: true},
		{name: "nightly-29001440"},
	}
	for _, test := range steps {
		run := newTask("ml", events.TaskRef{Kind: "Job", Name: test.name}, t0)
		run.Task.Parent = &events.ObjectRef{Kind: "CronJob", Name: "nightly"}
		runs.observe(run, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: test.name}}, false)
		equal(t, run.Task.Duplicate != nil, test.wantDuplicate)
	}
}

func TestNamespaceStoreKeepsOnlyTaskwiresAnnotations(t *testing.T) {
	s := newTestStep()
	store := newNamespaceStore(s, func(string) {})
	steps := []struct{ key, wantWritten, wantKept string }{
		{key: "other", wantKept: "map[]"},
		{key: "taskwire.io/route", wantWritten: "private", wantKept: "map[taskwire.io/route:v]"},
		{key: "other", wantWritten: "private", wantKept: "map[]"},
	}
	for _, test := range steps {
		obj := &corev1.Namespace{ObjectMeta: objectMeta(1)}
		obj.Annotations = map[string]string{test.key: "v"}
		store.observe(obj, false)
		wantWritten(t, s, test.wantWritten)
		equal(t, store.annotationsOf("x"), test.wantKept)
	}
}

func TestEndpointStoreCountsADualStackPodOnce(t *testing.T) {
	store := newEndpointStore(newTestStep(), func(string) {})
	for _, address := range []string{"10.0.0.1", "fd00::1"} {
		slice := &discoveryv1.EndpointSlice{ObjectMeta: objectMeta(1)}
		slice.UID = types.UID(address)
		slice.Labels = map[string]string{discoveryv1.LabelServiceName: "web"}
		slice.Endpoints = []discoveryv1.Endpoint{
			{Addresses: []string{address}, TargetRef: &corev1.ObjectReference{Name: "p"}},
		}
		store.observe(slice, false)
	}
	equal(t, len(store.ready("ml/web")), 1)
}

func TestServiceTrackerFollowsTheReadyEndpoints(t *testing.T) {
	s := newTestStep()
	var ready []events.Endpoint
	tracker := newServiceTracker(s, func(string) []events.Endpoint { return ready }, nil)
	tracker.observe(&corev1.Service{ObjectMeta: objectMeta(1)}, false)
	wantWritten(t, s, "unavailable")

	steps := []struct {
		endpoints int
		want      string
	}{
		{endpoints: 1, want: "available"},
		{endpoints: 1, want: ""},
		{endpoints: 2, want: "updated"},
		{endpoints: 0, want: "unavailable"},
	}
	for _, test := range steps {
		ready = make([]events.Endpoint, test.endpoints)
		tracker.refresh("ml/x")
		wantWritten(t, s, test.want)
	}
}

func TestResourceTrackerPublishesEachNewVersion(t *testing.T) {
	s := newTestStep()
	tracker := newResourceTracker(s, &Config{})
	steps := []struct {
		version int
		deleted bool
		want    string
	}{
		{version: 5, want: "created"},
		{version: 5},
		{version: 4},
		{version: 6, want: "updated"},
		{version: 6, deleted: true, want: "deleted"},
		{version: 6, deleted: true},
	}
	for _, test := range steps {
		tracker.observe(&metav1.PartialObjectMetadata{ObjectMeta: objectMeta(test.version)}, test.deleted)
		wantWritten(t, s, test.want)
	}
}
