package archiver_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/archive/explain"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/httpapi"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

func failedTask(id string, from, until int, cause *events.Cause) events.Event {
	e := taskEvent(id, events.StateFailed)
	e.Data.Task.CreatedAt, e.Data.Task.FinishedAt, e.Data.Cause = hour(from), hour(until), cause
	return e
}

func ranOn(node, task, uid string, state events.State, gpus float64, from, until int) events.Event {
	e := requesting(task, uid, state, gpus, 1, from, from, until)
	if e.Data.Pod.Node = node; state == events.StateFailed {
		e.Data.Cause = outOfMemory
	}
	return e
}

func warning(task, reason, message string) events.Event {
	return event(events.EventWarning, events.Data{Task: job(task), Event: &events.KubeEvent{
		Name: reason, Reason: reason, Message: message, Object: events.ObjectRef{Kind: "Pod", Name: task + "-0"},
	}})
}

func TestTasksAreSearchedAndSelected(t *testing.T) {
	r := newRig(t)
	llm, etl, site := failedTask("llm-Größe_7b", 1, 3, outOfMemory), taskEvent("etl", events.StateSuspended), taskEvent("site", events.StatePending)
	llm.Data.Task.Labels, llm.Data.Task.User = map[string]string{"team": "vision", "example.com/tier": "1", `it's\`: "odd"}, "ada@example.com"
	etl.Data.Task.Labels, etl.Data.Task.Parent, etl.Data.Task.CreatedAt = map[string]string{"team": "data"}, &events.ObjectRef{Name: "nightly"}, hour(5)
	r.publish(llm, etl, site, podOn("etl", "p", "gpu-1", events.StateRunning))
	for i := range 200 { // More than a search reads before it turns to its index.
		filler := taskEvent(fmt.Sprint("filler-", i), events.StateSucceeded)
		filler.Data.Task.CreatedAt, filler.Data.Task.Labels, filler.Data.Namespace = hour(9), map[string]string{"team": "x"}, "other"
		r.publish(filler)
	}
	a := r.start()
	r.settle()
	const name = "llm-Größe_7b"
	q, selector := func(s string) string { return "q=" + url.QueryEscape(s) }, func(s string) string { return "selector=" + url.QueryEscape(s) }
	a.wantLists(api.TasksPath, "id", map[string]string{
		q("GRÖ"): name, q("ada@example memory"): name, q("oom_killed"): name, q("night"): "etl", q("ml job"): "etl " + name + " site",
		q("öße"): "", q("vision"): "", q(`etl' | !(\:*`): "etl", q("filler 19"): "filler-199 filler-198 filler-197 filler-196 filler-195 filler-194 filler-193 filler-192 filler-191 filler-190 filler-19",
		selector("team=vision"): name, selector("team=vis"): "", selector("team in (vision,data)"): "etl " + name, selector("!team"): "site",
		selector("team notin (x,data)"): name + " site", selector("team!=x,example.com/tier"): name, selector("team") + "&q=etl": "etl",
		"state=pending,suspended": "etl site", "node=gpu-1": "etl", "node=gpu": "",
		"namespace=ml&since=" + stamp(hour(4)): "etl site", "until=" + stamp(hour(2)): name + " site", "since=1h": "etl site",
	})
}

func TestKubernetesEventsAreSearched(t *testing.T) {
	r := newRig(t)
	pulled, elsewhere := warning("train", "Pulled", `Pulled "ghcr.io/ml/train:v2"`), warning("site", "FailedMount", "secret tls not found")
	pulled.Type, pulled.Time, elsewhere.Data.Namespace = events.EventNormal, time.Now(), "web"
	r.publish(warning("train", "BackOff", `Back-off pulling "ghcr.io/ml/train:v3"`), pulled, elsewhere, podEvent("train", "p", events.StateFailed))
	a := r.start()
	r.settle()
	a.wantLists(api.SearchPath, "sequence", map[string]string{
		"": "2 1 3", "q=ghcr.io/ml": "2 1", "q=pull+v3": "1", "q=failedm": "3", "q=site-0": "3", "q=absent": "",
		"namespace=web": "3", "task=train": "2 1", "since=1h": "2", "until=1h&q=pod": "1 3",
	})
}

