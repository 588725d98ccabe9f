package sink

import (
	"context"
	"time"
)

const (
	discordMaxTextBytes = 2000
	// discordSuppressEmbeds is the message flag that keeps Discord from showing a preview of a link in a log line.
	discordSuppressEmbeds = 4
)

// discord posts to a Discord channel's webhook.
type discord struct {
	endpoint  endpoint
	idByOwner map[string]string
	// blockedUntil is when the rate limit resets, if Discord has said that no calls remain.
	blockedUntil time.Time
}

func newDiscord(cfg config) (Sink, error) {
	// Without wait=true, Discord answers before it has saved the message, and reports no error if that fails.
	return &discord{endpoint: cfg.endpoint.withQuery("wait", "true"), idByOwner: cfg.settings.Mentions}, nil
}

// Send implements [Sink].
func (d *discord) Send(ctx context.Context, msg *Message) error {
	if wait := time.Until(d.blockedUntil); wait > 0 {
		return &Throttled{Reason: "Discord's rate limit is used up", Wait: wait, HeldBack: true}
	}

	c := msg.content()
	payload := object{
		"content": fit(c, discordMaxTextBytes, d.render),
		"flags":   discordSuppressEmbeds,
		// With nothing to parse, Discord notifies only the users listed here, whatever the text says.
		"allowed_mentions": object{"parse": []string{}, "users": c.mentions(d.idByOwner)},
	}
	resp, err := d.endpoint.postJSON(ctx, payload)
	if resp.header.Get("X-RateLimit-Remaining") == "0" {
		d.blockedUntil = time.Now().Add(parseRetryAfter(resp.header.Get("X-RateLimit-Reset-After")))
	}

	var result struct {
		RetryAfter float64 `json:"retry_after"`
	}
	_ = resp.decodeJSON(&result) // The status decides the outcome. The body can only lengthen the wait.
	return waitAtLeast(err, retryWait(result.RetryAfter))
}

func (d *discord) render(c content) string {
	rendered := c.markdown()
	for _, id := range c.mentions(d.idByOwner) {
		rendered += "\n<@" + id + ">"
	}
	return rendered
}
