package sink

import (
	"context"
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

// The form of a signing secret in the Standard Webhooks specification: the prefix, and then the key in base64.
const (
	signingSecretPrefix = "whsec_"
	minSigningKeyBytes  = 24
	maxSigningKeyBytes  = 64
)

var errBadSigningSecret = errors.New("its secret is not whsec_ and 24 to 64 bytes in base64: " +
	`make one with echo "whsec_$(openssl rand -base64 32)"`)

// webhook posts each alert event as a CloudEvent, or posts what a template makes of it. Its headers and signatures
// follow the Standard Webhooks specification.
type webhook struct {
	endpoint endpoint
	// signingKeys each sign every request. There are several while one key is replacing another.
	signingKeys [][]byte
	// template is nil if events are posted as they are.
	template *bodyTemplate
}

// NewPlainWebhook returns the sink for --webhook-url, which posts every alert event as it is.
func NewPlainWebhook(address string) (*Target, error) {
	endpoint, err := newEndpoint(address)
	if err != nil {
		return nil, usage.Errorf("--webhook-url %w", err)
	}
	return builtInTarget(rules.WebhookSink, &webhook{endpoint: endpoint}), nil
}

func newWebhook(cfg config) (Sink, error) {
	keys, err := parseSigningKeys(cfg.secret)
	if err != nil {
		return nil, err
	}
	w := &webhook{endpoint: cfg.endpoint.withBearerToken(cfg.token), signingKeys: keys}

	if cfg.settings.Template != "" {
		w.template, err = newBodyTemplate(cfg.settings.Template, cfg.settings.Mentions)
		if err != nil {
			return nil, err
		}
	}
	return w, nil
}

// parseSigningKeys decodes a list of signing secrets that are separated by white space.
func parseSigningKeys(list string) ([][]byte, error) {
	var keys [][]byte
	for secret := range strings.FieldsSeq(list) {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, signingSecretPrefix))
		if err != nil || len(key) < minSigningKeyBytes || len(key) > maxSigningKeyBytes {
			return nil, errBadSigningSecret
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// Send implements [Sink].
func (w *webhook) Send(ctx context.Context, msg *Message) error {
	body, err := w.body(msg)
	if err != nil {
		return &Refusal{Reason: err.Error()}
	}

	resp, err := w.endpoint.call(ctx, http.MethodPost, w.header(msg.ID, body), body)
	if resp.hasSuccessStatus() {
		// Only the status matters, so it is no failure if the response's body could not be read.
		return nil
	}
	return err
}

func (w *webhook) body(msg *Message) ([]byte, error) {
	switch {
	case w.template != nil:
		return w.template.render(msg)
	case msg.Body != nil:
		return msg.Body, nil
	default:
		return encodeJSON(msg.Event), nil
	}
}

func (w *webhook) header(messageID string, body []byte) http.Header {
	contentType := "application/cloudevents+json"
	if w.template != nil {
		contentType = "application/json"
	}
	id := url.QueryEscape(messageID)
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)

	header := http.Header{}
	header.Set("Content-Type", contentType)
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", timestamp)

	var signatures []string
	for _, key := range w.signingKeys {
		signatures = append(signatures, "v1,"+sign(key, id+"."+timestamp+"."+string(body)))
	}
	if len(signatures) > 0 {
		header.Set("Webhook-Signature", strings.Join(signatures, " "))
	}
	return header
}
