package sink

import (
	"context"
	"time"
)

const (
	discordLimit = 2000
	// suppressEmbeds keeps a link in a log line from growing a preview.
	suppressEmbeds = 4
)

type discord struct {
	config
	to endpoint
	// spentUntil is when Discord's bucket fills again, if its last answer said that it is empty.
	spentUntil time.Time
}

// newDiscord asks for wait=true: without it, a message that is not saved reports no error.
func newDiscord(cfg config, to endpoint) (Sink, error) {
	return &discord{config: cfg, to: to.with("wait", "true")}, nil
}

func (d *discord) Send(ctx context.Context, m *Message) error {
	if wait := time.Until(d.spentUntil); wait > 0 {
		return &Throttled{Wait: wait}
	}
	all := m.content()
	words := fit(all, discordLimit, func(c content) string {
		words := c.markdown()
		for _, id := range c.mentions(d.Mentions) {
			words += "\n<@" + id + ">"
		}
		return words
	})
	a, err := d.to.postJSON(ctx, object{
		"content": words, "flags": suppressEmbeds, "allowed_mentions": object{"parse": []string{}, "users": all.mentions(d.Mentions)},
	})
	if a.header.Get("X-RateLimit-Remaining") == "0" {
		d.spentUntil = time.Now().Add(retryAfter(a.header.Get("X-RateLimit-Reset-After")))
	}
	var result struct {
		RetryAfter float64 `json:"retry_after"`
	}
	_ = a.decode(&result) // The status has the verdict.
	return waitAtLeast(err, seconds(result.RetryAfter))
}
