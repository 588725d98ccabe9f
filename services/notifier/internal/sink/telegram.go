package sink

import (
	"context"
	"html"
	"strings"
)

const telegramMaxTextBytes = 4096

// telegram posts to a chat through Telegram's Bot API.
type telegram struct {
	endpoint  endpoint
	chatID    string
	idByOwner map[string]string
}

func newTelegram(cfg config) (Sink, error) {
	return &telegram{
		endpoint:  cfg.endpoint.withPath("bot"+cfg.token, "sendMessage"),
		chatID:    cfg.settings.Channel,
		idByOwner: cfg.settings.Mentions,
	}, nil
}

// Send implements [Sink].
func (t *telegram) Send(ctx context.Context, msg *Message) error {
	payload := object{
		"chat_id":              t.chatID,
		"text":                 fit(msg.content(), telegramMaxTextBytes, t.render),
		"parse_mode":           "HTML",
		"link_preview_options": object{"is_disabled": true},
	}
	resp, postErr := t.endpoint.postJSON(ctx, payload)

	var result struct {
		OK          bool
		Description string
		Parameters  struct {
			RetryAfter float64 `json:"retry_after"`
		}
	}
	decodeErr := resp.decodeJSON(&result)
	switch {
	case postErr != nil:
		return waitAtLeast(postErr, retryWait(result.Parameters.RetryAfter))
	case decodeErr != nil:
		return decodeErr
	case !result.OK:
		return &Refusal{Reason: "Telegram answered " + t.endpoint.secrets.redact(result.Description)}
	default:
		return nil
	}
}

// render writes the content in the subset of HTML that Telegram reads.
func (t *telegram) render(c content) string {
	lines := []string{"<b>" + escapeTelegram(c.title) + "</b>"}
	for _, fact := range c.facts {
		lines = append(lines, escapeTelegram(fact))
	}
	if len(c.log) > 0 {
		lines = append(lines, "<pre>"+escapeTelegram(strings.Join(c.log, "\n"))+"</pre>")
	}
	if c.link != "" {
		lines = append(lines, telegramLink(c.link, linkText))
	}
	for _, id := range c.mentions(t.idByOwner) {
		lines = append(lines, telegramMention(id))
	}
	return strings.Join(lines, "\n")
}

func escapeTelegram(s string) string {
	return escapeEntities(defuseMentions(s))
}

func telegramLink(url, label string) string {
	return `<a href="` + html.EscapeString(url) + `">` + label + "</a>"
}

// telegramMention mentions a user by a name like "@ada", or by a numeric id, which needs a link.
func telegramMention(id string) string {
	if strings.HasPrefix(id, "@") {
		return escapeEntities(id)
	}
	return telegramLink("tg://user?id="+id, "owner")
}
