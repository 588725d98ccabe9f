package sink

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"
)

// outcome is what the delivery package does with the result of a send.
type outcome string

const (
	sent    outcome = "sent"
	retried outcome = "retried"
	refused outcome = "refused"

	partlySent outcome = "partly sent"
)

// outcomeOf classifies the result of a send, and returns the wait that it asks for.
func outcomeOf(err error) (outcome, time.Duration) {
	if err == nil {
		return sent, 0
	}
	if errors.As(err, new(*Refusal)) {
		return refused, 0
	}
	if errors.As(err, new(*Partial)) {
		return partlySent, 0
	}
	if throttled, ok := errors.AsType[*Throttled](err); ok {
		return retried, throttled.Wait
	}
	return retried, 0
}

func TestAnAnswerDecidesBetweenRetryAndRefusal(t *testing.T) {
	waitFor := func(seconds string) http.Header { return http.Header{"Retry-After": {seconds}} }
	cutShort := http.Header{"Content-Length": {"1000"}}

	type testCase struct {
		name     string
		status   int // 200 if unset.
		header   http.Header
		body     string
		want     outcome
		wantWait time.Duration
	}
	casesBySinkType := map[string][]testCase{
		"slack": {
			{name: "success", body: "ok", want: sent},
			{name: "server error", status: 503, want: retried},
			{name: "time-out", status: 408, want: retried},
			{name: "rate limit", status: 429, header: waitFor("7"), want: retried, wantWait: 7 * time.Second},
			{name: "wait is capped", status: 429, header: waitFor("9999"), want: retried, wantWait: 10 * time.Minute},
			{name: "negative wait", status: 429, header: waitFor("-5"), want: retried},
			{name: "gone", status: 410, body: "no such hook: " + testPath, want: refused},
			{name: "redirect", status: 302, header: http.Header{"Location": {"/elsewhere"}}, want: refused},
			{name: "login page", body: " <html>Sign in</html>", want: refused},
			{name: "body cut short", header: cutShort, want: retried},
		},
		"slack-bot": {
			{
				name:     "rate limit in a 200",
				header:   waitFor("3"),
				body:     `{"error":"ratelimited"}`,
				want:     retried,
				wantWait: 3 * time.Second,
			},
			{name: "unknown channel", body: `{"error":"channel_not_found"}`, want: refused},
			{name: "not JSON", body: "ok", want: refused},
			{name: "server error", status: 500, want: retried},
		},
		"teams": {
			{name: "accepted", status: 202, want: sent},
			{name: "bad request", status: 400, want: refused},
		},
		"discord": {
			{name: "no content", status: 204, want: sent},
			{name: "rate limit", status: 429, body: `{"retry_after":2}`, want: retried, wantWait: 2 * time.Second},
			{name: "unknown webhook", status: 404, body: `{"code":10015}`, want: refused},
		},
		"telegram": {
			{
				name:     "rate limit",
				status:   429,
				body:     `{"parameters":{"retry_after":4}}`,
				want:     retried,
				wantWait: 4 * time.Second,
			},
			{name: "error in a 200", body: `{"description":"no chat for ` + testToken + `"}`, want: refused},
			{name: "not JSON", body: "ok", want: refused},
			{name: "server error that is not JSON", status: 502, body: "bad gateway", want: retried},
		},
		"feishu": {
			{name: "rate limit in a 200", body: `{"code":11232}`, want: retried, wantWait: time.Second},
			{name: "rate limit in a 400", status: 400, body: `{"code":11232}`, want: retried, wantWait: time.Second},
			{
				name:     "rate limit with the code of a bad request",
				status:   400,
				body:     `{"code":9499,"msg":"too many request"}`,
				want:     retried,
				wantWait: time.Second,
			},
			{name: "bad request", status: 400, body: `{"code":9499,"msg":"Bad Request"}`, want: refused},
			{name: "error in a 200", body: `{"code":19024}`, want: refused},
			{name: "error in a 500", status: 500, body: `{"code":19024}`, want: retried},
			{name: "not JSON", body: "ok", want: refused},
		},
		"dingtalk": {
			{name: "busy", body: `{"errcode":-1}`, want: retried},
			{name: "blocked", body: `{"errcode":410100}`, want: retried, wantWait: time.Minute},
			{name: "too fast", body: `{"errcode":130101}`, want: retried, wantWait: time.Minute},
			{name: "too many in a minute", body: `{"errcode":660026}`, want: retried, wantWait: time.Minute},
			{name: "bad signature", body: `{"errcode":310000}`, want: refused},
			{name: "not JSON", body: "ok", want: refused},
		},
		"pagerduty": {
			{name: "rate limit", status: 429, want: retried},
			{name: "invalid event", status: 400, want: refused},
		},
		"alertmanager": {
			{name: "server error", status: 500, want: retried},
			{name: "bad token", status: 401, body: testToken + " is wrong", want: refused},
		},
		"webhook": {
			{name: "web page", body: "<html>Thanks</html>", want: sent},
			{name: "body cut short", header: cutShort, want: sent},
			{name: "server error", status: 503, want: retried},
			{name: "gone", status: 410, want: refused},
		},
	}
	for sinkType, cases := range casesBySinkType {
		for _, tc := range cases {
			t.Run(sinkType+"/"+tc.name, func(t *testing.T) {
				target, service := startSink(t, sinkType)
				service.replyWith(reply{status: max(tc.status, http.StatusOK), header: tc.header, body: tc.body})

				err := target.Send(t.Context(), openedMessage())
				if got, wait := outcomeOf(err); got != tc.want || wait != tc.wantWait {
					t.Errorf("%s with a wait of %s (%v), want %s with %s", got, wait, err, tc.want, tc.wantWait)
				}
				if err != nil && strings.Contains(err.Error(), "s3cret") {
					t.Errorf("a secret is in the error: %v", err)
				}
				if calls := len(service.received()); calls != 1 {
					t.Errorf("the service was called %d times, want once", calls)
				}
			})
		}
	}
}

func TestADroppedConnectionIsRetriedAndItsErrorHidesTheURL(t *testing.T) {
	for _, sinkType := range []string{"slack", "discord", "telegram", "feishu", "dingtalk", "webhook"} {
		target, service := startSink(t, sinkType)
		service.dropConnections()

		err := target.Send(t.Context(), openedMessage())
		if got, _ := outcomeOf(err); got != retried || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: the message is %s: %v", sinkType, got, err)
		}
	}
}

func TestATokenWithALineBreakIsRefusedWithoutACall(t *testing.T) {
	service := newFakeService(t)
	settings := settingsFor("slack-bot", service)
	settings.Token.Plain = "first\nsecond"

	err := mustBuild(t, settings).Send(t.Context(), openedMessage())
	if got, _ := outcomeOf(err); got != refused || len(service.received()) != 0 {
		t.Errorf("the message is %s after %d calls: %v", got, len(service.received()), err)
	}
}

func TestDiscordIsNotCalledWhileItsRateLimitIsUsedUp(t *testing.T) {
	target, service := startSink(t, "discord")
	service.replyWith(reply{
		status: http.StatusOK,
		header: http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset-After": {"300"}},
	})
	mustSend(t, target, openedMessage())

	err := target.Send(t.Context(), resolvedMessage())
	throttled, ok := errors.AsType[*Throttled](err)
	if !ok || !throttled.HeldBack || throttled.Wait < 4*time.Minute {
		t.Errorf("got %#v, want to be held back for about five minutes", err)
	}
	if calls := len(service.received()); calls != 1 {
		t.Errorf("Discord was called %d times, want once", calls)
	}
}
