package archiver_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver"
	"github.com/taskwire/taskwire/services/archiver/internal/openapi"
)

// teamsBegan is shortly before all that publishTeam tells of, which is over within the hour.
var teamsBegan = time.Now().UTC().Truncate(time.Second).Add(-3 * time.Hour)

func minute(n int) time.Time { return teamsBegan.Add(time.Duration(n) * time.Minute) }

// publishIn dates an event, and puts it in a namespace.
func (r *rig) publishIn(n int, namespace string, t events.Type, data events.Data) {
	r.t.Helper()
	data.Cluster, data.Namespace, data.ObservedAt = "prod", namespace, minute(n)
	r.publish(events.New(fmt.Sprint("event-", eventCount.Add(1)), t, minute(n), data))
}

// publishSharedNode gives the teams a node, which is lost under them.
func (r *rig) publishSharedNode() {
	node := &events.Node{UID: "n", Name: "gpu-17", Ready: true, CreatedAt: minute(0), Accelerators: []events.Accelerator{{Resource: "nvidia.com/gpu", Count: 8}}}
	r.publishIn(0, "", events.WatcherElected, events.Data{Watcher: &events.Watcher{Name: "w"}})
	r.publishIn(0, "", events.NodeAdded, events.Data{Node: node})
	node.Ready = false
	r.publishIn(30, "", events.NodeNotReady, events.Data{Node: node, Cause: &events.Cause{Code: events.CauseNodeLost, Fault: events.FaultInfrastructure, At: minute(30)}})
}

// publishTeam gives a namespace a record of every kind, each with the team's name in it.
func (r *rig) publishTeam(team string) {
	task := job("task-" + team)
	task.User, task.Labels, task.CreatedAt, task.StartedAt = team, map[string]string{"team": team}, minute(1), minute(2)
	pod := func(name string) *events.Pod {
		return &events.Pod{
			UID: name, Name: name, State: events.StateRunning, Node: "gpu-17", Requests: map[string]float64{"cpu": 4, "nvidia.com/gpu": 2},
			CreatedAt: minute(1), ScheduledAt: minute(2), StartedAt: minute(2), Containers: []events.Container{{Name: "main", State: "running"}},
		}
	}
	first, server := pod(team+"-0"), job("server-"+team)
	r.publishIn(2, team, events.TaskRunning, events.Data{Task: task})
	r.publishIn(2, team, events.PodRunning, events.Data{Task: task, Pod: first})
	r.publishIn(2, team, events.TaskRunning, events.Data{Task: server})
	r.publishIn(2, team, events.PodRunning, events.Data{Task: server, Pod: pod("server-" + team)})
	r.publishIn(20, team, events.EventWarning, events.Data{Task: task, Event: &events.KubeEvent{
		UID: "e-" + team, Name: team, Reason: "FailedMount", Message: "No volume for " + team, Count: 1, Node: "gpu-17",
		Object: events.ObjectRef{Kind: "Pod", Name: first.Name, UID: first.UID},
	}})
	cause := &events.Cause{Code: events.CauseOOMKilled, Fault: events.FaultUser, Summary: team + " ran out of memory.", Pod: first.Name, Node: "gpu-17", At: minute(31)}
	first.State, first.FinishedAt = events.StateFailed, minute(31)
	r.publishIn(31, team, events.PodFailed, events.Data{Task: task, Pod: first, Cause: cause})
	r.publishIn(31, team, events.LogCaptured, events.Data{Task: task, Log: &events.Log{Name: first.Name, PodUID: first.UID, Container: "main", Run: 1, Lines: []string{team}}})
	task.State, task.FinishedAt = events.StateFailed, minute(32)
	task.FirstFailure, task.Pods = &events.Failure{UID: first.UID, Pod: first.Name, At: minute(31)}, &events.PodCounts{Total: 1, Failed: 1}
	r.publishIn(32, team, events.TaskFailed, events.Data{Task: task, Cause: cause})
	alert := &events.Alert{ID: "alert-" + team, Name: task.Name, Rule: "failed", Severity: "warning", Title: cause.Summary, Pods: 1, OpenedAt: minute(32)}
	r.publishIn(32, team, events.AlertOpened, events.Data{Task: task, Alert: alert, Cause: cause})
}

