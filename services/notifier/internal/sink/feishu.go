package sink

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// feishuMaxTextBytes leaves room for the rest of the body under Feishu's limit of 20 KB.
const feishuMaxTextBytes = 19_000

// The values of code in Feishu's answer that are not refusals.
const (
	feishuOK          = 0
	feishuRateLimited = 11232
	// feishuBadRequest is a refusal, unless its message says "too many request".
	feishuBadRequest = 9499
)

// feishu posts to a custom bot of Feishu or Lark.
type feishu struct {
	endpoint endpoint
	// secret, if set, signs each request.
	secret    string
	idByOwner map[string]string
}

func newFeishu(cfg config) (Sink, error) {
	return &feishu{endpoint: cfg.endpoint, secret: cfg.secret, idByOwner: cfg.settings.Mentions}, nil
}

// Send implements [Sink].
func (f *feishu) Send(ctx context.Context, msg *Message) error {
	resp, postErr := f.endpoint.postJSON(ctx, f.payload(msg.content()))

	var result struct {
		Code int
		Msg  string
	}
	decodeErr := resp.decodeJSON(&result)
	reason := fmt.Sprintf("Feishu answered %d %s", result.Code, f.endpoint.secrets.redact(result.Msg))
	saysTooMany := result.Code == feishuBadRequest && strings.Contains(strings.ToLower(result.Msg), "too many request")
	switch {
	case result.Code == feishuRateLimited || saysTooMany: // This is worth another try whatever the HTTP status was.
		return &Throttled{Reason: reason, Wait: time.Second}
	case postErr != nil:
		return postErr
	case result.Code != feishuOK:
		return &Refusal{Reason: reason}
	default:
		return decodeErr
	}
}

func (f *feishu) payload(c content) object {
	payload := object{
		"msg_type": "text",
		"content":  object{"text": fit(c, feishuMaxTextBytes, f.render)},
	}
	if f.secret != "" {
		// Feishu's scheme is unusual: the timestamp and the secret form the key, and the signed message is empty.
		timestamp := strconv.FormatInt(time.Now().Unix(), 10)
		payload["timestamp"] = timestamp
		payload["sign"] = sign([]byte(timestamp+"\n"+f.secret), "")
	}
	return payload
}

func (f *feishu) render(c content) string {
	rendered := c.plainText()
	for _, id := range c.mentions(f.idByOwner) {
		rendered += ` <at user_id="` + id + `"></at>`
	}
	return rendered
}
