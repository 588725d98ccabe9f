package archiver_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/pkg/events"
)

func (a *replica) ids(q api.TaskQuery) []string {
	a.t.Helper()
	var ids []string
	for task, err := range a.client.Tasks(a.t.Context(), q) {
		must(a.t, err)
		ids = append(ids, task.ID)
	}
	return ids
}

func TestListFilters(t *testing.T) {
	r := newRig(t)
	for i, change := range []func(*events.Data){
		func(d *events.Data) { d.Cluster = "dev" },
		func(d *events.Data) { d.Namespace = "web" },
		func(d *events.Data) { d.Task.State, d.Cause = events.StateFailed, outOfMemory },
		func(d *events.Data) { d.Task.Kind, d.Task.User = "PyTorchJob", "o'neil" },
	} {
		e := taskEvent(fmt.Sprint(i), events.StateRunning)
		e.Data.Task.CreatedAt = at(10 - i)
		change(&e.Data)
		r.publish(e)
	}
	a := r.start()
	r.settle()
	for query, want := range map[api.TaskQuery]string{
		{}: "0 1 2 3", {Limit: 2}: "0 1", {Cluster: "dev"}: "0", {Namespace: "web"}: "1", {State: "failed"}: "2",
		{Cause: "oom_killed"}: "2", {Kind: "pytorchjob"}: "3", {User: "o'neil"}: "3", {Name: "1"}: "1",
		{Cluster: "prod", State: "running"}: "1 3", {Name: "%"}: "",
	} {
		if got := strings.Join(a.ids(query), " "); got != want {
			t.Errorf("%+v gave %q, want %q", query, got, want)
		}
	}
}

func TestPagesNeitherSkipNorRepeat(t *testing.T) {
	r := newRig(t)
	const total = api.MaxLimit + 50
	for i := range total { // All in the same second.
		r.publish(taskEvent(fmt.Sprintf("%04d", i), events.StateRunning))
	}
	a := r.start()
	r.settle()
	ids := a.ids(api.TaskQuery{})
	if len(ids) != total || len(a.ids(api.TaskQuery{Limit: total - 1})) != total-1 {
		t.Fatalf("got %d of %d tasks, or the limit did not hold", len(ids), total)
	}
	for i, id := range ids {
		if want := fmt.Sprintf("%04d", total-1-i); id != want {
			t.Fatalf("item %d is %s, want %s", i, id, want)
		}
	}

	var first, second api.List[api.Task]
	a.get(api.TasksPath+"?limit=525", &first)
	r.publish(taskEvent("newer", events.StateRunning))
	r.settle()
	a.get(api.TasksPath+"?limit=525&cursor="+first.Next, &second)
	if len(second.Items) != 525 || second.Items[0].ID != ids[525] || second.Next != "" {
		t.Errorf("the second page has %d items and next %q", len(second.Items), second.Next)
	}
	if first.Position.Stream == "" || first.Position.Sequence != total || second.Position.Sequence != total+1 {
		t.Errorf("the positions are %+v and %+v", first.Position, second.Position)
	}
}

func TestATaskHasItsCausePodsAndTimeline(t *testing.T) {
	r := newRig(t)
	early := event(events.EventWarning, events.Data{Event: &events.KubeEvent{Name: "mount", Object: events.ObjectRef{Kind: "Pod", UID: "p"}}})
	pod, task := podEvent("train", "p", events.StateFailed), taskEvent("train", events.StateFailed)
	pod.Data.Cause, pod.Data.Pod.Restarts = outOfMemory, 2
	task.Data.Cause, task.Data.Task.Pods = outOfMemory, &events.PodCounts{Total: 1, Failed: 1}
	r.publish(early, podEvent("other", "q", events.StateRunning))
	for _, e := range []events.Event{pod, task} {
		r.publishEdited(e, `"state"`, `"future":1,"state"`, `"fault"`, `"future":1,"fault"`)
	}
	a := r.start()
	r.settle()

	var list struct{ Items []map[string]any }
	a.get(api.TasksPath+"?name=train", &list)
	const want = "[map[apiVersion:batch/v1 attempt:1 cause:map[code:oom_killed exitCode:137 fault:user future:1 summary:Out of memory.] " +
		"cluster:prod createdAt:2020-01-01T00:00:00Z future:1 id:train kind:Job name:train namespace:ml " +
		"podCounts:map[failed:1 total:1] pods:1 restarts:2 state:failed]]"
	if got := fmt.Sprint(list.Items); got != want {
		t.Errorf("the list has\n%s\nwant\n%s", got, want)
	}
	var raw struct{ Pods []struct{ Future int } }
	if a.get(api.TasksPath+"/train", &raw); len(raw.Pods) != 1 || raw.Pods[0].Future != 1 {
		t.Fatalf("a pod's unknown field is lost: %+v", raw)
	}

	got, err := a.client.Task(t.Context(), "train")
	must(t, err)
	if got.Cause.Code != events.CauseOOMKilled || got.PodCounts.Failed != 1 || got.Position.Sequence != 4 || got.TimelineTruncated {
		t.Errorf("the task is %+v", got)
	}
	if p := got.Pods[0]; p.UID != "p" || p.Attempt != 1 || p.Cause.Code != events.CauseOOMKilled {
		t.Errorf("the pod is %+v", p)
	}
	if len(got.Timeline) != 3 {
		t.Fatalf("the timeline is %+v", got.Timeline)
	}
	for i, want := range []events.Event{early, pod, task} {
		if e := got.Timeline[i]; e.ID != want.ID || e.Type != want.Type || e.Subject != want.Subject || !e.Time.Equal(want.Time) || e.Name() != want.Name() {
			t.Errorf("event %d is %+v, want %+v", i, e, want)
		}
	}
}

