package explain

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// Memory stands in for the archive: it folds one cluster's events into the
// records that the archiver would give. The zero value is empty.
type Memory struct {
	tasks map[string]api.Task
	pods  map[string]api.Pod
	logs  map[string][]api.Event // by task
	nodes map[string][]api.Event // by name
	now   time.Time
}

// Add takes the next event.
func (m *Memory) Add(e *events.Event) {
	if m.tasks == nil {
		*m = Memory{tasks: map[string]api.Task{}, pods: map[string]api.Pod{}, logs: map[string][]api.Event{}, nodes: map[string][]api.Event{}}
	}
	d, kind := &e.Data, e.Type.Kind()
	if d.ObservedAt.After(m.now) && kind != events.KindAlert {
		m.now = d.ObservedAt
	}
	switch {
	case kind == events.KindNode:
		m.nodes[d.Node.Name] = append(m.nodes[d.Node.Name], api.Event{Event: *e})
	case d.Task == nil:
	case kind == events.KindTask:
		task := api.Task{Task: *d.Task, Cluster: d.Cluster, Namespace: d.Namespace, Cause: d.Cause, PodCounts: d.Task.Pods}
		task.Task.Pods = nil
		m.tasks[task.ID] = task
	case kind == events.KindPod:
		m.pods[d.Pod.UID] = api.Pod{Pod: *d.Pod, Cluster: d.Cluster, Namespace: d.Namespace, TaskID: d.Task.ID, Attempt: d.Task.Attempt, Cause: d.Cause}
	case kind == events.KindLog:
		m.logs[d.Task.ID] = append(m.logs[d.Task.ID], api.Event{Event: *e})
	}
}

// Now is the latest moment that the events show.
func (m *Memory) Now() time.Time { return m.now }

// Find lists the tasks that words may mean, newest first. An empty namespace is any.
func (m *Memory) Find(words, namespace string) []api.Task {
	match := api.ParseMatch(words)
	byPod, pods, restarts := map[string]bool{}, map[string]int{}, map[string]int{}
	for _, pod := range m.pods {
		pods[pod.TaskID]++
		restarts[pod.TaskID] += pod.Restarts
		if pod.Name == match.Whole || pod.Name == match.Name && (match.Pod || pod.Namespace == match.Namespace) {
			byPod[pod.TaskID] = true
		}
	}
	var found []api.Task
	for id, task := range m.tasks {
		whole := slices.Contains([]string{id, task.Name, task.ExternalID}, match.Whole)
		short := task.Name == match.Name && (task.Namespace == match.Namespace || slices.Contains(match.Kinds, strings.ToLower(task.Kind)))
		if (whole || short || byPod[id]) && (namespace == "" || namespace == task.Namespace) {
			task.Pods, task.Restarts = pods[id], restarts[id]
			found = append(found, task)
		}
	}
	slices.SortFunc(found, func(a, b api.Task) int { return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(b.ID, a.ID)) })
	return found
}

// Task returns what [Tell] needs of a task that Find gave.
func (m *Memory) Task(id string) api.TaskDetail {
	detail := api.TaskDetail{Task: m.tasks[id], Logs: m.logs[id]}
	onNode := map[string][]api.Pod{}
	for _, uid := range slices.Sorted(maps.Keys(m.pods)) {
		if pod := m.pods[uid]; pod.TaskID == id {
			detail.Pods, onNode[pod.Node] = append(detail.Pods, pod), append(onNode[pod.Node], pod)
			detail.Restarts += pod.Restarts
		}
	}
	for node, pods := range onNode {
		if trouble := m.troubleUnder(node, pods); trouble.Data.Cause != nil {
			detail.NodeTrouble = append(detail.NodeTrouble, trouble)
		}
	}
	slices.SortFunc(detail.NodeTrouble, func(a, b api.Event) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Name(), b.Name())) })
	return detail
}

// troubleUnder follows the rule of [api.TaskDetail.NodeTrouble]. If there was no
// trouble, the event has no cause.
func (m *Memory) troubleUnder(node string, pods []api.Pod) api.Event {
	var came, went []time.Time
	for _, pod := range pods {
		came, went = append(came, cmp.Or(pod.ScheduledAt, pod.CreatedAt)), append(went, cmp.Or(pod.FinishedAt, pod.DeletedAt, m.now))
	}
	from, to := slices.MinFunc(came, time.Time.Compare), slices.MaxFunc(went, time.Time.Compare).Add(api.NodeSlack)
	var found api.Event
	for _, e := range slices.SortedStableFunc(slices.Values(m.nodes[node]), func(a, b api.Event) int { return began(&a.Event).Compare(began(&b.Event)) }) {
		if at := began(&e.Event); !at.After(from) || !at.After(to) && (found.Data.Cause == nil || isLoss(e.Data.Cause) && !isLoss(found.Data.Cause)) {
			found = e
		}
	}
	return found
}

func isLoss(c *events.Cause) bool {
	return c != nil && (c.Code == events.CauseNodeLost || c.Code == events.CauseNodeShutdown)
}
