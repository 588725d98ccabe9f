package api

import (
	"context"
	"iter"
	"net/url"
	"strconv"
)

// These are the orders in which tasks can be listed.
const (
	// SortByCreation puts the newest task first. It is the default.
	SortByCreation = "created"
	// SortByEnd lists only the tasks that have ended, the latest to end first.
	SortByEnd = "ended"
)

// TaskQuery selects tasks. An empty field matches everything.
type TaskQuery struct {
	Cluster, Namespace, State, Kind, Name, User, Cause string
	// Match names a task in any of the ways that [ParseMatch] reads, such as "job/train".
	Match string
	// Search is a list of words. Each must be the start of a word in the task's name, namespace, kind, user, ids,
	// parent or cause. It can also be the whole name of one of the task's pods.
	Search string
	// Node selects the tasks that had a pod on that node.
	Node string
	// Selector is a label selector, as kubectl takes it.
	Selector string
	// Since and Until select the tasks that were alive at some time between them. [ParseTime] gives their syntax.
	Since, Until string
	// Sort is [SortByCreation] or [SortByEnd].
	Sort string
	// Limit is the most tasks to return over all pages. Zero means no limit.
	Limit int
}

// Tasks yields the matching tasks, newest first, and fetches pages as they are needed. An error ends the sequence.
func (c *Client) Tasks(ctx context.Context, query TaskQuery) iter.Seq2[Task, error] {
	return listItems[Task](ctx, c, TasksPath, query.Limit, map[string]string{
		"cluster":   query.Cluster,
		"namespace": query.Namespace,
		"state":     query.State,
		"kind":      query.Kind,
		"name":      query.Name,
		"user":      query.User,
		"cause":     query.Cause,
		"match":     query.Match,
		"q":         query.Search,
		"node":      query.Node,
		"selector":  query.Selector,
		"since":     query.Since,
		"until":     query.Until,
		"sort":      query.Sort,
	})
}

// Task returns the task that has an id.
func (c *Client) Task(ctx context.Context, id string) (TaskDetail, error) {
	return c.task(ctx, id, nil)
}

// TaskToExplain is [Client.Task], but gives the brief view if that has room for more of the task's pods.
func (c *Client) TaskToExplain(ctx context.Context, id string) (TaskDetail, error) {
	full, err := c.Task(ctx, id)
	if err != nil || full.More["pods"] == "" {
		return full, err
	}
	brief, err := c.task(ctx, id, url.Values{"view": {"brief"}})
	if err != nil || len(brief.Pods) > len(full.Pods) {
		return brief, err
	}
	return full, nil
}

func (c *Client) task(ctx context.Context, id string, params url.Values) (TaskDetail, error) {
	var task TaskDetail
	if err := c.get(ctx, TasksPath+"/"+url.PathEscape(id), params, &task); err != nil {
		return task, err
	}
	if task.Timeline == nil {
		return task, c.notAnArchiverError("its answer is not a task")
	}
	return task, nil
}

// Interruption returns one of a task's interruptions. They are numbered from 1.
func (c *Client) Interruption(ctx context.Context, taskID string, number int) (InterruptionDetail, error) {
	var interruption InterruptionDetail
	path := TasksPath + "/" + url.PathEscape(taskID) + "/interruptions/" + strconv.Itoa(number)
	if err := c.get(ctx, path, nil, &interruption); err != nil {
		return interruption, err
	}
	if interruption.Number != number {
		return interruption, c.notAnArchiverError("its answer is not that interruption")
	}
	return interruption, nil
}

// Query selects nodes or alerts. An empty field matches everything. [ParseTime] gives the syntax of the times.
type Query struct {
	Cluster, Namespace, State string
	// Since selects the alerts that were open at some time after it. For nodes, it is when the count of failures
	// starts, by default seven days before At.
	Since string
	// Until selects the alerts that were open at some time before it.
	Until string
	// Task selects the alerts of the task that has this id.
	Task string
	// Name selects the node of that name.
	Name string
	// Contains selects the nodes whose names have this text, in any case.
	Contains string
	// At asks for nodes and their pods as they were at that time.
	At string
	// Limit is the most items to return over all pages. Zero means no limit.
	Limit int
}

func (q Query) filters() map[string]string {
	return map[string]string{
		"cluster":   q.Cluster,
		"namespace": q.Namespace,
		"state":     q.State,
		"since":     q.Since,
		"until":     q.Until,
		"task":      q.Task,
		"name":      q.Name,
		"contains":  q.Contains,
		"at":        q.At,
	}
}

// Nodes yields the matching nodes, page by page like [Client.Tasks].
func (c *Client) Nodes(ctx context.Context, query Query) iter.Seq2[Node, error] {
	return listItems[Node](ctx, c, NodesPath, query.Limit, query.filters())
}

// NodeFailures yields the nodes on which pods failed, those with the most failures first. It uses the query's
// Cluster, Namespace, Since, Until and Limit.
func (c *Client) NodeFailures(ctx context.Context, query Query) iter.Seq2[NodeFailures, error] {
	return listItems[NodeFailures](ctx, c, NodeFailuresPath, query.Limit, query.filters())
}

// Alerts yields the matching alerts, page by page like [Client.Tasks].
func (c *Client) Alerts(ctx context.Context, query Query) iter.Seq2[Alert, error] {
	return listItems[Alert](ctx, c, AlertsPath, query.Limit, query.filters())
}

// SearchQuery selects Kubernetes Events. An empty field matches everything.
type SearchQuery struct {
	// Search is a list of words. Each must be the start of a word in the Event's reason or message, in its object's
	// kind or name, or in its node's name.
	Search string

	Cluster, Namespace string
	// Task selects the Events of the task that has this id.
	Task string
	// Since and Until bound the Events' times. [ParseTime] gives their syntax.
	Since, Until string
	// Limit is the most Events to return over all pages. Zero means no limit.
	Limit int
}

// SearchEvents yields the matching Kubernetes Events, newest first.
func (c *Client) SearchEvents(ctx context.Context, query SearchQuery) iter.Seq2[Event, error] {
	return listItems[Event](ctx, c, SearchPath, query.Limit, map[string]string{
		"q":         query.Search,
		"cluster":   query.Cluster,
		"namespace": query.Namespace,
		"task":      query.Task,
		"since":     query.Since,
		"until":     query.Until,
	})
}
