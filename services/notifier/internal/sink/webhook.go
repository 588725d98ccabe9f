package sink

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/taskwire/taskwire/internal/usage"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	sendTimeout = 15 * time.Second
	longestWait = 10 * time.Minute
)

// Webhook posts alert events as they are. Its URL is a secret and is never shown.
type Webhook struct {
	url    string
	client *http.Client
}

// NewWebhook checks the URL.
func NewWebhook(address string) (*Webhook, error) {
	if u, err := url.Parse(address); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, usage.Errorf("--webhook-url is not an HTTP address: write it like https://hooks.example.com/taskwire")
	}
	return &Webhook{url: address, client: &http.Client{
		Timeout: sendTimeout,
		// Following one would turn the POST into a GET, which then seems to succeed.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Send implements Sink. A repeat carries the same Webhook-Id.
func (w *Webhook) Send(ctx context.Context, e *events.Event, body []byte) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return &Refusal{"the request cannot be made"}
	}
	req.Header.Set("Content-Type", "application/cloudevents+json")
	req.Header.Set("User-Agent", "taskwire")
	req.Header.Set("Webhook-Id", url.QueryEscape(e.ID))
	resp, err := w.client.Do(req)
	if failure := new(url.Error); errors.As(err, &failure) {
		return failure.Err // Without the URL.
	}
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, io.LimitReader(resp.Body, 64<<10))

	answer := fmt.Sprintf("the server answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	switch status := resp.StatusCode; {
	case status/100 == 2:
		return nil
	case status/100 == 5, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return &Throttled{answer, retryAfter(resp.Header.Get("Retry-After"))}
	}
	return &Refusal{answer}
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseFloat(header, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, longestWait.Seconds()) * float64(time.Second))
	}
	if at, err := http.ParseTime(header); err == nil {
		return min(time.Until(at), longestWait)
	}
	return 0
}
