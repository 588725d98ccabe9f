package sink

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/journal/eventjson"
)

const (
	// sendTimeout bounds one call to a service.
	sendTimeout = 15 * time.Second
	// maxResponseBytes bounds a response's header, its body, and all that a mail server says in one session.
	maxResponseBytes = 256 << 10
)

var httpClient = &http.Client{
	Timeout:   sendTimeout,
	Transport: newTransport(),
	// Following a redirect would turn the POST into a GET, which would seem to succeed though nothing was posted.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func newTransport() *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxResponseHeaderBytes = maxResponseBytes
	return transport
}

// errLongResponse is a refusal, because the same call would get the same answer.
var errLongResponse = &Refusal{Reason: "the answer is longer than 256 KiB, as no service's is: check the address"}

var errNotHTTP = errors.New("is not an HTTP address: write it like https://hooks.example.com/taskwire")

// endpoint is an HTTP address to call. The address is often a secret itself, so no error ever contains it.
type endpoint struct {
	url url.URL
	// bearerToken, if set, is sent in the Authorization header.
	bearerToken string
	secrets     secrets
}

// newEndpoint parses an address. The errors of its calls will mask the given secrets, and those in the address. Its
// own error is the end of a sentence, which the caller starts with the name of the setting.
func newEndpoint(address string, otherSecrets ...string) (endpoint, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return endpoint{}, errNotHTTP
	}
	isHTTP := parsed.Scheme == "http" || parsed.Scheme == "https"
	if !isHTTP || parsed.Hostname() == "" {
		return endpoint{}, errNotHTTP
	}
	return endpoint{url: *parsed, secrets: slices.Concat(otherSecrets, secretsInURL(parsed))}, nil
}

// withPath returns a copy of the endpoint with elements added to its path.
func (e endpoint) withPath(elements ...string) endpoint {
	e.url = *e.url.JoinPath(elements...)
	return e
}

// withQuery returns a copy of the endpoint with a query parameter set.
func (e endpoint) withQuery(key, value string) endpoint {
	query := e.url.Query()
	query.Set(key, value)
	e.url.RawQuery = query.Encode()
	return e
}

// withBearerToken returns a copy of the endpoint that sends a token. An empty token is not sent.
func (e endpoint) withBearerToken(token string) endpoint {
	e.bearerToken = token
	return e
}

// response is what a server answered. It is zero if there was no answer.
type response struct {
	status int
	header http.Header
	// body is cut one byte after maxResponseBytes.
	body []byte
}

func (r response) hasSuccessStatus() bool {
	return r.status >= 200 && r.status <= 299
}

// hasRetryStatus reports whether the status says that the same request may succeed later.
func (r response) hasRetryStatus() bool {
	isServerError := r.status >= 500 && r.status <= 599
	return isServerError || r.status == http.StatusTooManyRequests || r.status == http.StatusRequestTimeout
}

// retryAfter is the wait that the Retry-After header asks for.
func (r response) retryAfter() time.Duration {
	return parseRetryAfter(r.header.Get("Retry-After"))
}

// decodeJSON reads the body, for the services that report errors there and not in the status.
func (r response) decodeJSON(into any) error {
	if len(r.body) > maxResponseBytes {
		return errLongResponse
	}
	if err := json.Unmarshal(r.body, into); err != nil {
		return &Refusal{Reason: "the answer is not this service's: check the sink's url"}
	}
	return nil
}

// postJSON posts a payload to a service's API. It returns what [endpoint.call] does, except that a web page is a
// refusal: no API answers with one, but a login page in front of it does, and with a status of 200.
func (e endpoint) postJSON(ctx context.Context, payload any) (response, error) {
	header := http.Header{"Content-Type": {"application/json; charset=utf-8"}}
	resp, err := e.call(ctx, http.MethodPost, header, encodeJSON(payload))
	if err != nil {
		return resp, err
	}
	if bytes.HasPrefix(bytes.TrimSpace(resp.body), []byte("<")) {
		return resp, &Refusal{Reason: "the answer is a web page, not this service's: check the sink's url"}
	}
	return resp, nil
}

// call makes one request. Its error follows the contract of [Sink.Send]. The response is returned even with an
// error, because some services explain the error in the body.
func (e endpoint) call(ctx context.Context, method string, header http.Header, body []byte) (response, error) {
	req, err := e.newRequest(ctx, method, body)
	if err != nil {
		return response{}, err
	}
	maps.Copy(req.Header, header)

	httpResp, err := httpClient.Do(req)
	if isLongHeader(err) {
		return response{}, errLongResponse
	}
	if err != nil {
		// Do wraps every error in a *url.Error, whose text contains the URL.
		return response{}, errors.Unwrap(err)
	}
	defer httpResp.Body.Close()

	respBody, readErr := io.ReadAll(io.LimitReader(httpResp.Body, maxResponseBytes+1))
	resp := response{status: httpResp.StatusCode, header: httpResp.Header, body: respBody}
	switch {
	case resp.hasSuccessStatus():
		return resp, readErr
	case resp.hasRetryStatus():
		return resp, &Throttled{Reason: e.describeFailure(resp), Wait: resp.retryAfter()}
	default:
		return resp, &Refusal{Reason: e.describeFailure(resp)}
	}
}

// isLongHeader recognizes an error for which net/http has no value. Its wording differs between HTTP/1 and HTTP/2.
func isLongHeader(err error) bool {
	if err == nil {
		return false
	}
	message := err.Error()
	return strings.Contains(message, "response headers exceeded") || strings.Contains(message, "header list larger")
}

// newRequest builds a request. Its errors are refusals, since they would be the same on every try.
func (e endpoint) newRequest(ctx context.Context, method string, body []byte) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, method, e.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, &Refusal{Reason: "the request cannot be made"}
	}
	req.Header.Set("User-Agent", "taskwire")

	if strings.ContainsAny(e.bearerToken, "\r\n") {
		return nil, &Refusal{Reason: "the token has a line break in it"}
	}
	if e.bearerToken != "" {
		req.Header.Set("Authorization", "Bearer "+e.bearerToken)
	}
	return req, nil
}

// describeFailure gives a reason like "the server answered 410 Gone: channel_is_archived".
func (e endpoint) describeFailure(resp response) string {
	body := e.secrets.redact(string(resp.body))
	reason := fmt.Sprintf("the server answered %d %s: %s", resp.status, http.StatusText(resp.status), body)
	return strings.TrimSuffix(reason, ": ")
}

// object is a JSON object in a payload.
type object = map[string]any

// encodeJSON encodes a payload without HTML escapes, which can make text six times its size.
func encodeJSON(payload any) []byte {
	encoded, _ := eventjson.AppendValue(nil, payload) // Payloads hold only plain data, which always encodes.
	return encoded
}
