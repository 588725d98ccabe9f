package archiver_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestTasksAreFilteredByEachField(t *testing.T) {
	h := newHarness(t)
	// The tasks are named "0" to "3". Each is older than the one before, so they are listed in that order.
	tasks := make([]events.Event, 4)
	for i := range tasks {
		tasks[i] = taskEvent(fmt.Sprint(i), events.StateRunning)
		tasks[i].Data.Task.CreatedAt = second(10 - i)
	}
	tasks[0].Data.Cluster = "dev"
	tasks[1].Data.Namespace = "web"
	tasks[2].Data.Task.State = events.StateFailed
	tasks[2].Data.Cause = outOfMemory
	tasks[3].Data.Task.Kind = "PyTorchJob"
	tasks[3].Data.Task.User = "o'neil"
	h.publish(tasks...)
	r := h.start()
	h.awaitArchived()

	for query, want := range map[api.TaskQuery]string{
		{}:                                  "0 1 2 3",
		{Limit: 2}:                          "0 1",
		{Cluster: "dev"}:                    "0",
		{Namespace: "web"}:                  "1",
		{State: "failed"}:                   "2",
		{Cause: "oom_killed"}:               "2",
		{Kind: "pytorchjob"}:                "3",
		{User: "o'neil"}:                    "3",
		{Name: "1"}:                         "1",
		{Cluster: "prod", State: "running"}: "1 3",
		{Name: "%"}:                         "",
	} {
		if got := strings.Join(r.taskIDs(query), " "); got != want {
			t.Errorf("%+v gave %q, want %q", query, got, want)
		}
	}
}

func TestPagesNeitherSkipNorRepeat(t *testing.T) {
	const total = api.MaxLimit + 50
	h := newHarness(t)
	// All of the tasks were created at the same time, so only their ids can order them.
	for i := range total {
		h.publish(taskEvent(fmt.Sprintf("%04d", i), events.StateRunning))
	}
	r := h.start()
	h.awaitArchived()

	ids := r.taskIDs(api.TaskQuery{})
	if len(ids) != total {
		t.Fatalf("got %d of %d tasks", len(ids), total)
	}
	if limited := r.taskIDs(api.TaskQuery{Limit: total - 1}); len(limited) != total-1 {
		t.Fatalf("a limit of %d gave %d tasks", total-1, len(limited))
	}
	for i, id := range ids {
		if want := fmt.Sprintf("%04d", total-1-i); id != want {
			t.Fatalf("item %d is %s, want %s", i, id, want)
		}
	}

	// A task that arrives between two pages does not shift the second one.
	const half = total / 2
	target := fmt.Sprintf("%s?limit=%d", api.TasksPath, half)
	var firstPage, secondPage api.List[api.Task]
	r.get(target, &firstPage)
	h.publish(taskEvent("newer", events.StateRunning))
	h.awaitArchived()
	r.get(target+"&cursor="+firstPage.Next, &secondPage)

	if len(secondPage.Items) != half || secondPage.Next != "" {
		t.Fatalf("the second page has %d items and next %q", len(secondPage.Items), secondPage.Next)
	}
	if got := secondPage.Items[0].ID; got != ids[half] {
		t.Errorf("the second page starts with %s, want %s", got, ids[half])
	}
	if firstPage.Position.Stream == "" || firstPage.Position.Sequence != total {
		t.Errorf("the first page's position is %+v", firstPage.Position)
	}
	if secondPage.Position.Sequence != total+1 {
		t.Errorf("the second page's position is %+v", secondPage.Position)
	}
}

func TestATaskIsFoundByWhatPeopleCallIt(t *testing.T) {
	h := newHarness(t)
	batchJob := taskEvent("1", events.StateRunning)
	batchJob.Data.Task.Name = "train"
	batchJob.Data.Task.ExternalID = "ext/7"
	pyTorchJob := taskEvent("2", events.StateRunning)
	pyTorchJob.Data.Task.Name = "train"
	pyTorchJob.Data.Task.Kind = "PyTorchJob"
	pyTorchJob.Data.Namespace = "web"
	h.publish(batchJob, pyTorchJob, podEvent("1", "worker", events.StateRunning))
	r := h.start()
	h.awaitArchived()

	r.wantLists(api.TasksPath, "id", map[string]string{
		"match=train":              "2 1",
		"match=2":                  "2",
		"match=ext/7":              "1",
		"match=worker":             "1",
		"match=pod/worker":         "1",
		"match=ml/worker":          "1",
		"match=PYTORCHJOB/train":   "2",
		"match=job.batch/train":    "1",
		"match=web/train":          "2",
		"match=train&namespace=ml": "1",
		"match=job/worker":         "",
		"match=job/":               "",
	})
}

func TestTasksAreFoundByWordsLabelsStateNodeAndTime(t *testing.T) {
	const llmID = "llm-Größe_7b"
	h := newHarness(t)
	llm := failedTaskEvent(llmID, hour(1), hour(3), outOfMemory)
	llm.Data.Task.Labels = map[string]string{"team": "vision", "example.com/tier": "1", `it's\`: "odd"}
	llm.Data.Task.User = "ada@example.com"
	etl := taskEvent("etl", events.StateSuspended)
	etl.Data.Task.Labels = map[string]string{"team": "data"}
	etl.Data.Task.Parent = &events.ObjectRef{Name: "nightly"}
	etl.Data.Task.CreatedAt = hour(5)
	site := taskEvent("site", events.StatePending)
	h.publish(llm, etl, site, podEventOnNode("etl", "p", "gpu-1", events.StateRunning))

	// A search scans the newest rows before it uses its index. These are too many for that scan to get past.
	for i := range 200 {
		filler := taskEvent(fmt.Sprint("filler-", i), events.StateSucceeded)
		filler.Data.Task.CreatedAt = hour(9)
		filler.Data.Task.Labels = map[string]string{"team": "x"}
		filler.Data.Namespace = "other"
		h.publish(filler)
	}
	r := h.start()
	h.awaitArchived()

	search := func(words string) string { return "q=" + url.QueryEscape(words) }
	r.wantLists(api.TasksPath, "id", map[string]string{
		search("GRÖ"):                llmID,
		search("ada@example memory"): llmID,
		search("oom_killed"):         llmID,
		search("night"):              "etl",
		search("ml job"):             "etl " + llmID + " site",
		search("öße"):                "",    // Only the start of a word matches.
		search("vision"):             "",    // Labels are not searched.
		search(`etl' | !(\:*`):       "etl", // The syntax of Postgres's tsquery has no effect.

		search("filler 19"): "filler-199 filler-198 filler-197 filler-196 filler-195 " +
			"filler-194 filler-193 filler-192 filler-191 filler-190 filler-19",
	})

	selector := func(labels string) string { return "selector=" + url.QueryEscape(labels) }
	r.wantLists(api.TasksPath, "id", map[string]string{
		selector("team=vision"):              llmID,
		selector("team=vis"):                 "",
		selector("team in (vision,data)"):    "etl " + llmID,
		selector("!team"):                    "site",
		selector("team notin (x,data)"):      llmID + " site",
		selector("team!=x,example.com/tier"): llmID,
		selector("team") + "&q=etl":          "etl",
	})

	r.wantLists(api.TasksPath, "id", map[string]string{
		"state=pending,suspended":                "etl site",
		"node=gpu-1":                             "etl",
		"node=gpu":                               "",
		"namespace=ml&since=" + rfc3339(hour(4)): "etl site",
		"until=" + rfc3339(hour(2)):              llmID + " site",
		"since=1h":                               "etl site",
	})
}
