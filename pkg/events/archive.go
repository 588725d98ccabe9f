package events

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"time"
)

const pageTimeout = time.Minute

// Archive reads the current state from an archiver, for [Subscription.Load].
//
// Each list calls a function with every item, in the form that an event's data
// has, less its revision. It returns the position of the first page. Later pages
// can be newer, so some of the events that follow may already show in them.
type Archive struct {
	// URL is the archiver's address, like http://127.0.0.1:8470.
	URL string
	// Token, if set, is sent as a bearer token.
	Token string
	// Client is [http.DefaultClient] if nil.
	Client *http.Client
}

// place is what every list's items have beside their object.
type place struct {
	Cluster   string `json:"cluster"`
	Namespace string `json:"namespace"`
	Cause     *Cause `json:"cause"`
}

func (p place) data() Data { return Data{Cluster: p.Cluster, Namespace: p.Namespace, Cause: p.Cause} }

// Tasks lists the latest attempt of each task. The query is that of /api/v1/tasks, and may be nil.
func (a Archive) Tasks(ctx context.Context, query url.Values, each func(context.Context, Data) error) (Position, error) {
	type item struct {
		place
		Task
		Total     int        `json:"pods"` // Here it is a number.
		PodCounts *PodCounts `json:"podCounts"`
	}
	return list(ctx, a, "tasks", query, func(it item) error {
		d := it.data()
		d.Task, it.Task.Pods = &it.Task, it.PodCounts
		return each(ctx, d)
	})
}

// Pods lists pods. Their Task has only its ID and Attempt. The query is that of /api/v1/pods, and may be nil.
func (a Archive) Pods(ctx context.Context, query url.Values, each func(context.Context, Data) error) (Position, error) {
	type item struct {
		place
		Pod
		TaskID  string `json:"taskId"`
		Attempt int    `json:"attempt"`
	}
	return list(ctx, a, "pods", query, func(it item) error {
		d := it.data()
		if d.Pod = &it.Pod; it.TaskID != "" {
			d.Task = &Task{TaskRef: TaskRef{ID: it.TaskID, Attempt: it.Attempt}}
		}
		return each(ctx, d)
	})
}

// Nodes lists nodes. The query is that of /api/v1/nodes, and may be nil.
func (a Archive) Nodes(ctx context.Context, query url.Values, each func(context.Context, Data) error) (Position, error) {
	type item struct {
		place
		Node
	}
	return list(ctx, a, "nodes", query, func(it item) error {
		d := it.data()
		d.Node = &it.Node
		return each(ctx, d)
	})
}

type page[T any] struct {
	Items    []T       `json:"items"`
	Next     string    `json:"next"`
	Position *Position `json:"position"`
	Error    string    `json:"error"`
}

func list[T any](ctx context.Context, a Archive, name string, query url.Values, each func(T) error) (Position, error) {
	address, err := url.Parse(a.URL)
	if err != nil || address.Host == "" {
		// The value is left out: it may hold a password.
		return Position{}, fmt.Errorf("list %s: the archiver's URL is not like http://127.0.0.1:8470", name)
	}
	address = address.JoinPath("api/v1", name)
	params := url.Values{"limit": {"1000"}}
	maps.Copy(params, query)
	var first *Position
	for {
		address.RawQuery = params.Encode()
		p, err := get[T](ctx, a, address)
		if err != nil {
			return Position{}, fmt.Errorf("list %s: %w", name, err)
		}
		first = cmp.Or(first, p.Position)
		for _, item := range p.Items {
			if err := each(item); err != nil {
				return Position{}, err
			}
		}
		if p.Next == "" {
			return *first, nil
		}
		params.Set("cursor", p.Next)
	}
}

func get[T any](ctx context.Context, a Archive, address *url.URL) (p page[T], err error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return p, err
	}
	if a.Token != "" {
		req.Header.Set("Authorization", "Bearer "+a.Token)
	}
	resp, err := cmp.Or(a.Client, http.DefaultClient).Do(req)
	if err != nil {
		return p, err
	}
	defer resp.Body.Close()
	switch err := json.NewDecoder(resp.Body).Decode(&p); {
	case resp.StatusCode != http.StatusOK:
		return p, fmt.Errorf("%s answered %s: %s", address.Host, resp.Status, cmp.Or(p.Error, "is it the archiver?"))
	case err != nil:
		return p, fmt.Errorf("%s did not answer as an archiver does: %w", address.Host, err)
	case p.Position == nil:
		return p, fmt.Errorf("%s did not answer as an archiver does: the list has no position", address.Host)
	}
	return p, nil
}
