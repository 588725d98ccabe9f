package sink

import (
	"context"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/internal/util/text"
)

// slackSection is the most that one block takes.
const slackSection = 3000

var (
	escapeEntities = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	// slackLater are the errors inside a 200 that pass.
	slackLater = []string{"ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"}
)

// slack posts to an incoming webhook, or with a token as a bot, which can put
// an alert's later messages in its thread.
type slack struct {
	config
	to endpoint
}

func newSlack(cfg config, to endpoint) (Sink, error) { return slack{cfg, to}, nil }

func (s slack) Send(ctx context.Context, m *Message) error {
	payload := s.payload(m.content())
	if s.token == "" {
		_, err := s.to.postJSON(ctx, payload)
		return err
	}
	if payload["channel"] = s.Channel; m.Thread != "" {
		payload["thread_ts"] = m.Thread
		payload["reply_broadcast"] = m.Event.Data.Alert.Change == "severity"
	}
	a, err := s.to.postJSON(ctx, payload, bearer(s.token)...)
	var result struct {
		OK        bool
		Error, TS string
	}
	if err == nil {
		err = a.decode(&result)
	}
	switch reason := "Slack answered " + s.to.quote(result.Error); {
	case err != nil:
		return err
	case slices.Contains(slackLater, result.Error):
		return &Throttled{reason, retryAfter(a.header.Get("Retry-After"))}
	case !result.OK:
		return &Refusal{reason}
	case m.Thread == "":
		m.Thread = result.TS
	}
	return nil
}

// payload puts all outside text in plain_text, where Slack reads no markup.
func (s slack) payload(c content) object {
	section := func(kind, words string) object {
		return object{"type": "section", "text": object{"type": kind, "text": words}}
	}
	words := fit(c, slackSection, func(c content) string { return escapeEntities(c.text()) })
	blocks := []object{section("plain_text", words)}
	var ours []string
	if c.link != "" {
		ours = append(ours, "<"+escapeEntities(c.link)+"|Open the task>")
	}
	for _, id := range c.mentions(s.Mentions) {
		if strings.HasPrefix(id, "S") { // A user group's.
			ours = append(ours, "<!subteam^"+id+">")
		} else {
			ours = append(ours, "<@"+id+">")
		}
	}
	if ours != nil {
		blocks = append(blocks, section("mrkdwn", strings.Join(ours, " ")))
	}
	return object{"text": escapeEntities(text.Cut(c.title, 300)), "mrkdwn": false, "blocks": blocks, "unfurl_links": false}
}
