package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/util/usage"
)

const (
	requestTimeout = 20 * time.Second
	// maxAnswerBytes is twice the most that an archiver sends.
	maxAnswerBytes = 64 << 20
)

// Client queries one archiver. When the archiver refuses a request, the error wraps an [*Error]. If the reason was
// an invalid filter, it is also a usage error.
type Client struct {
	// Token, if set, is sent as a bearer token.
	Token string

	baseURL *url.URL
	http    http.Client
}

// NewClient returns a client for the archiver at an address, which may leave out "http://".
func NewClient(server string) (*Client, error) {
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	baseURL, err := url.Parse(server)
	if err != nil || !isHTTPAddress(baseURL) {
		// The message does not quote the address, which may hold a password.
		return nil, usage.Errorf("--server is not an HTTP address: " +
			"give the archiver's --listen address, like http://127.0.0.1:8470")
	}
	return &Client{baseURL: baseURL, http: http.Client{Timeout: requestTimeout}}, nil
}

func isHTTPAddress(address *url.URL) bool {
	isHTTP := address.Scheme == "http" || address.Scheme == "https"
	return isHTTP && address.Hostname() != ""
}

// get makes one request, and decodes its JSON into answer.
func (c *Client) get(ctx context.Context, path string, params url.Values, answer any) error {
	body, err := c.getBody(ctx, path, params)
	if err != nil {
		return err
	}
	if json.Unmarshal(body, answer) != nil {
		return c.notAnArchiverError("its answer is not the JSON expected")
	}
	return nil
}

// getBody makes one request, and returns its answer as it is.
func (c *Client) getBody(ctx context.Context, path string, params url.Values) ([]byte, error) {
	target := c.baseURL.JoinPath(path)
	target.RawQuery = params.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}

	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.unreachableError(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	if err != nil {
		return nil, c.unreachableError(err)
	}
	if len(body) > maxAnswerBytes {
		return nil, c.notAnArchiverError(fmt.Sprintf("its answer is over %d MiB", maxAnswerBytes>>20))
	}

	if response.StatusCode != http.StatusOK {
		return nil, c.statusError(response.StatusCode, body)
	}
	return body, nil
}

// listItems yields the items of a list, and fetches each page when it is needed. It stops after limit items, unless
// limit is zero. An error ends the sequence.
func listItems[T any](
	ctx context.Context, c *Client, path string, limit int, filters map[string]string,
) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		params := nonEmptyParams(filters)
		yielded := 0
		for {
			pageSize := MaxLimit
			if limit != 0 {
				pageSize = min(MaxLimit, limit-yielded)
			}
			params.Set("limit", strconv.Itoa(pageSize))

			page, err := getPage[T](ctx, c, path, params)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range page.Items {
				yielded++
				if !yield(item, nil) || yielded == limit {
					return
				}
			}

			if page.Next == "" {
				return
			}
			params.Set("cursor", page.Next)
		}
	}
}

func getPage[T any](ctx context.Context, c *Client, path string, params url.Values) (List[T], error) {
	var page List[T]
	if err := c.get(ctx, path, params, &page); err != nil {
		return page, err
	}
	return page, checkPage(c, page, params)
}

// checkPage returns an error if a page is not what an archiver would answer to params.
func checkPage[T any](c *Client, page List[T], params url.Values) error {
	if page.Items == nil { // An archiver sends [] for an empty list.
		return c.notAnArchiverError("its answer has no items")
	}
	if page.Next != "" && page.Next == params.Get("cursor") {
		return c.notAnArchiverError("it gives the same page again")
	}
	return nil
}

// nonEmptyParams turns filters into query parameters, leaving out those that are empty.
func nonEmptyParams(filters map[string]string) url.Values {
	params := url.Values{}
	for name, value := range filters {
		if value != "" {
			params.Set(name, value)
		}
	}
	return params
}

// statusError returns the error for an answer whose status is not 200.
func (c *Client) statusError(status int, body []byte) error {
	if status == http.StatusRequestHeaderFieldsTooLarge {
		// The HTTP server gives this answer by itself, so it is not the archiver's JSON.
		return fmt.Errorf("the request is too long for %s: shorten its text, its filters or the token",
			c.baseURL.Redacted())
	}

	refusal := new(Error)
	err := json.Unmarshal(body, refusal)
	fromArchiver := err == nil && refusal.Status == status && refusal.Message != ""
	if !fromArchiver {
		err := c.notAnArchiverError(fmt.Sprintf("it answered %d %s", status, http.StatusText(status)))
		if MayPass(status) {
			return &UnavailableError{err}
		}
		return err
	}
	if status == http.StatusBadRequest {
		return usage.Errorf("%w", refusal)
	}
	return refusal
}

func (c *Client) unreachableError(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // The wrapper only repeats the address.
	}
	const fix = "start `taskwire up` or `taskwire archiver`, or set --server to its --listen address"
	return &UnavailableError{fmt.Errorf("cannot reach an archiver at %s (%w): %s", c.baseURL.Redacted(), err, fix)}
}

// UnavailableError says that nothing answered, or only a proxy with no archiver behind it, as during a restart.
type UnavailableError struct{ error }

func (e *UnavailableError) Unwrap() error { return e.error }

// MayPass reports whether an HTTP status says that the same request may succeed later.
func MayPass(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests
}

// notAnArchiverError is for an address at which some other HTTP server answers.
func (c *Client) notAnArchiverError(why string) error {
	const fix = "set --server to the archiver's --listen address, followed by its --base-path if it has one"
	return fmt.Errorf("%s does not answer like a Taskwire archiver (%s): %s", c.baseURL.Redacted(), why, fix)
}
