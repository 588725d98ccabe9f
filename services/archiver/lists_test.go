package archiver_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// walk gives one field of every item of a list, read in pages of two.
func (a *replica) walk(path, filters, field string) string {
	a.t.Helper()
	var values []string
	for cursor := ""; ; {
		var page api.List[map[string]any]
		if status := a.get(path+"?limit=2&"+filters+"&cursor="+cursor, &page); status != http.StatusOK || page.Position.Sequence == 0 {
			a.t.Fatalf("%s?%s gave %d at %+v", path, filters, status, page.Position)
		}
		for _, item := range page.Items {
			values = append(values, fmt.Sprint(item[field]))
		}
		if cursor = page.Next; cursor == "" {
			return strings.Join(values, " ")
		}
	}
}

func (a *replica) wantLists(path, field string, wants map[string]string) {
	a.t.Helper()
	for filters, want := range wants {
		if got := a.walk(path, filters, field); got != want {
			a.t.Errorf("%s?%s gave %q, want %q", path, filters, got, want)
		}
	}
}

func podOn(taskID, uid, node string, state events.State) events.Event {
	e := podEvent(taskID, uid, state)
	e.Data.Pod.Node = node
	return e
}

func nodeEvent(name string, second int, cause *events.Cause) events.Event {
	e := event(events.NodeUpdated, events.Data{Node: &events.Node{UID: name, Name: name, Ready: cause == nil, CreatedAt: at(len(name))}, Cause: cause})
	e.Time = at(second)
	return e
}

func alertEvent(id string, t events.Type) events.Event {
	return event(t, events.Data{Task: job("train"), Alert: &events.Alert{ID: id, Name: "train"}})
}

func TestATaskIsFoundByWhatPeopleCallIt(t *testing.T) {
	r := newRig(t)
	first, second := taskEvent("1", events.StateRunning), taskEvent("2", events.StateRunning)
	first.Data.Task.Name, first.Data.Task.ExternalID = "train", "ext/7"
	second.Data.Task.Name, second.Data.Task.Kind, second.Data.Namespace = "train", "PyTorchJob", "web"
	r.publish(first, second, podEvent("1", "worker", events.StateRunning))
	a := r.start()
	r.settle()
	a.wantLists(api.TasksPath, "id", map[string]string{
		"match=train": "2 1", "match=2": "2", "match=ext/7": "1", "match=worker": "1", "match=pod/worker": "1", "match=ml/worker": "1",
		"match=PYTORCHJOB/train": "2", "match=job.batch/train": "1", "match=web/train": "2", "match=train&namespace=ml": "1",
		"match=job/worker": "", "match=job/": "",
	})
}

func TestTheDetailKeepsLastLinesAndNodeTrouble(t *testing.T) {
	r := newRig(t)
	lost := &events.Cause{Code: events.CauseNodeLost}
	log := func(uid string) events.Event {
		return event(events.LogCaptured, events.Data{Task: job("big"), Log: &events.Log{Name: uid, PodUID: uid, Lines: []string{"bye from " + uid}}})
	}
	r.publish(log("first"), log("second"))
	for uid, node := range map[string]string{"first": "during", "second": "mended", "third": "before", "fourth": "after"} {
		pod := podOn("big", uid, node, events.StateFailed)
		pod.Data.Pod.ScheduledAt, pod.Data.Pod.FinishedAt = at(10), at(100)
		r.publish(pod)
	}
	r.publish(nodeEvent("during", 1, nil), nodeEvent("during", 150, lost), nodeEvent("mended", 1, lost), nodeEvent("mended", 2, nil),
		nodeEvent("before", 1, lost), nodeEvent("after", 900, lost), nodeEvent("elsewhere", 50, lost))
	r.publish(nodeEvent("after", 0, &events.Cause{Code: events.CauseNodeLost, At: at(900)})) // as node.added is dated
	r.publishPods("big", 0, 1001)
	task := taskEvent("big", events.StateFailed)
	whole := task.Data.Task
	whole.FirstFailure, whole.Replicas = &events.Failure{UID: "first", Pod: "first"}, &events.Replicas{Wanted: new(4), Current: 3}
	whole.Waits, whole.Labels, whole.Duplicate = []events.Wait{{For: "quota", Seconds: 7}}, map[string]string{"team": "a"}, &events.Duplicate{Runs: 2}
	r.publish(task)
	a := r.start()
	r.settle()

	got, err := a.client.Task(t.Context(), "big")
	must(t, err)
	if !got.TimelineTruncated || len(got.Logs) != 1 || got.Logs[0].Data.Log.Lines[0] != "bye from first" {
		t.Errorf("the logs are %+v", got.Logs)
	}
	if len(got.NodeTrouble) != 2 || got.NodeTrouble[0].Name() != "before" || got.NodeTrouble[1].Name() != "during" {
		t.Errorf("the node trouble is %+v", got.NodeTrouble)
	}
	if *got.Replicas.Wanted != 4 || got.Replicas.Current != 3 || got.Waits[0].Seconds != 7 || got.Labels["team"] != "a" || got.Duplicate.Runs != 2 {
		t.Errorf("the task is %+v", got.Task)
	}
}