// publishNodeAlert opens or updates an alert that lists the teams' tasks.
func (r *rig) publishNodeAlert(t events.Type, teams ...string) {
	alert := &events.Alert{ID: "alert-node", Name: "gpu-17", Rule: "node", Severity: "critical", OpenedAt: minute(30), Pods: len(teams), TaskCount: len(teams)}
	alert.Title = "Node gpu-17 is lost. " + map[int]string{1: "1 task is affected.", 2: "2 tasks are affected."}[len(teams)]
	for _, team := range teams {
		alert.Tasks = append(alert.Tasks, events.AlertTask{TaskRef: job("task-" + team).TaskRef, Namespace: team, Pods: 1})
	}
	r.publishIn(32+len(teams), "", t, events.Data{Alert: alert})
}

// reader asks a replica, and holds every answer to the OpenAPI document that the replica serves.
type reader struct {
	*replica
	token string
	doc   *openapi3.T
}

func (a *replica) reader(token string) reader {
	a.t.Helper()
	c := reader{replica: a, token: token}
	_, served := c.fetch(openapi.Path)
	var err error
	c.doc, err = openapi3.NewLoader().LoadFromData(served)
	must(a.t, err)
	for _, schema := range c.doc.Components.Schemas { // Here, a field that is not documented is a fault.
		schema.Value.WithoutAdditionalProperties()
	}
	return c
}

func (c reader) fetch(target string) (int, []byte) {
	c.t.Helper()
	req, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, c.url+target, nil)
	must(c.t, err)
	req.Header.Set("Authorization", "Bearer "+c.token)
	resp, err := http.DefaultClient.Do(req)
	must(c.t, err)
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	must(c.t, err)
	return resp.StatusCode, body
}

// question is a request to a documented route.
type question struct{ route, target string }

func (c reader) ask(q question) (status int, answer map[string]any) {
	c.t.Helper()
	status, body := c.fetch(q.target)
	must(c.t, json.Unmarshal(body, &answer))
	documented := c.doc.Paths.Value(q.route).Get.Responses.Status(status)
	if documented == nil {
		c.t.Fatalf("GET %s: %d is not documented: %s", q.target, status, body)
	}
	if err := documented.Value.Content.Get("application/json").Schema.Value.VisitJSON(answer); err != nil {
		c.t.Errorf("GET %s: %.300s", q.target, err)
	}
	return status, answer
}

// questions has each route bare, and with each example and choice of each
// parameter, or else a value that finds the team's records.
func (c reader) questions(team string) (all []question) {
	finds := map[string][]any{
		"namespace": {team}, "user": {team}, "q": {team}, "task": {"task-" + team}, "name": {"task-" + team, "gpu-17"}, "match": {team + "-0"},
		"selector": {"team=" + team, "team"}, "since": {stamp(minute(10))}, "until": {stamp(minute(40))}, "at": {stamp(minute(10))}, "limit": {1}, "after": {1},
	}
	for _, route := range c.doc.Paths.InMatchingOrder() {
		parameters := c.doc.Paths.Value(route).Get.Parameters
		add := func(name string, value any) {
			query := url.Values{}
			if parameters.GetByInAndName(openapi3.ParameterInQuery, "until") != nil { // So that answers do not move with the clock.
				query.Set("until", stamp(minute(60)))
			}
			if name != "" {
				query.Set(name, fmt.Sprint(value))
			}
			all = append(all, question{route, strings.Replace(route, "{id}", "task-"+team, 1) + "?" + query.Encode()})
		}
		add("", nil)
		for _, p := range parameters {
			schema := p.Value.Schema.Value
			if schema.Items != nil {
				schema = schema.Items.Value
			}
			values := slices.Concat(finds[p.Value.Name], schema.Enum)
			if values == nil && p.Value.Example != nil {
				values = []any{p.Value.Example}
			}
			for _, value := range values {
				add(p.Value.Name, value)
			}
		}
	}
	return all
}

