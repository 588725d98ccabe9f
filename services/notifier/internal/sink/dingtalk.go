package sink

import (
	"context"
	"fmt"
	"strconv"
	"time"
)

// dingTalkLimit leaves room under 20,000 bytes for the rest of the body.
const dingTalkLimit = 18_000

// dingTalk posts to a custom robot.
type dingTalk struct {
	config
	to endpoint
}

func newDingTalk(cfg config, to endpoint) (Sink, error) { return dingTalk{cfg, to}, nil }

func (d dingTalk) Send(ctx context.Context, m *Message) error {
	to, all := d.to, m.content()
	if now := strconv.FormatInt(time.Now().UnixMilli(), 10); d.secret != "" {
		to = to.with("timestamp", now).with("sign", sign([]byte(d.secret), now+"\n"+d.secret))
	}
	a, err := to.postJSON(ctx, object{
		"msgtype": "text", "at": object{"atUserIds": all.mentions(d.Mentions), "isAtAll": false},
		"text": object{"content": fit(all, dingTalkLimit, func(c content) string { return inert(c.text()) + "\n" + c.link })},
	})
	var result struct {
		ErrCode int
		ErrMsg  string
	}
	if err == nil {
		err = a.decode(&result)
	}
	switch reason := fmt.Sprintf("DingTalk answered %d %s", result.ErrCode, to.quote(result.ErrMsg)); result.ErrCode {
	case 0:
		return err
	case 410100, 130101: // Something else uses the robot too, and it is now blocked for a while.
		return &Throttled{reason, time.Minute}
	case -1:
		return &Throttled{Reason: reason}
	default:
		return &Refusal{reason}
	}
}