func TestAHugeTaskGivesABoundedAnswer(t *testing.T) {
	r := newRig(t)
	failed := podEvent("big", "z", events.StateFailed)
	failed.Data.Cause = outOfMemory
	r.publish(failed)
	r.publishPods("big", 0, 2009)
	a := r.start()
	r.settle()
	got, err := a.client.Task(t.Context(), "big")
	must(t, err)
	if len(got.Pods) != 2000 || got.PodsOmitted != 10 || got.Pods[1999].UID != "z" {
		t.Errorf("%d pods, %d omitted, or the failed one is not among them", len(got.Pods), got.PodsOmitted)
	}
	if len(got.Timeline) != 1000 || !got.TimelineTruncated || got.Timeline[999].Sequence != r.last {
		t.Errorf("%d events, truncated %v, or the latest is not last", len(got.Timeline), got.TimelineTruncated)
	}
}

func TestBadRequests(t *testing.T) {
	r := newRig(t)
	a := r.start()
	a.awaitReady(true)
	for query, parameter := range map[string]string{
		"limit=0": "limit", "limit=1001": "limit", "limit=ten": "limit", "state=Failed": "state", "cause=OOMKilled": "cause",
		"cursor=abc": "cursor", "cursor=*": "cursor", "name=a%00": "name", "name=%ff": "name", "user=%zz": "user",
		"kind=a&kind=b": "kind", "stat=failed": "stat",
	} {
		var got api.Error
		if status := a.get(api.TasksPath+"?"+query, &got); status != http.StatusBadRequest || got.Parameter != parameter || !strings.Contains(got.Example, "=") {
			t.Errorf("%s gave %d %+v", query, status, got)
		}
	}
	for _, eventType := range []string{"pod.failed", "taskwire.pod", "taskwire.pod.*"} {
		var got api.Error
		if status := a.get("/api/v1/events?type="+eventType, &got); status != http.StatusBadRequest || got.Example != "type=taskwire.pod.failed" {
			t.Errorf("type %s gave %d %+v", eventType, status, got)
		}
	}
	for _, id := range []string{"absent", "a/b", "nul\x00", "\xff"} {
		_, err := a.client.Task(t.Context(), id)
		if refusal, ok := errors.AsType[*api.Error](err); !ok || refusal.Status != http.StatusNotFound || !strings.Contains(refusal.Message, "no task") {
			t.Errorf("task %q gave %v", id, err)
		}
	}
	if ids := a.ids(api.TaskQuery{}); len(ids) != 0 {
		t.Errorf("an empty archive lists %v", ids)
	}
	var err error
	for _, err = range a.client.Tasks(t.Context(), api.TaskQuery{State: "faild"}) {
		break
	}
	if !usage.Is(err) || !strings.Contains(err.Error(), "state=failed") {
		t.Errorf("the client gave %v for a misspelt state", err)
	}
	resp, err := http.Post(a.url+api.TasksPath, "application/json", nil)
	must(t, err)
	must(t, resp.Body.Close())
	if resp.StatusCode != http.StatusMethodNotAllowed {
		t.Errorf("POST gave %d", resp.StatusCode)
	}
}
