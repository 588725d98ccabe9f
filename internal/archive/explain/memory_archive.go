package explain

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// MemoryArchive stands in for the archiver when `taskwire why` reads files. It folds one cluster's events into the
// records that the archiver would return. The zero value is an empty archive.
type MemoryArchive struct {
	tasks      map[string]api.Task    // by task id
	pods       map[string]api.Pod     // by pod UID
	logs       map[string][]api.Event // by task id
	nodeEvents map[string][]api.Event // by node name
	// interruptions is by task id, and then by number.
	interruptions map[string]map[int]api.Interruption
	now           time.Time
}

// Add applies the next event.
func (m *MemoryArchive) Add(event *events.Event) {
	if m.tasks == nil {
		m.tasks = map[string]api.Task{}
		m.pods = map[string]api.Pod{}
		m.logs = map[string][]api.Event{}
		m.nodeEvents = map[string][]api.Event{}
		m.interruptions = map[string]map[int]api.Interruption{}
	}

	data := &event.Data
	kind := event.Type.Kind()
	if kind != events.KindAlert {
		m.now = times.Latest(m.now, data.ObservedAt)
	}

	if kind == events.KindNode {
		m.nodeEvents[data.Node.Name] = append(m.nodeEvents[data.Node.Name], api.Event{Event: *event})
		return
	}
	if data.Task == nil {
		return
	}
	switch kind {
	case events.KindTask:
		m.tasks[data.Task.ID] = taskRecord(data)
		m.addInterruption(data)
	case events.KindPod:
		m.pods[data.Pod.UID] = podRecord(data)
	case events.KindLog:
		m.logs[data.Task.ID] = append(m.logs[data.Task.ID], api.Event{Event: *event})
	}
}

// addInterruption keeps the interruption that a task event carries, in place of any earlier report of it.
func (m *MemoryArchive) addInterruption(data *events.Data) {
	if data.Interruption == nil {
		return
	}
	id := data.Task.ID
	if m.interruptions[id] == nil {
		m.interruptions[id] = map[int]api.Interruption{}
	}
	interruption := api.Interruption{Interruption: *data.Interruption, Attempt: data.Task.Attempt}
	m.interruptions[id][interruption.Number] = interruption
}

func taskRecord(data *events.Data) api.Task {
	record := api.Task{
		Task:      *data.Task,
		Cluster:   data.Cluster,
		Namespace: data.Namespace,
		Cause:     data.Cause,
		PodCounts: data.Task.Pods,
	}
	record.Task.Pods = nil // The API has these counts in PodCounts.
	return record
}

func podRecord(data *events.Data) api.Pod {
	return api.Pod{
		Pod:       *data.Pod,
		Cluster:   data.Cluster,
		Namespace: data.Namespace,
		TaskID:    data.Task.ID,
		Attempt:   data.Task.Attempt,
		Cause:     data.Cause,
	}
}

// Now returns the time of the latest observation of the cluster.
func (m *MemoryArchive) Now() time.Time { return m.now }

// Find returns the tasks that a name may mean, newest first. [api.ParseMatch] lists the forms of a name. An empty
// namespace means all of them.
func (m *MemoryArchive) Find(name, namespace string) []api.Task {
	match := api.ParseMatch(name)

	// These are all by task id.
	podCount := map[string]int{}
	restarts := map[string]int{}
	hasMatchingPod := map[string]bool{}
	for _, pod := range m.pods {
		podCount[pod.TaskID]++
		restarts[pod.TaskID] += pod.Restarts
		if matchesPod(match, &pod) {
			hasMatchingPod[pod.TaskID] = true
		}
	}

	var found []api.Task
	for id, task := range m.tasks {
		if namespace != "" && task.Namespace != namespace {
			continue
		}
		if matchesTask(match, &task) || hasMatchingPod[id] {
			task.Pods = podCount[id]
			task.Restarts = restarts[id]
			found = append(found, task)
		}
	}
	slices.SortFunc(found, func(a, b api.Task) int {
		return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(b.ID, a.ID))
	})
	return found
}

// matchesPod reports whether the match is the pod's NAME, pod/NAME or NAMESPACE/NAME.
func matchesPod(match api.Match, pod *api.Pod) bool {
	if pod.Name == match.Text {
		return true
	}
	prefixMatches := match.Pod || pod.Namespace == match.Namespace
	return prefixMatches && pod.Name == match.Name
}