func TestNodesNowAndThen(t *testing.T) {
	r := newRig(t)
	gpu := func(name string, h int, cause *events.Cause) events.Event {
		e := nodeEvent(name, 3600*h, cause)
		e.Data.Node.Accelerators = []events.Accelerator{{Resource: "nvidia.com/gpu", Count: 8}}
		return e
	}
	gone, late := gpu("gone", 6, nil), &events.Cause{Code: events.CauseNodeLost, At: hour(7)}
	gone.Data.Node.DeletedAt = hour(6)
	r.publish(gpu("a", 0, nil), gpu("a", 4, &events.Cause{Code: events.CauseNodeLost}), gpu("a", 8, nil), gpu("bb", 0, late), gpu("gone", 0, nil), gone,
		ranOn("a", "old", "p", events.StateFailed, 8, 1, 4), ranOn("a", "new", "q", events.StateRunning, 2, 9, 0), ranOn("a", "new", "r", events.StateRunning, 1, 10, 0),
		ranOn("bb", "old", "s", events.StateFailed, 1, 1, 2), ranOn("bb", "old", "t", events.StateFailed, 1, 2, 3), ranOn("gone", "old", "u", events.StateFailed, 4, 1, 6))
	a := r.start()
	r.settle()
	for q, want := range map[api.Query]string{
		{}:                                       "bb notready 0 0 [], a ready 3 0 [q r]",
		{Since: stamp(hour(3))}:                  "bb notready 0 1 [], a ready 3 1 [q r]",
		{At: stamp(hour(2))}:                     "gone ready 4 0 [u], bb ready 1 1 [t], a ready 8 0 [p]",
		{At: stamp(hour(5)), State: "notready"}:  "a notready 0 1 []",
		{At: stamp(hour(9)), Namespace: "ml"}:    "a ready 2 1 [q]",
		{At: stamp(hour(9)), State: "deleted"}:   "gone deleted 0 1 []",
		{At: stamp(hour(-1)), Cluster: "prod"}:   "",
		{At: stamp(hour(2)), Namespace: "other"}: "",
	} {
		var rows []string
		for n, err := range a.client.Nodes(t.Context(), q) {
			must(t, err)
			var pods []string
			for _, pod := range n.Pods {
				pods = append(pods, pod.Name)
			}
			rows = append(rows, fmt.Sprint(n.Name, " ", n.State, " ", n.InUse["nvidia.com/gpu"], n.Failures, pods))
		}
		if got := strings.Join(rows, ", "); got != want {
			t.Errorf("%+v gave %q, want %q", q, got, want)
		}
	}
	a.wantLists(api.NodeFailuresPath, "node", map[string]string{"": "", "since=2020-01-01": "bb a gone", "until=" + stamp(hour(5)): "bb a"})
	a.wantLists(api.NodeFailuresPath, "causes", map[string]string{"until=" + stamp(hour(4)): "map[oom_killed:2]"})
}

func TestTheOverviewAndItsRevision(t *testing.T) {
	r := newRig(t)
	a := r.start()
	a.awaitReady(true)
	revision := func() string {
		var changes api.Changes
		a.get(api.ChangesPath, &changes)
		return changes.Revision
	}
	empty := revision()
	over := alertEvent("over", events.AlertResolved)
	over.Data.Alert.OpenedAt, over.Data.Alert.ResolvedAt, over.Data.Cluster = hour(1), hour(2), "only-alerts"
	r.publish(taskEvent("a", events.StateRunning), taskEvent("b", events.StatePending), taskEvent("c", events.StateSuspended), over, alertEvent("open", events.AlertOpened),
		failedTask("d", 0, 1, outOfMemory), failedTask("e", 0, 1, outOfMemory), failedTask("f", 0, 23, nil), failedTask("g", 0, 24, outOfMemory))
	r.settle()
	r.sql(`UPDATE taskwire.feeds SET heard_at = now() - interval '3 minutes'`)
	written := revision()
	beat := event(events.WatcherHeartbeat, events.Data{Watcher: &events.Watcher{Name: "w"}})
	beat.Data.Cluster = "quiet"
	r.publish(beat)
	r.settle()
	beaten := revision()
	r.publish(alertEvent("open", events.AlertUpdated))
	r.settle()
	if last := revision(); empty == "" || written == empty || beaten != written || last == written {
		t.Errorf("the revisions are %q when empty, %q after events, %q after a heartbeat and %q after another event", empty, written, beaten, last)
	}

	o, err := a.client.Overview(t.Context(), api.Query{Until: stamp(hour(24))})
	must(t, err)
	got := fmt.Sprint(o.Running, o.Waiting, o.Failed, o.OpenAlerts, o.StepSeconds, len(o.Failures), o.Failures[0].Causes, o.Failures[1].Causes, o.Failures[23].Causes)
	for _, feed := range o.Clusters {
		got += fmt.Sprint(" ", feed.Cluster, " ", feed.Fresh)
	}
	if want := "1 2 3 1 3600 24 map[] map[oom_killed:2] map[unknown:1] prod false quiet true"; got != want {
		t.Errorf("the overview is %s\nwant %s", got, want)
	}
	a.wantLists(api.AlertsPath, "id", map[string]string{"since=" + stamp(hour(2)): "over open", "since=" + stamp(hour(3)): "open", "until=" + stamp(hour(1)): "open"})
}

