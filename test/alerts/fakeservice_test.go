package alerts

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// A fake service's URL has secrets in its path and its query, as a chat's webhook does.
const (
	secretPath  = "/hook/" + secretMark + "-path"
	secretQuery = "?access_token=" + secretMark + "-query"
)

// request is one call to a fakeService.
type request struct {
	*http.Request
	body string
	at   time.Time
}

// field returns the value at a path like "blocks.0.text" in the JSON body, or "" if there is none.
func (r request) field(path string) string {
	var value any
	_ = json.Unmarshal([]byte(r.body), &value)
	for step := range strings.SplitSeq(path, ".") {
		value = jsonChild(value, step)
	}
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

// jsonChild returns an object's member or an array's element, or nil if there is none.
func jsonChild(parent any, keyOrIndex string) any {
	switch parent := parent.(type) {
	case map[string]any:
		return parent[keyOrIndex]
	case []any:
		if index, err := strconv.Atoi(keyOrIndex); err == nil && index < len(parent) {
			return parent[index]
		}
	}
	return nil
}

// fakeService stands in for a hosted service, and fails the test if a request breaks the service's contract.
type fakeService struct {
	contract
	t    *testing.T
	name string
	url  string

	mu sync.Mutex
	// attempts are all the requests, and accepted are those that were answered with success.
	attempts []request
	accepted []request
	// nextReplies are given, in order, before any more requests are accepted.
	nextReplies []reply
	// down makes the service ask for every request to be tried later.
	down bool
}

// startFakeService starts a loopback server with one of the contracts.
func startFakeService(t *testing.T, name string) *fakeService {
	service := &fakeService{contract: contracts[name], t: t, name: name}
	server := httptest.NewServer(service)
	t.Cleanup(server.Close)
	service.url = server.URL + secretPath + secretQuery
	return service
}

func (s *fakeService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)

	s.mu.Lock()
	defer s.mu.Unlock()
	req := request{Request: r, body: string(body), at: time.Now()}
	s.checkRateLimits(req)
	s.attempts = append(s.attempts, req)

	answer := s.chooseReply(req)
	w.WriteHeader(answer.status)
	_, _ = io.WriteString(w, answer.body)
}

// checkRateLimits fails the test if a new request comes too soon after the earlier ones.
func (s *fakeService) checkRateLimits(req request) {
	for period, allowed := range s.rateLimits {
		if len(s.attempts) < allowed {
			continue
		}
		oldestCounted := s.attempts[len(s.attempts)-allowed]
		if req.at.Sub(oldestCounted.at) < period {
			s.t.Errorf("%s was called more than %d times in %s", s.name, allowed, period)
		}
	}
}

// chooseReply decides how to answer a request, and records it if it is accepted.
func (s *fakeService) chooseReply(req request) reply {
	isPlainText := strings.HasPrefix(req.Header.Get("Content-Type"), "text/plain")
	isMalformed := req.Method == http.MethodPost && !isPlainText && !json.Valid([]byte(req.body))
	switch {
	case isMalformed || !s.accepts(req):
		s.t.Errorf("%s cannot accept %.600s", s.name, req.body)
		return s.refusal
	case s.down:
		return s.tryLater
	case len(s.nextReplies) > 0:
		next := s.nextReplies[0]
		s.nextReplies = s.nextReplies[1:]
		return next
	default:
		s.accepted = append(s.accepted, req)
		return s.success
	}
}

func (s *fakeService) setDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
}

// replyNextWith sets the answers to the next requests.
func (s *fakeService) replyNextWith(replies ...reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nextReplies = replies
}

func (s *fakeService) allAttempts() []request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.attempts)
}

// received returns the requests that the service has accepted.
func (s *fakeService) received() []request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.accepted)
}

// receivedEvents decodes the requests that a webhook has accepted.
func (s *fakeService) receivedEvents() []events.Event {
	var decoded []events.Event
	for _, req := range s.received() {
		decoded = append(decoded, must(events.Decode([]byte(req.body)))(s.t))
	}
	return decoded
}

// waitForText returns the first accepted request whose body contains a text.
func (s *fakeService) waitForText(text string) request {
	s.t.Helper()
	hasText := func(req request) bool { return strings.Contains(req.body, text) }
	waitFor(s.t, s.name+" to receive "+text, func() bool { return slices.ContainsFunc(s.received(), hasText) })

	received := s.received()
	return received[slices.IndexFunc(received, hasText)]
}

// wantAlerts waits until a webhook has accepted as many alert events as are wanted, and then checks all that it has.
// Each is written like "opened ml/a".
func (s *fakeService) wantAlerts(want ...string) {
	s.t.Helper()
	waitFor(s.t, want[len(want)-1], func() bool { return len(s.received()) >= len(want) })

	var got []string
	for _, event := range s.receivedEvents() {
		got = append(got, event.Type.Verb()+" "+event.Subject)
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("got  %q\nwant %q", got, want)
	}
}

// useEveryService starts a fake of each hosted service, and writes a rules file with a sink for each. The two sinks
// with templates are those of the example file. The result is keyed by the name of both the contract and the sink.
func (r *rig) useEveryService() map[string]*fakeService {
	const mentions = "mentions: {ada: U42}"
	bot := "token: " + r.secretFile(token) + ", channel: alerts, " + mentions
	robot := "secret: " + r.secretFile(signingSecret) + ", " + mentions
	webhookSecret := "whsec_" + base64.StdEncoding.EncodeToString([]byte(signingSecret))
	settingsByName := map[string]string{
		"slack":     "type: slack, " + mentions,
		"slack-bot": "type: slack-bot, " + bot,
		"teams":     "type: teams, " + mentions,
		"discord":   "type: discord, " + mentions,
		"telegram":  "type: telegram, " + bot,
		"feishu":    "type: feishu, " + robot,
		"dingtalk":  "type: dingtalk, " + robot,
		"pagerduty": "type: pagerduty, token: " + r.secretFile(token),
		"signed":    "type: webhook, secret: " + r.secretFile(webhookSecret),
	}

	services := map[string]*fakeService{}
	sinks := "sinks:"
	for name, settings := range settingsByName {
		services[name] = startFakeService(r.t, name)
		sinks += fmt.Sprintf("\n- {name: %s, url: %s, %s}", name, r.secretFile(services[name].url), settings)
	}

	urlVariables := map[string]string{"mattermost": "MATTERMOST_WEBHOOK_URL", "google-chat": "GOOGLE_CHAT_WEBHOOK_URL"}
	for name, variable := range urlVariables {
		services[name] = startFakeService(r.t, name)
		r.env = append(r.env, variable+"="+services[name].url)
	}
	example := must(os.ReadFile("../../examples/rules/templates.yaml"))(r.t)

	r.writeRules(sinks + "\n---\n" + string(example))
	return services
}
