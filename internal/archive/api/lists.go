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
	// Search has words that must each begin a word of the task's name, namespace,
	// kind, user, ids, parent or cause.
	Search string
	// Node keeps the tasks that had a pod on it.
	Node string
	// Selector is a label selector as kubectl takes it.
	Selector string
	// Since and Until keep the tasks that were alive at some time between them.
	// Each is what [ParseTime] reads.
	Since, Until string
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
		"q": q.Search, "node": q.Node, "selector": q.Selector, "since": q.Since, "until": q.Until,
	})
}

// Query chooses nodes or alerts. An empty field matches everything. Times are
// what [ParseTime] reads.
type Query struct {
	Cluster, Namespace, State string
	// Since keeps the alerts that were open at some time after it. For nodes it is
	// where the count of failures starts, by default seven days before At.
	Since string
	// Until and Task, which is an id, are for alerts.
	Until, Task string
	// Name and At are for nodes. At shows them and their pods as they were then.
	Name, At string
	// Limit is the most items to return in all. Zero means every one.
	Limit int
}

func (q Query) filters() map[string]string {
	return map[string]string{
		"cluster": q.Cluster, "namespace": q.Namespace, "state": q.State,
		"since": q.Since, "until": q.Until, "task": q.Task, "name": q.Name, "at": q.At,
	}
}

// Nodes yields the matching nodes, as Tasks does.
func (c *Client) Nodes(ctx context.Context, q Query) iter.Seq2[Node, error] {
	return list[Node](ctx, c, NodesPath, q.Limit, q.filters())
}

// NodeFailures yields the nodes on which pods failed, the worst first. It takes
// a query's Cluster, Namespace, Since, Until and Limit.
func (c *Client) NodeFailures(ctx context.Context, q Query) iter.Seq2[NodeFailures, error] {
	return list[NodeFailures](ctx, c, NodeFailuresPath, q.Limit, q.filters())
}

// Alerts yields the matching alerts, as Tasks does.
func (c *Client) Alerts(ctx context.Context, q Query) iter.Seq2[Alert, error] {
	return list[Alert](ctx, c, AlertsPath, q.Limit, q.filters())
}

// SearchQuery chooses Kubernetes Events. An empty field matches everything.
type SearchQuery struct {
	// Search has words that must each begin a word of the Event's reason or
	// message, or of its object's kind or name, or of its node.
	Search string
	// Task is a task's id.
	Cluster, Namespace, Task string
	// Since and Until are what [ParseTime] reads.
	Since, Until string
	// Limit is the most Events to return in all. Zero means every one.
	Limit int
}

// SearchEvents yields the matching Kubernetes Events, newest first.
func (c *Client) SearchEvents(ctx context.Context, q SearchQuery) iter.Seq2[Event, error] {
	return list[Event](ctx, c, SearchPath, q.Limit, map[string]string{
		"q": q.Search, "cluster": q.Cluster, "namespace": q.Namespace, "task": q.Task, "since": q.Since, "until": q.Until,
	})
}

// parameters leaves out the filters that are empty.
func parameters(filters map[string]string) url.Values {
	params := url.Values{}
	for name, value := range filters {
		if value != "" {
			params.Set(name, value)
		}
	}
	return params
}

func list[T any](ctx context.Context, c *Client, path string, limit int, filters map[string]string) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		params := parameters(filters)
		params.Set("limit", strconv.Itoa(MaxLimit))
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
