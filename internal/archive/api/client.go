package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/util/usage"
)

const (
	requestTimeout = 20 * time.Second
	maxAnswer      = 256 << 20
)

// Client asks one archiver. An error that the archiver itself gave wraps an
// [*Error], and is also a usage error if a filter was at fault.
type Client struct {
	// Token, if set, is sent as a bearer token.
	Token string

	base *url.URL
	http http.Client
}

// NewClient takes the archiver's address, with or without "http://".
func NewClient(server string) (*Client, error) {
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	base, err := url.Parse(server)
	if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
		// The value is left out: it may hold a password.
		return nil, usage.Errorf("--server is not an HTTP address: give the archiver's --listen address, like http://127.0.0.1:8470")
	}
	return &Client{base: base, http: http.Client{Timeout: requestTimeout}}, nil
}

// Task returns one task by its id.
func (c *Client) Task(ctx context.Context, id string) (TaskDetail, error) {
	var task TaskDetail
	err := c.get(ctx, TasksPath+"/"+url.PathEscape(id), nil, &task)
	if err == nil && task.Timeline == nil {
		err = c.notAnArchiver("its answer is not a task")
	}
	return task, err
}

func (c *Client) get(ctx context.Context, path string, params url.Values, into any) error {
	target := c.base.JoinPath(path)
	target.RawQuery = params.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	if c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return c.unreachable(err)
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	if err != nil {
		return c.unreachable(err)
	}
	if resp.StatusCode != http.StatusOK {
		return c.refusal(resp.StatusCode, body)
	}
	if json.Unmarshal(body, into) != nil {
		return c.notAnArchiver("its answer is not the JSON expected")
	}
	return nil
}

func (c *Client) refusal(status int, body []byte) error {
	refusal := new(Error)
	switch {
	case json.Unmarshal(body, refusal) != nil || refusal.Status != status || refusal.Message == "":
		return c.notAnArchiver(fmt.Sprintf("it answered %d %s", status, http.StatusText(status)))
	case status == http.StatusBadRequest:
		return usage.Errorf("%w", refusal)
	default:
		return refusal
	}
}

func (c *Client) unreachable(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // The wrapper only repeats the address.
	}
	return fmt.Errorf("cannot reach an archiver at %s (%w): start `taskwire up` or `taskwire archiver`, or set --server to its --listen address",
		c.base.Redacted(), err)
}

func (c *Client) notAnArchiver(why string) error {
	return fmt.Errorf("%s does not answer like a Taskwire archiver (%s): set --server to the archiver's --listen address", c.base.Redacted(), why)
}
