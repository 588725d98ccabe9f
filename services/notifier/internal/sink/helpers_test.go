package sink

import (
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/pkg/events"
)

// Every secret in these tests contains "s3cret", so that a leak is easy to look for.
const (
	testToken  = "s3cret-token"
	testSecret = "s3cret-for-signing-of-24-bytes"
	testPath   = "/hook/s3cret-path"
)

// templated stands for a webhook with a template wherever the tests take the name of a sink type.
const templated = "webhook-template"

const testTemplate = `{"id": {{json .ID}}, "status": {{json .Status}}, "title": {{json .Title}}, ` +
	`"text": {{json .Text}}, "markdown": {{json .Markdown}}, "link": {{json .Link}}, "to": {{json .Mentions}}}`

// successBody is an answer that every HTTP service's sink reads as a success.
const successBody = `{"ok":true,"ts":"1700.42","code":0,"errcode":0}`

var openedAt = time.Date(2025, time.March, 4, 5, 6, 7, 0, time.UTC)

// request is one call that a fakeService received.
type request struct {
	*http.Request
	body string
}

// reply is what a fakeService answers.
type reply struct {
	status int
	header http.Header
	body   string
}

// fakeService is a loopback HTTP server that records requests and gives the same reply to each.
type fakeService struct {
	*httptest.Server

	mu       sync.Mutex
	reply    reply
	drop     bool
	requests []request
}

func newFakeService(t *testing.T) *fakeService {
	service := &fakeService{reply: reply{status: http.StatusOK, body: successBody}}
	service.Server = httptest.NewServer(service)
	t.Cleanup(service.Close)
	return service
}

func (s *fakeService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request{Request: r, body: string(body)})
	if s.drop {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), s.reply.header)
	w.WriteHeader(s.reply.status)
	_, _ = io.WriteString(w, s.reply.body)
}

func (s *fakeService) replyWith(r reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reply = r
}

// dropConnections makes the service close each connection instead of replying.
func (s *fakeService) dropConnections() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop = true
}

func (s *fakeService) received() []request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *fakeService) lastRequest(t *testing.T) request {
	t.Helper()
	requests := s.received()
	if len(requests) == 0 {
		t.Fatal("the service was not called")
	}
	return requests[len(requests)-1]
}

// settingsFor returns the settings of an HTTP sink that uses every feature of its type. The URL is always set, so
// that no test can call a hosted service's default address.
func settingsFor(sinkType string, service *fakeService) *rules.Sink {
	settings := &rules.Sink{
		Name:     "team",
		Type:     sinkType,
		Place:    "rules.yaml:3",
		URL:      rules.Secret{Plain: service.URL + testPath},
		Channel:  "alerts",
		Mentions: map[string]string{"ada": "U42", "ml-team": "S7", "grace": "@grace"},
		Resend:   time.Minute,
	}
	switch sinkType {
	case "slack-bot", "telegram", "pagerduty", "alertmanager":
		settings.Token.Plain = testToken
	case "feishu", "dingtalk":
		settings.Secret.Plain = testSecret
	case "webhook":
		settings.Token.Plain = testToken
		settings.Secret.Plain = webhookSecret(testSecret)
	case templated:
		settings.Type = "webhook"
		settings.Template = testTemplate
	}
	return settings
}

func webhookSecret(key string) string {
	return "whsec_" + base64.StdEncoding.EncodeToString([]byte(key))
}

// startSink builds an HTTP sink and the service that it calls.
func startSink(t *testing.T, sinkType string) (*Target, *fakeService) {
	t.Helper()
	service := newFakeService(t)
	return mustBuild(t, settingsFor(sinkType, service)), service
}

func mustBuild(t *testing.T, settings *rules.Sink) *Target {
	t.Helper()
	target, err := New(settings)
	if err != nil {
		t.Fatal(err)
	}
	return target
}

func mustSend(t *testing.T, target *Target, msg *Message) {
	t.Helper()
	if err := target.Send(t.Context(), msg); err != nil {
		t.Fatal(err)
	}
}

// openedMessage is the first message of an alert about a failed training job.
func openedMessage() *Message {
	event := events.New("event-1", events.AlertOpened, openedAt, events.Data{
		Cluster:    "prod",
		Namespace:  "ml",
		ObservedAt: openedAt,
		Task: &events.Task{
			TaskRef:     events.TaskRef{ID: "task-1", Kind: "Job", Name: "llm", Attempt: 1, User: "team-a"},
			Annotations: map[string]string{rules.OwnerAnnotation: "@ada, ml-team, grace, stranger"},
		},
		Cause: &events.Cause{
			Code:      events.CauseExitCode,
			Fault:     events.FaultUser,
			Pod:       "llm-0",
			Node:      "gpu-17",
			Message:   "<b>exit</b> & *tell* @everyone",
			Signature: "cuda_oom",
			Advice:    "Lower the batch size.",
		},
		Alert: &events.Alert{
			ID:       "alert-1",
			Name:     "llm",
			Rule:     "failed",
			Severity: events.SeverityWarning,
			Title:    "Job ml/llm failed.",
			Pods:     4,
			OpenedAt: openedAt,
		},
	})
	return &Message{
		ID:    event.ID,
		Event: &event,
		Log:   []string{"Traceback:", `  File "train.py", in <module>`, "CUDA is out of memory ```"},
		Link:  "https://taskwire.example.com/tasks/task-1?a=1&b=2",
	}
}

// escalatedMessage follows openedMessage: the alert has become critical and lists other tasks.
func escalatedMessage() *Message {
	msg := openedMessage()
	msg.ID = "event-2"
	msg.Event.ID = msg.ID
	msg.Event.Type = events.AlertUpdated
	msg.Log = nil

	alert := msg.Event.Data.Alert
	alert.Severity = events.SeverityCritical
	alert.Change = events.ChangeSeverity
	alert.Count = 2
	alert.Tasks = []events.AlertTask{
		{TaskRef: events.TaskRef{Kind: "Job", Name: "eval", User: "team-b"}, Namespace: "ml", Failed: true},
		{TaskRef: events.TaskRef{Kind: "Deployment", Name: "web"}, Namespace: "shop", Owner: "ada"},
	}
	return msg
}

// resolvedMessage follows escalatedMessage, and ends the alert.
func resolvedMessage() *Message {
	msg := escalatedMessage()
	msg.ID = "event-3"
	msg.Event.ID = msg.ID
	msg.Event.Type = events.AlertResolved

	alert := msg.Event.Data.Alert
	alert.Change = ""
	alert.Resolution = events.ResolutionRecovered
	alert.ResolvedAt = openedAt.Add(90 * time.Second)
	return msg
}

// digestMessage is a digest of three alerts: one resolved, one opened and one updated.
func digestMessage() *Message {
	var digest Digest
	for i, msg := range []*Message{resolvedMessage(), openedMessage(), escalatedMessage()} {
		msg.Event.Data.Alert.ID = fmt.Sprint("alert-", i)
		digest.Add(msg.Event)
	}
	return digest.Message()
}