// matchesTask reports whether the match is the task's id, external id, NAME, KIND/NAME or NAMESPACE/NAME.
func matchesTask(match api.Match, task *api.Task) bool {
	if match.Text == task.ID || match.Text == task.ExternalID || match.Text == task.Name {
		return true
	}
	if task.Name != match.Name {
		return false
	}
	return task.Namespace == match.Namespace || slices.Contains(match.Kinds, strings.ToLower(task.Kind))
}

// Task returns what [Explain] needs of a task that Find returned.
func (m *MemoryArchive) Task(id string) api.TaskDetail {
	detail := api.TaskDetail{Task: m.tasks[id], Logs: m.logs[id]}
	for _, number := range slices.Sorted(maps.Keys(m.interruptions[id])) {
		detail.Interruptions = append(detail.Interruptions, m.interruptions[id][number])
	}

	podsByNode := map[string][]api.Pod{}
	for _, uid := range slices.Sorted(maps.Keys(m.pods)) {
		pod := m.pods[uid]
		if pod.TaskID != id {
			continue
		}
		detail.Pods = append(detail.Pods, pod)
		detail.Restarts += pod.Restarts
		podsByNode[pod.Node] = append(podsByNode[pod.Node], pod)
	}

	for node, pods := range podsByNode {
		if trouble, found := m.findNodeTrouble(node, pods); found {
			detail.NodeTrouble = append(detail.NodeTrouble, trouble)
		}
	}
	slices.SortFunc(detail.NodeTrouble, func(a, b api.Event) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Name(), b.Name()))
	})
	return detail
}

// Interruption returns what [Interruption] needs of one of a task's interruptions. It has no log, because saved
// kubectl output has none.
func (m *MemoryArchive) Interruption(taskID string, number int) (detail api.InterruptionDetail, found bool) {
	detail.Interruption, found = m.interruptions[taskID][number]
	if pod, known := m.pods[detail.PodUID]; known {
		detail.Pod = &pod
	}
	return detail, found
}

// findNodeTrouble returns the event that reports a node's trouble while it ran some pods, by the rule of
// [api.TaskDetail.NodeTrouble]. The loss of the node takes the place of any lesser trouble before it.
func (m *MemoryArchive) findNodeTrouble(node string, pods []api.Pod) (trouble api.Event, found bool) {
	firstArrival, lastEnd := m.timeOnNode(pods)
	windowEnd := lastEnd.Add(api.NodeSlack)

	history := withoutOutdated(m.nodeEvents[node])
	slices.SortStableFunc(history, func(a, b api.Event) int {
		return effectiveTime(&a.Event).Compare(effectiveTime(&b.Event))
	})

	for _, event := range history {
		at := effectiveTime(&event.Event)
		if !at.After(firstArrival) {
			// The last of these is the node's state when the first pod arrived, whether healthy or not.
			trouble = event
			continue
		}
		if at.After(windowEnd) {
			break
		}
		healthySoFar := trouble.Data.Cause == nil
		newlyLost := isNodeLoss(event.Data.Cause) && !isNodeLoss(trouble.Data.Cause)
		if healthySoFar || newlyLost {
			trouble = event
		}
	}
	return trouble, trouble.Data.Cause != nil
}

// timeOnNode returns when the first of some pods arrived on their node, and when the last one ended. A pod that has
// not ended counts as ending now.
func (m *MemoryArchive) timeOnNode(pods []api.Pod) (firstArrival, lastEnd time.Time) {
	var arrivals, ends []time.Time
	for _, pod := range pods {
		arrivals = append(arrivals, cmp.Or(pod.ScheduledAt, pod.CreatedAt))
		ends = append(ends, cmp.Or(pod.FinishedAt, pod.DeletedAt, m.now))
	}
	return slices.MinFunc(arrivals, time.Time.Compare), slices.MaxFunc(ends, time.Time.Compare)
}

func isNodeLoss(cause *events.Cause) bool {
	if cause == nil {
		return false
	}
	return cause.Code == events.CauseNodeLost || cause.Code == events.CauseNodeShutdown
}