func TestPodsNodesAndAlertsAreListed(t *testing.T) {
	r := newRig(t)
	task, ranked, other := taskEvent("train", events.StateRunning), podOn("train", "a", "n", events.StateRunning), podOn("site", "c", "nn", events.StateRunning)
	task.Data.Task.User, ranked.Data.Pod.Rank, other.Data.Namespace = "ann", new(3), "web"
	gone := nodeEvent("gone", 0, nil)
	gone.Data.Node.DeletedAt = at(9)
	r.publish(task, ranked, podOn("train", "b", "n", events.StateFailed), other,
		nodeEvent("n", 0, &events.Cause{Code: events.CauseNodeLost}), nodeEvent("nn", 0, nil), nodeEvent("nnn", 0, nil), gone,
		alertEvent("x", events.AlertOpened), alertEvent("y", events.AlertOpened), alertEvent("z", events.AlertOpened), alertEvent("y", events.AlertResolved))
	a := r.start()
	r.settle()

	a.wantLists(api.PodsPath, "name", map[string]string{
		"": "c b a", "task=train": "b a", "node=nn": "c", "namespace=ml&state=running": "a", "cluster=dev": "",
	})
	a.wantLists(api.NodesPath, "name", map[string]string{"": "nnn nn n", "state=notready": "n", "state=deleted": "gone", "namespace=web": "nn"})
	a.wantLists(api.AlertsPath, "id", map[string]string{"": "z y x", "state=open": "z x", "task=site": ""})
	var nodes api.List[api.Node]
	a.get(api.NodesPath+"?name=n", &nodes)
	n := nodes.Items[0]
	if n.Cause.Code != events.CauseNodeLost || len(n.Pods) != 1 || n.Pods[0].Task.Name != "train" || n.Pods[0].User != "ann" || *n.Pods[0].Rank != 3 {
		t.Errorf("the node is %+v", n)
	}
	for _, bad := range []string{api.PodsPath + "?state=open", api.NodesPath + "?task=a", api.AlertsPath + "?cursor=1", api.EventsPath + "?after=-1"} {
		if status := a.get(bad, new(api.Error)); status != http.StatusBadRequest {
			t.Errorf("%s gave %d", bad, status)
		}
	}
}

func TestEventsAreListedInTheStreamsOrder(t *testing.T) {
	r := newRig(t)
	r.publishPods("train", 0, 3)
	r.publish(event(events.ServiceAvailable, events.Data{Service: &events.Service{UID: "s", Name: "web"}}),
		event(events.ResourceCreated, events.Data{Resource: &events.Resource{ObjectRef: events.ObjectRef{Kind: "Secret", UID: "r", Name: "key"}}}))
	a := r.start()
	r.settle()
	a.wantLists(api.EventsPath, "sequence", map[string]string{
		"": "1 2 3 4 5", "after=2": "3 4 5", "after=5": "", "task=train": "1 2 3", "type=taskwire.service.available": "4",
	})
	r.want(`SELECT name, object_uid FROM taskwire.events WHERE stream_seq > 3 ORDER BY stream_seq`, "web|s", "key|r")
}

func TestAnEventGetsItsTaskWhicheverCameFirst(t *testing.T) {
	r := newRig(t)
	about := func(uid string) events.Event {
		return event(events.EventWarning, events.Data{Event: &events.KubeEvent{Name: uid, Object: events.ObjectRef{UID: uid}}})
	}
	r.publish(about("same-batch"), podEvent("train", "same-batch", events.StateRunning), about("early"), about("job"), about("stranger"))
	r.start()
	r.settle()
	r.publish(podEvent("train", "early", events.StateRunning), taskEvent("job", events.StateRunning), podEvent("train", "late", events.StateFailed))
	r.settle()
	r.publish(about("late"))
	r.settle()
	r.want(`SELECT name, task_id FROM taskwire.events WHERE type = 'taskwire.event.warning' ORDER BY stream_seq`,
		"same-batch|train", "early|train", "job|job", "stranger|-", "late|train")
}

func TestWhatWasDeletedCanComeBack(t *testing.T) {
	r := newRig(t)
	task, pod := taskEvent("train", events.StateUnknown), podEvent("train", "p", events.StateUnknown)
	task.Data.Task.DeletedAt, pod.Data.Pod.DeletedAt = at(5), at(5)
	r.publish(task, pod)
	r.start()
	r.settle()
	r.publish(taskEvent("train", events.StateRunning), podEvent("train", "p", events.StateRunning))
	r.settle()
	r.want(`SELECT t.state, t.deleted_at, t.pods, p.state, p.deleted_at FROM taskwire.tasks t, taskwire.pods p`, "running|-|1|running|-")
}

func TestTheDetailHasTheLastCrashOfATaskWithNoCause(t *testing.T) {
	r := newRig(t)
	a := r.start()
	stopped := taskEvent("loop", events.StateStopped)
	data := stopped.Data
	data.Log = &events.Log{Name: "loop-0", PodUID: "uid-loop-0", Container: "web", Run: 1, Lines: []string{"bad port"}}
	r.publish(events.New("crash", events.LogCaptured, stopped.Time, data), stopped)
	r.settle()
	detail, err := a.client.Task(t.Context(), stopped.Data.Task.ID)
	if err != nil || len(detail.Logs) != 1 || detail.Logs[0].Data.Log.Lines[0] != "bad port" {
		t.Errorf("logs %+v, %v", detail.Logs, err)
	}
}
