package sink

import (
	"context"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// slackMaxSectionBytes is the most text that one section block takes.
	slackMaxSectionBytes = 3000
	// slackMaxPreviewBytes bounds the text that Slack shows in a notification.
	slackMaxPreviewBytes = 300
	// slackMaxMessageIDBytes bounds the id that is stored for a thread. Slack's have 17 bytes.
	slackMaxMessageIDBytes = 64
	// slackUserGroupPrefix starts the id of a user group, which is mentioned differently from a user.
	slackUserGroupPrefix = "S"
)

// slackTemporaryErrors are the errors in the body of a 200 that are worth another try.
var slackTemporaryErrors = []string{
	"ratelimited",
	"rate_limited",
	"internal_error",
	"fatal_error",
	"service_unavailable",
	"request_timeout",
}

// slackWebhook posts to a Slack incoming webhook.
type slackWebhook struct {
	endpoint  endpoint
	idByOwner map[string]string
}

func newSlackWebhook(cfg config) (Sink, error) {
	return &slackWebhook{endpoint: cfg.endpoint, idByOwner: cfg.settings.Mentions}, nil
}

// Send implements [Sink].
func (s *slackWebhook) Send(ctx context.Context, msg *Message) error {
	_, err := s.endpoint.postJSON(ctx, slackPayload(msg.content(), s.idByOwner))
	return err
}

// slackBot posts with a bot's token. Unlike a webhook, a bot learns the id of each message that it posts, so it can
// put an alert's later messages in the thread of the first.
type slackBot struct {
	endpoint  endpoint
	channel   string
	idByOwner map[string]string
}

func newSlackBot(cfg config) (Sink, error) {
	return &slackBot{
		endpoint:  cfg.endpoint.withBearerToken(cfg.token),
		channel:   cfg.settings.Channel,
		idByOwner: cfg.settings.Mentions,
	}, nil
}

// Send implements [Sink]. It sets msg.Thread when it posts an alert's first message.
func (s *slackBot) Send(ctx context.Context, msg *Message) error {
	payload := slackPayload(msg.content(), s.idByOwner)
	payload["channel"] = s.channel
	if msg.Thread != "" {
		payload["thread_ts"] = msg.Thread
		// A change of severity is shown in the channel too, since few people follow the thread.
		payload["reply_broadcast"] = msg.Event.Data.Alert.Change == events.ChangeSeverity
	}

	resp, err := s.endpoint.postJSON(ctx, payload)
	if err != nil {
		return err
	}
	messageID, err := s.readMessageID(resp)
	if err != nil {
		return err
	}
	if msg.Thread == "" && len(messageID) <= slackMaxMessageIDBytes {
		msg.Thread = messageID
	}
	return nil
}

// readMessageID returns the id of the posted message, or the error that Slack reports in the body of a 200.
func (s *slackBot) readMessageID(resp response) (string, error) {
	var result struct {
		OK    bool
		Error string
		TS    string
	}
	if err := resp.decodeJSON(&result); err != nil {
		return "", err
	}

	reason := "Slack answered " + s.endpoint.secrets.redact(result.Error)
	if slices.Contains(slackTemporaryErrors, result.Error) {
		return "", &Throttled{Reason: reason, Wait: resp.retryAfter()}
	}
	if !result.OK {
		return "", &Refusal{Reason: reason}
	}
	return result.TS, nil
}

// slackPayload puts all outside text in a plain_text section, where Slack reads no markup and no mentions. Our own
// link and mentions follow in a section that does.
func slackPayload(c content, idByOwner map[string]string) object {
	body := fit(c, slackMaxSectionBytes, func(c content) string { return escapeEntities(c.text()) })
	blocks := []object{slackSection("plain_text", body)}

	var footer []string
	if c.link != "" {
		footer = append(footer, "<"+escapeEntities(c.link)+"|"+linkText+">")
	}
	for _, id := range c.mentions(idByOwner) {
		footer = append(footer, slackMention(id))
	}
	if len(footer) > 0 {
		blocks = append(blocks, slackSection("mrkdwn", strings.Join(footer, " ")))
	}

	return object{
		"text":         escapeEntities(text.Cut(c.title, slackMaxPreviewBytes)),
		"mrkdwn":       false,
		"blocks":       blocks,
		"unfurl_links": false,
	}
}

func slackSection(textType, body string) object {
	return object{"type": "section", "text": object{"type": textType, "text": body}}
}

func slackMention(id string) string {
	if strings.HasPrefix(id, slackUserGroupPrefix) {
		return "<!subteam^" + id + ">"
	}
	return "<@" + id + ">"
}
