package api

import (
	"context"
	"iter"
	"net/url"
	"strconv"
	"strings"
)

// TaskQuery chooses tasks. An empty field matches everything.
type TaskQuery struct {
	Cluster, Namespace, State, Kind, Name, User, Cause string
	// Match is whatever a person would call the task by: see [ParseMatch].
	Match string
	// Limit is the most tasks to return in all. Zero means every one.
	Limit int
}

// Match is a reading of what a person calls a task by.
type Match struct {
	// Whole may be a task's id, external id or name, or the name of one of its pods.
	Whole string
	// Name is what follows a slash. Before it is the task's Namespace, or one of Kinds.
	Name, Namespace string
	// Kinds are in lower case: the word as given, and without a plural's s.
	Kinds []string
	// Pod is set if Name may be a pod's.
	Pod bool
}

// ParseMatch reads NAME, KIND/NAME as kubectl takes and prints it
// (jobs/train, job.batch/train), and NAMESPACE/NAME as alerts print it.
func ParseMatch(words string) Match {
	before, name, found := strings.Cut(words, "/")
	if !found {
		return Match{Whole: words}
	}
	kind, _, _ := strings.Cut(strings.ToLower(before), ".")
	singular := strings.TrimSuffix(kind, "s")
	return Match{Whole: words, Name: name, Namespace: before, Kinds: []string{kind, singular}, Pod: singular == "pod"}
}

// Tasks yields the matching tasks, newest first, and fetches pages as they are
// needed. An error ends the sequence.
func (c *Client) Tasks(ctx context.Context, q TaskQuery) iter.Seq2[Task, error] {
	return list[Task](ctx, c, TasksPath, q.Limit, map[string]string{
		"cluster": q.Cluster, "namespace": q.Namespace, "state": q.State, "kind": q.Kind,
		"name": q.Name, "user": q.User, "cause": q.Cause, "match": q.Match,
	})
}

// Query chooses nodes or alerts. An empty field matches everything.
type Query struct{ Cluster, Namespace, State string }

func (q Query) filters() map[string]string {
	return map[string]string{"cluster": q.Cluster, "namespace": q.Namespace, "state": q.State}
}

// Nodes yields the matching nodes, as Tasks does.
func (c *Client) Nodes(ctx context.Context, q Query) iter.Seq2[Node, error] {
	return list[Node](ctx, c, NodesPath, 0, q.filters())
}

// Alerts yields the matching alerts, as Tasks does.
func (c *Client) Alerts(ctx context.Context, q Query) iter.Seq2[Alert, error] {
	return list[Alert](ctx, c, AlertsPath, 0, q.filters())
}

func list[T any](ctx context.Context, c *Client, path string, limit int, filters map[string]string) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		params := url.Values{"limit": {strconv.Itoa(MaxLimit)}}
		for name, value := range filters {
			if value != "" {
				params.Set(name, value)
			}
		}
		for seen := 0; ; {
			if limit != 0 {
				params.Set("limit", strconv.Itoa(min(MaxLimit, limit-seen)))
			}
			var page List[T]
			err := c.get(ctx, path, params, &page)
			if err == nil && page.Items == nil {
				err = c.notAnArchiver("its answer has no items")
			}
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if seen++; !yield(item, nil) || seen == limit {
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
