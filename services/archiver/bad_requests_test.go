package archiver_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/usage"
)

func TestBadRequestsAreRefusedWithAnExplanation(t *testing.T) {
	h := newHarness(t)
	r := h.start()
	r.awaitReady()

	for query, wantParameter := range map[string]string{
		"limit=0":         "limit",
		"limit=1001":      "limit",
		"limit=ten":       "limit",
		"state=Failed":    "state",
		"cause=OOMKilled": "cause",
		"cursor=abc":      "cursor",
		"cursor=*":        "cursor",
		"name=a%00":       "name",
		"name=%ff":        "name",
		"user=%zz":        "user",
		"kind=a&kind=b":   "kind",
		"stat=failed":     "stat",
	} {
		var got api.Error
		status := r.get(api.TasksPath+"?"+query, &got)
		hasExample := strings.Contains(got.Example, "=")
		if status != http.StatusBadRequest || got.Parameter != wantParameter || !hasExample {
			t.Errorf("%s gave %d %+v", query, status, got)
		}
	}

	for _, eventType := range []string{"pod.failed", "taskwire.pod", "taskwire.pod.*"} {
		var got api.Error
		status := r.get("/api/v1/events?type="+eventType, &got)
		if status != http.StatusBadRequest || got.Example != "type=taskwire.pod.failed" {
			t.Errorf("type %s gave %d %+v", eventType, status, got)
		}
	}

	// An id that could not even be stored is simply not found.
	for _, id := range []string{"absent", "a/b", "nul\x00", "\xff"} {
		_, err := r.client.Task(t.Context(), id)
		apiErr, isAPIError := errors.AsType[*api.Error](err)
		if !isAPIError || apiErr.Status != http.StatusNotFound || !strings.Contains(apiErr.Message, "no task") {
			t.Errorf("task %q gave %v", id, err)
		}
	}

	// An empty list is not an error.
	if ids := r.taskIDs(api.TaskQuery{}); len(ids) != 0 {
		t.Errorf("an empty archive lists %v", ids)
	}

	// The client turns an invalid filter into a usage error, which keeps the example.
	var firstErr error
	for _, err := range r.client.Tasks(t.Context(), api.TaskQuery{State: "faild"}) {
		firstErr = err
		break
	}
	if !usage.Is(firstErr) || !strings.Contains(firstErr.Error(), "state=failed") {
		t.Errorf("the client gave %v for a misspelt state", firstErr)
	}

	resp, err := http.Post(r.url+api.TasksPath, "application/json", nil)
	must(t, err)
	must(t, resp.Body.Close())
	if resp.StatusCode != http.StatusMethodNotAllowed {
		t.Errorf("POST gave %d", resp.StatusCode)
	}
}

func TestEveryRouteChecksItsParametersBeforeItNeedsTheDatabase(t *testing.T) {
	const user = "nobody"
	h := newHarness(t)
	noDatabase := newDirectAPI(t, h.databaseURLFor(user, "absent"))

	negativeOffset := base64.RawURLEncoding.EncodeToString([]byte("2020-01-01T00:00:00Z -1"))
	tooManyWords := strings.Repeat("a+", 40)
	for _, tc := range []struct{ target, wantParameter string }{
		{api.TasksPath + "?since=yesterday", "since"},
		{api.TasksPath + "?since=1h&until=2h", "since"},
		{api.TasksPath + "?q=%25", "q"},
		{api.TasksPath + "?selector=a%3D%3D%3Db", "selector"},
		{api.TasksPath + "?selector=a>1", "selector"},
		{api.TasksPath + "?state=failed,", "state"},
		{api.TasksPath + "/x?view=short", "view"},
		{api.NodesPath + "?at=0001-01-01", "at"},
		{api.NodesPath + "?state=ready,cordoned", "state"},
		{api.UsagePath + "?by=team", "by"},
		{api.UsagePath + "?by=label:", "by"},
		{api.UsagePath + "?by=label:a%27b", "by"},
		{api.UsagePath + "?by=label:a,label:b,label:c,label:d,label:e,label:f", "by"},
		{api.UsagePath + "?format=xlsx", "format"},
		{api.UsagePath + "?cursor=abc", "cursor"},
		{api.NodeFailuresPath + "?cursor=" + negativeOffset, "cursor"},
		{api.SearchPath + "?until=-1h", "until"},
		{api.OverviewPath + "?until=9999-01-01", "until"},
		{api.SearchPath + "?q=" + tooManyWords, "q"},
	} {
		status, body := noDatabase.get(tc.target)
		var got api.Error
		must(t, json.Unmarshal([]byte(body), &got))
		exampleHasValue := len(got.Example) > len(tc.wantParameter+"=")
		if status != http.StatusBadRequest || got.Parameter != tc.wantParameter || !exampleHasValue {
			t.Errorf("%s gave %d %s", tc.target, status, body)
		}
	}

	for _, path := range []string{
		api.TasksPath, api.TasksPath + "/ours", api.PodsPath, api.NodesPath, api.NodeFailuresPath, api.AlertsPath,
		api.EventsPath, api.SearchPath, api.OverviewPath, api.UsagePath, api.ChangesPath, api.SuspectsPath,
	} {
		status, body := noDatabase.get(path + "?colour=red")
		if status != http.StatusBadRequest {
			t.Errorf("%s with an unknown parameter gave %d %s", path, status, body)
		}

		// Postgres's error names the user, which the answer must not pass on.
		status, body = noDatabase.get(path)
		if status != http.StatusServiceUnavailable || strings.Contains(body, user) {
			t.Errorf("%s with no database gave %d %s", path, status, body)
		}
	}
}
