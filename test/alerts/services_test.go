package alerts

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/taskwire/taskwire/pkg/events"
)

const (
	signingSecret = "s3cret-for-signing-of-24-bytes"
	token         = "s3cret-token"
)

// call is one request to a service.
type call struct {
	*http.Request
	body []byte
	at   time.Time
}

// field reads a path such as "blocks.0.text" from the JSON body.
func (c call) field(path string) string {
	var value any
	_ = json.Unmarshal(c.body, &value)
	for step := range strings.SplitSeq(path, ".") {
		if list, ok := value.([]any); ok && int(step[0]-'0') < len(list) {
			value = list[step[0]-'0']
		} else {
			object, _ := value.(map[string]any)
			value = object[step]
		}
	}
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

type reply struct {
	status int
	body   string
}

// contract is what a service documents.
type contract struct {
	// rates gives the calls allowed in each span.
	rates map[time.Duration]int
	// accepts reports whether a request is well formed, authorized and within the size limits.
	accepts          func(call) bool
	ok, later, never reply
}

func chars(s string) int { return len(utf16.Encode([]rune(s))) }

func mac(key, message string) string {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(message))
	return base64.StdEncoding.EncodeToString(h.Sum(nil))
}

func slackAccepts(c call) bool {
	n := chars(c.field("blocks.0.text.text"))
	return n > 0 && n <= 3000 && len(c.body) < 13_000
}

var telegramTags = regexp.MustCompile(`</?(b|pre|a)( href="[^"]*")?>|&(amp|lt|gt);`)

var contracts = map[string]contract{
	"slack": {map[time.Duration]int{time.Second: 1}, slackAccepts, reply{200, "ok"}, reply{429, "rate_limited"}, reply{410, "channel_is_archived"}},
	"slack-bot": {map[time.Duration]int{time.Second: 1}, func(c call) bool {
		return slackAccepts(c) && c.Header.Get("Authorization") == "Bearer "+token && c.field("channel") != ""
	}, reply{200, `{"ok":true,"ts":"1700.42"}`}, reply{200, `{"ok":false,"error":"ratelimited"}`}, reply{200, `{"ok":false,"error":"channel_not_found"}`}},
	"teams": {map[time.Duration]int{time.Second: 4, 5 * time.Minute: 25}, func(c call) bool {
		return 2*chars(string(c.body)) <= 28_000 && c.field("attachments.0.content.type") == "AdaptiveCard"
	}, reply{202, ""}, reply{429, ""}, reply{400, ""}},
	"discord": {map[time.Duration]int{2 * time.Second: 5, time.Minute: 30}, func(c call) bool {
		return chars(c.field("content")) <= 2000 && c.URL.Query().Get("wait") == "true" && c.field("allowed_mentions.parse") == "[]"
	}, reply{200, "{}"}, reply{429, `{"retry_after":0.3}`}, reply{404, `{"code":10015}`}},
	"telegram": {map[time.Duration]int{time.Second: 1, time.Minute: 20}, func(c call) bool {
		plain := telegramTags.ReplaceAllString(c.field("text"), "")
		return chars(plain) <= 4096 && !strings.ContainsAny(plain, "<>&") && strings.HasSuffix(c.URL.Path, "/bot"+token+"/sendMessage")
	}, reply{200, `{"ok":true}`}, reply{429, `{"ok":false,"parameters":{"retry_after":1}}`}, reply{400, `{"ok":false,"description":"chat not found for ` + token + `"}`}},
	"feishu": {map[time.Duration]int{time.Second: 5, time.Minute: 100}, func(c call) bool {
		return len(c.body) <= 20_000 && c.field("sign") == mac(c.field("timestamp")+"\n"+signingSecret, "")
	}, reply{200, `{"code":0}`}, reply{200, `{"code":11232}`}, reply{200, `{"code":19024}`}},
	"dingtalk": {map[time.Duration]int{time.Minute: 20}, func(c call) bool {
		query := c.URL.Query()
		return len(c.body) <= 20_000 && query.Get("sign") == mac(signingSecret, query.Get("timestamp")+"\n"+signingSecret) && query.Has("access_token")
	}, reply{200, `{"errcode":0}`}, reply{200, `{"errcode":-1}`}, reply{200, `{"errcode":310000}`}},
	"pagerduty": {map[time.Duration]int{time.Minute: 120}, func(c call) bool {
		return len(c.body) <= 512_000 && chars(c.field("payload.summary")) <= 1024 && len(c.field("dedup_key")) <= 255 && c.field("routing_key") == token
	}, reply{202, "{}"}, reply{429, ""}, reply{400, `{"status":"invalid event"}`}},
	"mattermost":  {nil, func(c call) bool { return chars(c.field("text")) <= 16_383 }, reply{200, "ok"}, reply{503, ""}, reply{400, ""}},
	"google-chat": {map[time.Duration]int{time.Second: 1}, func(c call) bool { return len(c.body) <= 32_000 }, reply{200, "{}"}, reply{429, ""}, reply{400, ""}},
	"signed": {nil, func(c call) bool {
		id := c.Header.Get("Webhook-Id")
		return !strings.Contains(id, ".") && c.Header.Get("Webhook-Signature") == "v1,"+mac(signingSecret, id+"."+c.Header.Get("Webhook-Timestamp")+"."+string(c.body))
	}, reply{204, ""}, reply{503, ""}, reply{410, ""}},
	"webhook": {nil, func(call) bool { return true }, reply{200, ""}, reply{503, ""}, reply{400, "no such hook: /hook/s3cret-path"}},
}

