package sink

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/util/text"
)

const (
	sendTimeout = 15 * time.Second
	longestWait = 10 * time.Minute
)

var client = &http.Client{
	Timeout: sendTimeout,
	// Following one would turn the POST into a GET, which then seems to succeed.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// endpoint is an address to call. The address is a secret, and is never shown.
type endpoint struct {
	url     url.URL
	secrets []string
}

func newEndpoint(address string, secrets ...string) (endpoint, error) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return endpoint{secrets: secrets}, errors.New("is not an HTTP address: write it like https://hooks.example.com/taskwire")
	}
	password, _ := u.User.Password()
	parts := strings.FieldsFunc(u.Path+"?"+u.RawQuery, func(r rune) bool { return strings.ContainsRune("/?&=", r) })
	return endpoint{*u, slices.Concat(secrets, []string{password}, slices.DeleteFunc(parts, func(part string) bool { return len(part) < 6 }))}, nil
}

// with returns the endpoint with one more parameter.
func (e endpoint) with(key, value string) endpoint {
	query := e.url.Query()
	query.Set(key, value)
	e.url.RawQuery = query.Encode()
	return e
}

// quote makes a server's words fit for a log. Servers echo what they were sent.
func (e endpoint) quote(words string) string {
	for _, secret := range e.secrets {
		if secret != "" {
			words = strings.ReplaceAll(words, secret, "***")
		}
	}
	return text.Line(words, 200)
}

type answer struct {
	header http.Header
	body   []byte
}

// decode reads an answer whose body has the real verdict.
func (a answer) decode(into any) error {
	if json.Unmarshal(a.body, into) != nil {
		return &Refusal{"the answer is not this service's: check the sink's url"}
	}
	return nil
}

func (e endpoint) postJSON(ctx context.Context, payload any, headers ...string) (answer, error) {
	a, err := e.call(ctx, http.MethodPost, encode(payload), append(headers, "Content-Type", "application/json; charset=utf-8")...)
	if err == nil && bytes.HasPrefix(bytes.TrimSpace(a.body), []byte("<")) { // A login page, say.
		err = &Refusal{"the answer is a web page, not this service's: check the sink's url"}
	}
	return a, err
}

// call returns the answer even with an error, which says whether to try again.
// Headers are names and values in turn.
func (e endpoint) call(ctx context.Context, method string, body []byte, headers ...string) (answer, error) {
	req, err := http.NewRequestWithContext(ctx, method, e.url.String(), bytes.NewReader(body))
	if err != nil {
		return answer{}, &Refusal{"the request cannot be made"}
	}
	req.Header.Set("User-Agent", "taskwire")
	for pair := range slices.Chunk(headers, 2) {
		if strings.ContainsAny(pair[1], "\r\n") {
			return answer{}, &Refusal{"the token has a line break in it"}
		}
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := client.Do(req)
	if err != nil {
		return answer{}, errors.Unwrap(err) // Without the URL.
	}
	defer resp.Body.Close()
	a := answer{header: resp.Header}
	a.body, err = io.ReadAll(io.LimitReader(resp.Body, 256<<10))

	reason := strings.TrimSuffix(fmt.Sprintf("the server answered %d %s: %s", resp.StatusCode, http.StatusText(resp.StatusCode), e.quote(string(a.body))), ": ")
	switch status := resp.StatusCode; {
	case status/100 == 2:
		return a, err
	case status/100 == 5, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return a, &Throttled{reason, retryAfter(resp.Header.Get("Retry-After"))}
	}
	return a, &Refusal{reason}
}

func bearer(token string) []string {
	if token == "" {
		return nil
	}
	return []string{"Authorization", "Bearer " + token}
}

func retryAfter(header string) time.Duration {
	if n, err := strconv.ParseFloat(header, 64); err == nil {
		return seconds(n)
	}
	if at, err := http.ParseTime(header); err == nil {
		return min(time.Until(at), longestWait)
	}
	return 0
}

func seconds(n float64) time.Duration {
	if n > 0 {
		return time.Duration(min(n, longestWait.Seconds()) * float64(time.Second))
	}
	return 0
}

// waitAtLeast lengthens the wait of a throttled call, for services that give it in the body.
func waitAtLeast(err error, wait time.Duration) error {
	if throttled := new(Throttled); errors.As(err, &throttled) {
		throttled.Wait = max(throttled.Wait, wait)
	}
	return err
}

// object is a JSON object.
type object = map[string]any

func encode(value any) []byte {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false) // It can make text six times its size.
	_ = enc.Encode(value)    // Only plain data is given.
	return bytes.TrimSpace(buf.Bytes())
}

// NewPing returns a function that calls an address, as a dead man's switch wants.
func NewPing(address string) (func(context.Context) error, error) {
	to, err := newEndpoint(address)
	return func(ctx context.Context) error {
		_, err := to.call(ctx, http.MethodGet, nil)
		return err
	}, err
}
