package sink

import (
	"context"
	"fmt"
	"strconv"
	"time"
)

// dingTalkMaxTextBytes leaves room for the rest of the body under DingTalk's limit of 20,000 bytes.
const dingTalkMaxTextBytes = 18_000

// The values of errcode in DingTalk's answer that are not refusals.
const (
	dingTalkOK   = 0
	dingTalkBusy = -1
	// These three mean that the robot is blocked for a while for sending too fast. We keep within its rate limit, so
	// something else must be using it too.
	dingTalkRateLimited      = 410100
	dingTalkTooFast          = 130101
	dingTalkTooManyPerMinute = 660026
)

// dingTalk posts to a custom robot in a DingTalk group.
type dingTalk struct {
	endpoint endpoint
	// secret, if set, signs each request.
	secret    string
	idByOwner map[string]string
}

func newDingTalk(cfg config) (Sink, error) {
	return &dingTalk{endpoint: cfg.endpoint, secret: cfg.secret, idByOwner: cfg.settings.Mentions}, nil
}

// Send implements [Sink].
func (d *dingTalk) Send(ctx context.Context, msg *Message) error {
	c := msg.content()
	payload := object{
		"msgtype": "text",
		"text":    object{"content": fit(c, dingTalkMaxTextBytes, content.plainText)},
		"at":      object{"atUserIds": c.mentions(d.idByOwner), "isAtAll": false},
	}
	resp, err := d.signedEndpoint().postJSON(ctx, payload)
	if err != nil {
		return err
	}
	return d.errorInBody(resp)
}

// signedEndpoint adds the present time and its signature to the URL, if there is a secret.
func (d *dingTalk) signedEndpoint() endpoint {
	if d.secret == "" {
		return d.endpoint
	}
	timestamp := strconv.FormatInt(time.Now().UnixMilli(), 10)
	signature := sign([]byte(d.secret), timestamp+"\n"+d.secret)
	return d.endpoint.withQuery("timestamp", timestamp).withQuery("sign", signature)
}

// errorInBody returns the error that DingTalk reports in a response with a status of 200.
func (d *dingTalk) errorInBody(resp response) error {
	var result struct {
		ErrCode int
		ErrMsg  string
	}
	decodeErr := resp.decodeJSON(&result)
	if result.ErrCode == dingTalkOK {
		return decodeErr
	}

	reason := fmt.Sprintf("DingTalk answered %d %s", result.ErrCode, d.endpoint.secrets.redact(result.ErrMsg))
	switch result.ErrCode {
	case dingTalkRateLimited, dingTalkTooFast, dingTalkTooManyPerMinute:
		return &Throttled{Reason: reason, Wait: time.Minute}
	case dingTalkBusy:
		return &Throttled{Reason: reason}
	default:
		return &Refusal{Reason: reason}
	}
}
