package alerting

// This file lists the tasks in an alert that is not about a single task. Teams hear of their
// tasks through this list, so when not all fit, each team gets a share of it. Here a team is the
// tasks of one namespace that the routes send to the same sinks.

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// maxTasksPerTeam bounds a team's tasks in Alert.Tasks. Alert.TaskCount still counts them all.
	maxTasksPerTeam = 256
	// fullListBytes is the size of JSON from which the list takes only a team's first task, and
	// maxListBytes that from which it takes none. The journal may trim the event's copy further.
	fullListBytes = 192 << 10
	maxListBytes  = 448 << 10
)

// listTasks returns the tasks for an alert to list, and how many there are in all.
//
// The list only grows, and a task keeps its index in it. problem.Notified refers to
// tasks by index, and a team that was told of its task must also hear the end.
func (c *Core) listTasks(
	p *problem, alert *events.Alert, cause *events.Cause, symptoms []*symptom,
) (listed []events.AlertTask, total int) {
	current := affectedTasks(p, symptoms)
	if p.Alert != nil {
		total = p.Alert.TaskCount
		for _, task := range p.Alert.Tasks {
			if updated, ok := current[task.ID]; ok {
				task = updated
				delete(current, task.ID)
			}
			listed = append(listed, task)
		}
	}
	unlisted := sortedValues(current)

	total = max(total, len(listed)+len(unlisted))
	if total <= maxTasksPerTeam {
		return append(listed, unlisted...), total
	}
	return shareList(listed, unlisted, c.teamsOf(p, alert, cause, symptoms)), total
}

// affectedTasks sums up the symptoms for each task, by id. A problem that is about
// a single task lists none.
func affectedTasks(p *problem, symptoms []*symptom) map[string]events.AlertTask {
	if p.Task != nil {
		return nil
	}

	tasks := map[string]events.AlertTask{}
	for _, s := range symptoms {
		if s.Task == nil {
			continue
		}
		task, seen := tasks[s.Task.ID]
		if !seen {
			task = events.AlertTask{
				TaskRef:   s.Task.TaskRef,
				Namespace: s.Namespace,
				Owner:     s.Task.Annotations[rules.OwnerAnnotation],
			}
		}
		task.Pods += len(s.Pods)
		if s.Task.State == events.StateFailed {
			task.Failed = true
		}
		tasks[task.ID] = task
	}
	return tasks
}

// teamsOf returns a key for the team of each of the symptoms' tasks, by the task's id.
func (c *Core) teamsOf(p *problem, alert *events.Alert, cause *events.Cause, symptoms []*symptom) map[string]string {
	draft := p.clone()
	draft.Alert, draft.Cause = alert, cause
	e := draft.alertEvent(events.AlertUpdated, c.now)

	teams := map[string]string{}
	for _, s := range symptoms {
		if s.Task != nil {
			teams[s.Task.ID] = s.Namespace + "/" + strings.Join(c.sinksOfTask(p, e, s), "/")
		}
	}
	return teams
}

// shareList adds to a list those of the unlisted tasks for which there is room. Each of the
// others is counted on the first task of its team.
func shareList(listed, unlisted []events.AlertTask, teams map[string]string) []events.AlertTask {
	var list []events.AlertTask
	indexesByTeam := map[string][]int{}
	bytes := 0
	add := func(task events.AlertTask) {
		task.UnlistedTasks, task.UnlistedPods = 0, 0
		encoded, _ := json.Marshal(task) // It holds only strings and numbers.
		bytes += len(encoded)
		team := teams[task.ID]
		indexesByTeam[team] = append(indexesByTeam[team], len(list))
		list = append(list, task)
	}

	for _, task := range listed {
		add(task)
	}
	for _, task := range inTurns(unlisted, teams) {
		indexes := indexesByTeam[teams[task.ID]]
		switch {
		case len(indexes) == 0 && bytes < maxListBytes:
			add(task)
		case len(indexes) < maxTasksPerTeam && bytes < fullListBytes:
			add(task)
		case len(indexes) > 0:
			list[indexes[0]].UnlistedTasks++
			list[indexes[0]].UnlistedPods += task.Pods
		}
	}
	return list
}

// inTurns orders tasks so that every team's first comes before any team's second, and so on.
func inTurns(tasks []events.AlertTask, teams map[string]string) []events.AlertTask {
	turnByTask := map[string]int{}
	turnsByTeam := map[string]int{}
	for _, task := range tasks {
		turnByTask[task.ID] = turnsByTeam[teams[task.ID]]
		turnsByTeam[teams[task.ID]]++
	}
	return slices.SortedStableFunc(slices.Values(tasks), func(a, b events.AlertTask) int {
		return cmp.Compare(turnByTask[a.ID], turnByTask[b.ID])
	})
}

// withListForRoutes returns the problem with a list of tasks that suits the present routes, which
// may have made a new team of tasks that were left out. It stores nothing.
func (c *Core) withListForRoutes(p *problem) *problem {
	if len(p.Alert.Tasks) == p.Alert.TaskCount {
		return p
	}
	relisted := p.clone()
	relisted.Alert = new(*p.Alert)
	relisted.Alert.Tasks, _ = c.listTasks(p, p.Alert, p.Cause, c.reportableSymptoms(p).symptoms)
	return relisted
}

// NarrowTasks cuts an alert down to the listed tasks that keep accepts, and corrects its counts
// and its title. It replaces the list, and does not modify it.
func NarrowTasks(alert *events.Alert, keep func(events.AlertTask) bool) {
	title := strings.TrimSuffix(alert.Title, TasksSuffix(alert.TaskCount))
	all := alert.Tasks

	alert.Tasks, alert.TaskCount, alert.Pods = nil, 0, 0
	for _, task := range all {
		if keep(task) {
			alert.Tasks = append(alert.Tasks, task)
			alert.TaskCount += 1 + task.UnlistedTasks
			alert.Pods += task.Pods + task.UnlistedPods
		}
	}
	alert.Title = title + TasksSuffix(alert.TaskCount)
}