func TestTheBriefViewTellsTheSameStory(t *testing.T) {
	r := newRig(t)
	first, task := ranOn("a", "train", "first", events.StateFailed, 8, 1, 2), failedTask("train", 0, 3, outOfMemory)
	first.Data.Cause = &events.Cause{Code: events.CauseExitCode, Container: "main"}
	first.Data.Pod.Containers = []events.Container{{Name: "main", Exit: &events.Exit{Message: "last words"}}}
	task.Data.Task.FirstFailure = &events.Failure{UID: "first", Pod: "first", At: hour(2)}
	other, gated := ranOn("b", "train", "other", events.StateFailed, 8, 1, 3), podEvent("held", "gated", events.StatePending)
	other.Data.Pod.Role, other.Data.Pod.Rank, other.Data.Pod.Containers = "worker", new(1), first.Data.Pod.Containers
	gated.Data.Pod.Unscheduled = &events.Condition{Reason: "SchedulingGated"}
	r.publish(first, other, task, warning("train", "Unhealthy", "probe failed"), nodeEvent("a", 5000, &events.Cause{Code: events.CauseNodePressure}),
		gated, taskEvent("held", events.StatePending))
	a := r.start()
	r.settle()
	for id, telling := range map[string]string{"train": "last words", "held": "scheduling gate"} {
		whole, err := a.client.Task(t.Context(), id)
		must(t, err)
		want, err := json.Marshal(explain.Explain(whole, time.Now()))
		must(t, err)
		var brief api.TaskDetail
		if a.get(api.TasksPath+"/"+id+"?view=brief", &brief); string(brief.Story) != string(want) || !strings.Contains(string(want), telling) {
			t.Errorf("the story is\n%s\nwant\n%s", brief.Story, want)
		}
	}
	var brief api.TaskDetail
	a.get(api.TasksPath+"/train?view=brief", &brief)
	if p := brief.Pods[0]; len(brief.Timeline) != 1 || p.Role != "worker" || *p.Rank != 1 || !p.FinishedAt.Equal(hour(3)) || p.Cause == nil || len(p.Containers) != 0 {
		t.Errorf("the brief view has %d events and the pod %+v", len(brief.Timeline), p)
	}
}

var routes = []string{
	api.TasksPath, api.TasksPath + "/ours", api.PodsPath, api.NodesPath, api.NodeFailuresPath, api.AlertsPath,
	api.EventsPath, api.SearchPath, api.OverviewPath, api.UsagePath, api.ChangesPath,
}

// askAs asks the routes directly, limited to the namespaces unless they are nil.
func askAs(t *testing.T, database string, namespaces []string) func(path string) (int, string) {
	db, err := store.Open(database, zerolog.Nop())
	must(t, err)
	t.Cleanup(db.Close)
	mux := http.NewServeMux()
	httpapi.Register(mux, db, zerolog.Nop())
	ctx := t.Context()
	if namespaces != nil {
		ctx = httpapi.WithScope(ctx, namespaces)
	}
	return func(path string) (int, string) {
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil))
		return answer.Code, answer.Body.String()
	}
}