// askEverything wants an answer to every question, and records from every route that lists some.
func (c reader) askEverything(team string) {
	c.t.Helper()
	listed := map[string]int{}
	for _, q := range c.questions(team) {
		status, answer := c.ask(q)
		if status != http.StatusOK {
			c.t.Errorf("GET %s: %d %v", q.target, status, answer)
		}
		if items, isList := answer["items"].([]any); isList {
			listed[q.route] += len(items)
		}
	}
	for route, items := range listed {
		if items == 0 {
			c.t.Errorf("%s listed nothing, so its items were not checked", route)
		}
	}
}

func TestEveryAnswerIsAsDocumented(t *testing.T) {
	r := newRig(t)
	link := r.newRelay()
	link.up()
	c := r.startOn(link.url).reader("")
	wantEverywhere := func(suffix string, want int) {
		t.Helper()
		for _, route := range c.doc.Paths.InMatchingOrder() {
			if status, answer := c.ask(question{route, route + suffix}); status != want && (status != http.StatusNotFound || want != http.StatusOK || !strings.Contains(route, "{")) {
				t.Errorf("GET %s%s: %d %v, want %d", route, suffix, status, answer, want)
			}
		}
	}
	c.awaitReady(true)
	wantEverywhere("", http.StatusOK) // While the archive is empty.
	r.publishSharedNode()
	r.publishTeam("ml")
	r.publishNodeAlert(events.AlertOpened, "ml")
	r.settle()
	c.askEverything("ml")
	wantEverywhere("?nonsense=1", http.StatusBadRequest)
	link.down()
	wantEverywhere("", http.StatusServiceUnavailable)
}

// A limited token's answers must be the same whether or not another team exists, so not even a count can leak.
func TestALimitedTokenLearnsNothingOfAnotherTeam(t *testing.T) {
	const everything, limited = "reads-every-namespace", "reads-only-namespace-ml"
	r := newRig(t)
	file := filepath.Join(t.TempDir(), "tokens.yaml")
	must(t, os.WriteFile(file, []byte("tokens: [{name: ml, secret: "+limited+", namespaces: [ml]}]"), 0o600))
	a := r.startWith(archiver.Config{DatabaseURL: r.database, Access: archiver.Access{Token: everything, TokensFile: file}})
	operator, team := a.reader(everything), a.reader(limited)
	questions := slices.Concat(team.questions("ml"), team.questions("rival"))
	answers := func(c reader) map[question]string {
		r.settle()
		all := map[question]string{}
		for _, q := range questions {
			_, answer := c.ask(q)
			// These say only that something has been written.
			for _, key := range []string{"position", "revision", "clusters"} {
				delete(answer, key)
			}
			if next, _ := answer["next"].(string); next != "" {
				answer["next"] = "more"
			}
			all[q] = fmt.Sprint(answer)
		}
		return all
	}
	r.publishSharedNode()
	r.publishTeam("ml")
	r.publishNodeAlert(events.AlertOpened, "ml")
	alone := answers(operator)
	before := answers(team)
	team.askEverything("ml")
	r.publishTeam("rival")
	r.publishNodeAlert(events.AlertUpdated, "ml", "rival")
	for q, after := range answers(team) {
		if after != before[q] {
			t.Errorf("GET %s changed from\n%s\nto\n%s", q.target, before[q], after)
		}
	}

	shown := map[string]bool{api.ChangesPath: true}
	for q, after := range answers(operator) {
		shown[q.route] = shown[q.route] || after != alone[q]
	}
	stranger := reader{a, "a-token-that-nobody-has", team.doc}
	for _, route := range team.doc.Paths.InMatchingOrder() {
		if !shown[route] {
			t.Errorf("%s does not show the other team even to the operator, so nothing was tested", route)
		}
		if status, _ := stranger.ask(question{route, route}); status != http.StatusUnauthorized {
			t.Errorf("%s answers a stranger with %d", route, status)
		}
	}
	for _, path := range []string{"/", "/tasks/task-ml", "/static/app.js"} {
		if status, _ := stranger.fetch(path); status != http.StatusOK {
			t.Errorf("%s, which must load to ask for a token, answers %d", path, status)
		}
	}
}
