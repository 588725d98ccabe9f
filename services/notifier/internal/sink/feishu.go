package sink

import (
	"context"
	"fmt"
	"strconv"
	"time"
)

const (
	// feishuLimit leaves room under 20 KB for the rest of the body.
	feishuLimit     = 19_000
	feishuThrottled = 11232
)

// feishu posts to a custom bot of Feishu or Lark.
type feishu struct {
	config
	to endpoint
}

func newFeishu(cfg config, to endpoint) (Sink, error) { return feishu{cfg, to}, nil }

func (f feishu) Send(ctx context.Context, m *Message) error {
	payload := object{"msg_type": "text", "content": object{"text": fit(m.content(), feishuLimit, func(c content) string {
		words := inert(c.text()) + "\n" + c.link
		for _, id := range c.mentions(f.Mentions) {
			words += ` <at user_id="` + id + `"></at>`
		}
		return words
	})}}
	if now := strconv.FormatInt(time.Now().Unix(), 10); f.secret != "" {
		payload["timestamp"], payload["sign"] = now, sign([]byte(now+"\n"+f.secret), "") // The key is what is signed.
	}
	a, err := f.to.postJSON(ctx, payload)
	var result struct {
		Code int
		Msg  string
	}
	unreadable := a.decode(&result)
	switch reason := fmt.Sprintf("Feishu answered %d %s", result.Code, f.to.quote(result.Msg)); {
	case result.Code == feishuThrottled:
		return &Throttled{reason, time.Second}
	case err != nil:
		return err
	case result.Code != 0:
		return &Refusal{reason}
	}
	return unreadable
}