// A scope holds if the answers are those of an archive that has nothing else.
func TestAScopeHoldsOnEveryRoute(t *testing.T) {
	r := newRig(t)
	team := func(name, namespace string) []events.Event {
		all := []events.Event{
			failedTask(name, 0, 2, outOfMemory), taskEvent(name+"-live", events.StateRunning), warning(name, "BackOff", "again"), alertEvent(name, events.AlertOpened),
			ranOn("n", name, name+"-0", events.StateFailed, 2, 1, 2), ranOn("n", name+"-live", name+"-1", events.StateRunning, 1, 1, 0),
		}
		for i := range all {
			all[i].Data.Namespace = namespace
		}
		return all
	}
	wide := func(id, title string, tasks ...events.AlertTask) events.Event {
		e := event(events.AlertOpened, events.Data{Alert: &events.Alert{ID: id, Name: "n", Title: title, Tasks: tasks, TaskCount: len(tasks), Pods: len(tasks)}})
		e.Data.Namespace = ""
		return e
	}
	ours, theirs := events.AlertTask{Namespace: "ml", Pods: 1}, events.AlertTask{Namespace: "secret", Pods: 1}
	node := nodeEvent("n", 0, nil)
	node.Data.Node.Accelerators = []events.Accelerator{{Resource: "nvidia.com/gpu", Count: 8}}
	r.publish(append(team("ours", "ml"), node, wide("lost", "Lost. 1 task is affected.", ours))...)
	r.start()
	r.settle()

	const window = "?since=2020-01-01&until=2020-01-02T05:00:00Z"
	paths := []string{
		api.TasksPath, api.TasksPath + "?q=job", api.TasksPath + "?node=n", api.TasksPath + "?match=theirs-0", api.TasksPath + "?namespace=secret",
		api.TasksPath + "/ours", api.TasksPath + "/theirs", api.TasksPath + "/theirs?view=brief", api.PodsPath, api.PodsPath + "?task=theirs",
		api.NodesPath + "?since=2020-01-01", api.NodesPath + "?at=2020-01-01T01:30:00Z", api.NodesPath + "?namespace=secret", api.NodeFailuresPath + window,
		api.AlertsPath, api.EventsPath, api.SearchPath, api.SearchPath + "?q=again", api.OverviewPath + window, api.UsagePath + window + "&by=cluster,day",
	}
	answers := func(ask func(string) (int, string)) map[string]string {
		all := map[string]string{}
		for _, path := range paths {
			status, body := ask(path)
			var fields map[string]any
			must(t, json.Unmarshal([]byte(body), &fields))
			delete(fields, "position")
			delete(fields, "clusters")
			if all[path] = fmt.Sprint(fields); status != http.StatusOK && !strings.Contains(path, "/theirs") {
				t.Errorf("%s gave %d %s", path, status, body)
			}
		}
		return all
	}
	limited, unlimited := askAs(t, r.database, []string{"ml", "unused"}), askAs(t, r.database, nil)
	before, allBefore := answers(limited), answers(unlimited)
	r.publish(append(team("theirs", "secret"), wide("lost", "Lost. 2 tasks are affected.", theirs, ours), wide("other", "Other.", theirs))...)
	r.settle()
	after, allAfter := answers(limited), answers(unlimited)
	for _, path := range paths {
		if after[path] != before[path] || before[path] != allBefore[path] && path != api.EventsPath { // which has no cluster-wide alerts
			t.Errorf("%s in scope gave\n%s\nthen\n%s\nwant\n%s", path, before[path], after[path], allBefore[path])
		}
		if allAfter[path] == allBefore[path] && path != api.TasksPath+"/ours" {
			t.Errorf("%s has nothing to hide", path)
		}
	}
	stray := []events.Event{
		podEvent("ours", "hidden", events.StateFailed), warning("ours", "hidden", ""),
		event(events.LogCaptured, events.Data{Task: job("ours"), Log: &events.Log{Name: "hidden", PodUID: "hidden"}}),
	}
	for _, e := range stray {
		e.Data.Namespace = "secret"
		r.publish(e)
	}
	r.settle()
	if _, body := limited(api.TasksPath + "/ours"); strings.Contains(body, "hidden") {
		t.Errorf("a task shows what it has in another namespace: %s", body)
	}
	if _, body := askAs(t, r.database, []string{})(api.TasksPath); !strings.Contains(body, `"items":[]`) {
		t.Errorf("an empty scope sees %s", body)
	}
}

func TestEveryRouteRefusesWhatItCannotRead(t *testing.T) {
	r := newRig(t)
	ask := askAs(t, r.urlFor("nobody", "absent"), nil)
	refusals := map[string]string{
		api.TasksPath + "?since=yesterday": "since", api.TasksPath + "?since=1h&until=2h": "since", api.TasksPath + "?q=%25": "q",
		api.TasksPath + "?selector=a%3D%3D%3Db": "selector", api.TasksPath + "?selector=a>1": "selector", api.TasksPath + "?state=failed,": "state",
		api.TasksPath + "/x?view=short": "view", api.NodesPath + "?at=0001-01-01": "at", api.NodesPath + "?state=ready,cordoned": "state",
		api.UsagePath + "?by=team": "by", api.UsagePath + "?cursor=abc": "cursor", api.NodeFailuresPath + "?cursor=MjAyMC0wMS0wMVQwMDowMDowMFogLTE": "cursor",
		api.SearchPath + "?until=-1h": "until", api.OverviewPath + "?until=9999-01-01": "until", api.SearchPath + "?q=" + strings.Repeat("a+", 40): "q",
	}
	for path, parameter := range refusals {
		var got api.Error
		status, body := ask(path)
		if must(t, json.Unmarshal([]byte(body), &got)); status != http.StatusBadRequest || got.Parameter != parameter || len(got.Example) <= len(parameter+"=") {
			t.Errorf("%s gave %d %s", path, status, body)
		}
	}
	for _, route := range routes {
		if status, body := ask(route + "?colour=red"); status != http.StatusBadRequest {
			t.Errorf("%s with an unknown parameter gave %d %s", route, status, body)
		}
		if status, body := ask(route); status != http.StatusServiceUnavailable || strings.Contains(body, "nobody") {
			t.Errorf("%s with no database gave %d %s", route, status, body)
		}
	}
}