// service stands in for a hosted one, and fails the test if its contract is broken.
type service struct {
	contract
	t         *testing.T
	kind, url string

	mu           sync.Mutex
	tried, taken []call
	script       []reply
	down         bool
}

func serve(t *testing.T, kind string) *service {
	s := &service{contract: contracts[kind], t: t, kind: kind}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url = server.URL + "/hook/s3cret-path?access_token=s3cret-query"
	return s
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	c, answer := call{r, body, time.Now()}, s.ok
	s.tried = append(s.tried, c)
	for span, calls := range s.rates {
		if n := len(s.tried); n > calls && c.at.Sub(s.tried[n-1-calls].at) < span {
			s.t.Errorf("%s was called more than %d times in %s", s.kind, calls, span)
		}
	}
	switch {
	case r.Method == http.MethodPost && !json.Valid(body), !s.accepts(c):
		s.t.Errorf("%s cannot accept %.600s", s.kind, body)
		answer = s.never
	case s.down:
		answer = s.later
	case len(s.script) > 0:
		answer, s.script = s.script[0], s.script[1:]
	default:
		s.taken = append(s.taken, c)
	}
	w.WriteHeader(answer.status)
	_, _ = io.WriteString(w, answer.body)
}

func (s *service) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *service) calls() (taken []call) {
	s.set(func() { taken = slices.Clone(s.taken) })
	return taken
}

func (s *service) await(words string) call {
	s.t.Helper()
	has := func(c call) bool { return strings.Contains(string(c.body), words) }
	await(s.t, s.kind+" to hear "+words, func() bool { return slices.ContainsFunc(s.calls(), has) })
	return s.calls()[slices.IndexFunc(s.calls(), has)]
}

// want waits for the last of some alert events, and compares all that came.
func (s *service) want(lines ...string) {
	s.t.Helper()
	var got []string
	await(s.t, lines[len(lines)-1], func() bool {
		got = nil
		for _, c := range s.calls() {
			e := must(events.Decode(c.body))(s.t)
			got = append(got, e.Type.Verb()+" "+e.Subject)
		}
		return len(got) >= len(lines)
	})
	if !slices.Equal(got, lines) {
		s.t.Fatalf("heard %q\nwant  %q", got, lines)
	}
}

// everyService gives the rig one sink of each hosted kind, and the two examples of templates.
func (r *rig) everyService() map[string]*service {
	all, file := map[string]*service{}, "sinks:"
	const mentions = "mentions: {ada: U42}"
	signed := "secret: " + r.secret("whsec_"+base64.StdEncoding.EncodeToString([]byte(signingSecret)))
	bot := "token: " + r.secret(token) + ", channel: alerts, " + mentions
	robot := "secret: " + r.secret(signingSecret) + ", " + mentions
	for kind, keys := range map[string]string{
		"slack": mentions, "slack-bot": bot, "teams": mentions, "discord": mentions, "telegram": bot, "feishu": robot, "dingtalk": robot,
		"pagerduty": "token: " + r.secret(token), "signed": signed,
	} {
		all[kind] = serve(r.t, kind)
		file += fmt.Sprintf("\n- {name: %s, type: %s, url: %s, %s}", kind, cmp.Or(map[string]string{"signed": "webhook"}[kind], kind), r.secret(all[kind].url), keys)
	}
	all["mattermost"], all["google-chat"] = serve(r.t, "mattermost"), serve(r.t, "google-chat")
	r.env = append(r.env, "MATTERMOST_WEBHOOK_URL="+all["mattermost"].url, "GOOGLE_CHAT_WEBHOOK_URL="+all["google-chat"].url)
	r.rules(file + "\n---\n" + string(must(os.ReadFile("../../examples/rules/templates.yaml"))(r.t)))
	return all
}
