package sink

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// webhook posts alert events, or what a template makes of them, signed as
// Standard Webhooks says.
type webhook struct {
	to       endpoint
	token    string
	keys     [][]byte
	template *bodyTemplate
}

// NewPlainWebhook returns the sink that posts every alert event as it is.
func NewPlainWebhook(address string) (*Target, error) {
	to, err := newEndpoint(address)
	if err != nil {
		return nil, usage.Errorf("--webhook-url %w", err)
	}
	return &Target{Sink: &webhook{to: to}, Settings: &rules.Sink{Name: rules.WebhookSink, Type: "webhook"}, Unrouted: true}, nil
}

func newWebhook(cfg config, to endpoint) (_ Sink, err error) {
	w := &webhook{to: to, token: cfg.token}
	for secret := range strings.FieldsSeq(cfg.secret) { // Several, while one replaces another.
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
		if err != nil || len(key) < 24 || len(key) > 64 {
			return nil, errors.New(`its secret is not whsec_ and 24 to 64 bytes in base64: make one with echo "whsec_$(openssl rand -base64 32)"`)
		}
		w.keys = append(w.keys, key)
	}
	if cfg.Template != "" {
		w.template, err = newBodyTemplate(cfg.Template, cfg.Mentions)
	}
	return w, err
}

func (w *webhook) Send(ctx context.Context, m *Message) (err error) {
	body, contentType := m.Body, "application/cloudevents+json"
	if w.template != nil {
		if body, err = w.template.render(m); err != nil {
			return &Refusal{err.Error()}
		}
		contentType = "application/json"
	} else if body == nil {
		body = encode(m.Event)
	}
	id, now := url.QueryEscape(m.ID), strconv.FormatInt(time.Now().Unix(), 10)
	headers := append(bearer(w.token), "Content-Type", contentType, "Webhook-Id", id, "Webhook-Timestamp", now)
	var signatures []string
	for _, key := range w.keys {
		signatures = append(signatures, "v1,"+sign(key, id+"."+now+"."+string(body)))
	}
	if signatures != nil {
		headers = append(headers, "Webhook-Signature", strings.Join(signatures, " "))
	}
	a, err := w.to.call(ctx, http.MethodPost, body, headers...)
	if err != nil && a.header != nil && !errors.As(err, new(*Refusal)) && !errors.As(err, new(*Throttled)) {
		return nil // The status was a success, and the rest of the answer does not matter.
	}
	return err
}

// sign is the base64 of an HMAC-SHA256.
func sign(key []byte, message string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(message))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
