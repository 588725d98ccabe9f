package events

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"time"
)

const (
	// pageTimeout limits the request for one page of a list.
	pageTimeout = time.Minute
	// defaultPageSize is the largest limit that the archiver accepts.
	defaultPageSize = "1000"
	// maxPageBytes limits one page of a list.
	maxPageBytes = 64 << 20
)

// Archive reads the current state of tasks, pods and nodes from an archiver. It
// is meant for [Subscription.Load].
//
// Each method calls a function for every item of a list, and stops at the first
// error. An item has the same form as an event's [Data], without a revision, so
// one function can process both.
//
// Each method returns the position of the list's first page. Later pages can be
// newer, so they may already reflect some of the events after that position.
type Archive struct {
	// URL is the archiver's address, like http://127.0.0.1:8470.
	URL string
	// Token, if set, is sent as a bearer token.
	Token string
	// Client makes the requests. If it is nil, [http.DefaultClient] is used.
	Client *http.Client
}

// commonFields are the fields that the items of every list have beside their object.
type commonFields struct {
	Cluster   string `json:"cluster"`
	Namespace string `json:"namespace"`
	Cause     *Cause `json:"cause"`
}

func (c commonFields) data() Data {
	return Data{Cluster: c.Cluster, Namespace: c.Namespace, Cause: c.Cause}
}

// Tasks lists the latest attempt of each task. The query takes the parameters of
// /api/v1/tasks, and may be nil.
func (a Archive) Tasks(
	ctx context.Context, query url.Values, each func(context.Context, Data) error,
) (Position, error) {
	type taskItem struct {
		commonFields
		Task
		// In a list, "pods" is a number and the counts are under "podCounts". PodTotal
		// is there only to keep that number from being decoded into Task.Pods.
		PodTotal  int        `json:"pods"`
		PodCounts *PodCounts `json:"podCounts"`
	}
	return list(ctx, a, "tasks", query, func(item taskItem) error {
		data := item.data()
		data.Task = &item.Task
		data.Task.Pods = item.PodCounts
		return each(ctx, data)
	})
}

// Pods lists pods. The Task of each has only its ID and Attempt. The query takes
// the parameters of /api/v1/pods, and may be nil.
func (a Archive) Pods(
	ctx context.Context, query url.Values, each func(context.Context, Data) error,
) (Position, error) {
	type podItem struct {
		commonFields
		Pod
		TaskID  string `json:"taskId"`
		Attempt int    `json:"attempt"`
	}
	return list(ctx, a, "pods", query, func(item podItem) error {
		data := item.data()
		data.Pod = &item.Pod
		if item.TaskID != "" {
			data.Task = &Task{TaskRef: TaskRef{ID: item.TaskID, Attempt: item.Attempt}}
		}
		return each(ctx, data)
	})
}

// Nodes lists nodes. The query takes the parameters of /api/v1/nodes, and may be nil.
func (a Archive) Nodes(
	ctx context.Context, query url.Values, each func(context.Context, Data) error,
) (Position, error) {
	type nodeItem struct {
		commonFields
		Node
	}
	return list(ctx, a, "nodes", query, func(item nodeItem) error {
		data := item.data()
		data.Node = &item.Node
		return each(ctx, data)
	})
}

// listPage is the archiver's answer to one request for a list.
type listPage[T any] struct {
	Items []T `json:"items"`
	// Next is the cursor of the following page. It is empty on the last page.
	Next     string    `json:"next"`
	Position *Position `json:"position"`
	// Error is set instead of the other fields if the request was refused.
	Error string `json:"error"`
}

// list calls each for the items on all pages of /api/v1/<name>, and returns
// the position of the first page.
func list[T any](ctx context.Context, a Archive, name string, query url.Values, each func(T) error) (Position, error) {
	address, err := url.Parse(a.URL)
	if err != nil || address.Host == "" {
		// Neither the URL nor the parse error is quoted, since they may hold a password.
		return Position{}, fmt.Errorf("list %s: the archiver's URL is not like http://127.0.0.1:8470", name)
	}
	address = address.JoinPath("api/v1", name)
	params := url.Values{"limit": {defaultPageSize}}
	maps.Copy(params, query)

	var firstPosition *Position
	for {
		address.RawQuery = params.Encode()
		page, err := getPage[T](ctx, a, address)
		if err != nil {
			return Position{}, fmt.Errorf("list %s: %w", name, err)
		}
		if firstPosition == nil {
			firstPosition = page.Position
		}

		for _, item := range page.Items {
			if err := each(item); err != nil {
				return Position{}, err
			}
		}

		if page.Next == "" {
			return *firstPosition, nil
		}
		params.Set("cursor", page.Next)
	}
}

// getPage requests one page. A page that it returns always has a position.
func getPage[T any](ctx context.Context, a Archive, address *url.URL) (*listPage[T], error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	if a.Token != "" {
		req.Header.Set("Authorization", "Bearer "+a.Token)
	}

	client := cmp.Or(a.Client, http.DefaultClient)
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()

	// Decode before looking at the status, since the body of a refusal says why.
	var page listPage[T]
	decodeErr := json.NewDecoder(http.MaxBytesReader(nil, resp.Body, maxPageBytes)).Decode(&page)
	switch {
	case resp.StatusCode != http.StatusOK:
		reason := cmp.Or(page.Error, "is it the archiver?")
		return nil, fmt.Errorf("%s answered %s: %s", address.Host, resp.Status, reason)
	case errors.As(decodeErr, new(*http.MaxBytesError)):
		return nil, fmt.Errorf("%s answered with over %d MiB: give the query a lower limit",
			address.Host, maxPageBytes>>20)
	case decodeErr != nil:
		return nil, fmt.Errorf("%s did not answer as an archiver does: %w", address.Host, decodeErr)
	case page.Position == nil:
		return nil, fmt.Errorf("%s did not answer as an archiver does: the list has no position", address.Host)
	}
	return &page, nil
}
