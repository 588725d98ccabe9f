package sink

import (
	"context"
	"html"
	"strings"
)

const telegramLimit = 4096

type telegram struct {
	config
	to endpoint
}

func newTelegram(cfg config, to endpoint) (Sink, error) {
	to.url = *to.url.JoinPath("bot"+cfg.token, "sendMessage")
	return telegram{cfg, to}, nil
}

func (t telegram) Send(ctx context.Context, m *Message) error {
	a, err := t.to.postJSON(ctx, object{
		"chat_id": t.Channel, "text": fit(m.content(), telegramLimit, t.html), "parse_mode": "HTML", "link_preview_options": object{"is_disabled": true},
	})
	var result struct {
		OK          bool
		Description string
		Parameters  struct {
			RetryAfter float64 `json:"retry_after"`
		}
	}
	if unreadable := a.decode(&result); err == nil && unreadable != nil {
		return unreadable
	}
	if err == nil && !result.OK {
		return &Refusal{"Telegram answered " + t.to.quote(result.Description)}
	}
	return waitAtLeast(err, seconds(result.Parameters.RetryAfter))
}

func (t telegram) html(c content) string {
	escape := func(s string) string { return escapeEntities(inert(s)) }
	lines := []string{"<b>" + escape(c.title) + "</b>"}
	for _, fact := range c.facts {
		lines = append(lines, escape(fact))
	}
	if len(c.log) > 0 {
		lines = append(lines, "<pre>"+escape(strings.Join(c.log, "\n"))+"</pre>")
	}
	if c.link != "" {
		lines = append(lines, `<a href="`+html.EscapeString(c.link)+`">Open the task</a>`)
	}
	for _, id := range c.mentions(t.Mentions) {
		if strings.HasPrefix(id, "@") {
			lines = append(lines, escapeEntities(id))
		} else {
			lines = append(lines, `<a href="tg://user?id=`+html.EscapeString(id)+`">owner</a>`)
		}
	}
	return strings.Join(lines, "\n")
}
