package archiver_test

// This file publishes the events of teams that share a node, for the tests that need records on every route.
// Each team has a namespace of its own name.

import (
	"fmt"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// teamsStartedAt is recent, so that the routes' default windows include the teams' events.
var teamsStartedAt = time.Now().UTC().Truncate(time.Second).Add(-3 * time.Hour)

// teamMinute returns the time n minutes after teamsStartedAt. All of the teams' events are within the first hour.
func teamMinute(n int) time.Time { return teamsStartedAt.Add(time.Duration(n) * time.Minute) }

// publishAtMinute publishes an event dated teamMinute(minute). The namespace is empty for a cluster-wide event.
func (h *harness) publishAtMinute(minute int, namespace string, eventType events.Type, data events.Data) {
	h.t.Helper()
	data.Cluster = "prod"
	data.Namespace = namespace
	data.ObservedAt = teamMinute(minute)
	id := fmt.Sprint("event-", eventCount.Add(1))
	h.publish(events.New(id, eventType, teamMinute(minute), data))
}

// publishSharedNode adds the node that runs all of the teams' pods. It is lost at minute 30.
func (h *harness) publishSharedNode() {
	node := &events.Node{
		UID:          "n",
		Name:         "gpu-17",
		Ready:        true,
		CreatedAt:    teamMinute(0),
		Accelerators: []events.Accelerator{{Resource: gpuResource, Count: 8}},
	}
	h.publishAtMinute(0, "", events.WatcherElected, events.Data{Watcher: &events.Watcher{Name: "w"}})
	h.publishAtMinute(0, "", events.NodeAdded, events.Data{Node: node})

	node.Ready = false
	lost := &events.Cause{Code: events.CauseNodeLost, Fault: events.FaultInfrastructure, At: teamMinute(30)}
	h.publishAtMinute(30, "", events.NodeNotReady, events.Data{Node: node, Cause: lost})
}

// publishTeam gives a team a record of every kind, each with the team's name in it.
// The team has two tasks: one that fails, and a server that keeps running.
func (h *harness) publishTeam(team string) {
	task := job("task-" + team)
	task.User = team
	task.Labels = map[string]string{"team": team}
	task.CreatedAt = teamMinute(1)
	task.StartedAt = teamMinute(2)
	pod := teamPod(team + "-0")
	h.publishAtMinute(2, team, events.TaskRunning, events.Data{Task: task})
	h.publishAtMinute(2, team, events.PodRunning, events.Data{Task: task, Pod: pod})

	server := job("server-" + team)
	h.publishAtMinute(2, team, events.TaskRunning, events.Data{Task: server})
	h.publishAtMinute(2, team, events.PodRunning, events.Data{Task: server, Pod: teamPod("server-" + team)})

	warning := &events.KubeEvent{
		UID:     "e-" + team,
		Name:    team,
		Reason:  "FailedMount",
		Message: "No volume for " + team,
		Count:   1,
		Node:    "gpu-17",
		Object:  events.ObjectRef{Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}
	h.publishAtMinute(20, team, events.EventWarning, events.Data{Task: task, Event: warning})

	h.publishTeamInterruption(team, task, pod)
	h.publishTeamFailure(team, task, pod)
}

// publishTeamInterruption makes a pod's container crash for a lost device, and its task go on.
func (h *harness) publishTeamInterruption(team string, task *events.Task, pod *events.Pod) {
	cause := &events.Cause{
		Code:      events.CauseDeviceLost,
		Fault:     events.FaultInfrastructure,
		Summary:   team + " crashed.",
		Pod:       pod.Name,
		Node:      pod.Node,
		Container: "loader",
		At:        teamMinute(25),
	}
	log := &events.Log{Name: pod.Name, PodUID: pod.UID, Container: "loader", Run: 1, Lines: []string{team}}
	h.publishAtMinute(25, team, events.LogCaptured, events.Data{Task: task, Log: log})

	task.InterruptionCount = 1
	interruption := &events.Interruption{Number: 1, Cause: cause, PodUID: pod.UID, At: cause.At}
	h.publishAtMinute(25, team, events.TaskInterrupted, events.Data{Task: task, Interruption: interruption})
}

// publishTeamFailure makes a pod run out of memory, which fails its task and opens an alert.
func (h *harness) publishTeamFailure(team string, task *events.Task, pod *events.Pod) {
	cause := &events.Cause{
		Code:    events.CauseOOMKilled,
		Fault:   events.FaultUser,
		Summary: team + " ran out of memory.",
		Pod:     pod.Name,
		Node:    "gpu-17",
		At:      teamMinute(31),
	}
	pod.State = events.StateFailed
	pod.FinishedAt = teamMinute(31)
	h.publishAtMinute(31, team, events.PodFailed, events.Data{Task: task, Pod: pod, Cause: cause})

	log := &events.Log{Name: pod.Name, PodUID: pod.UID, Container: "main", Run: 1, Lines: []string{team}}
	h.publishAtMinute(31, team, events.LogCaptured, events.Data{Task: task, Log: log})

	task.State = events.StateFailed
	task.FinishedAt = teamMinute(32)
	task.FirstFailure = &events.Failure{UID: pod.UID, Pod: pod.Name, At: teamMinute(31)}
	task.Pods = &events.PodCounts{Total: 1, Failed: 1}
	h.publishAtMinute(32, team, events.TaskFailed, events.Data{Task: task, Cause: cause})

	alert := &events.Alert{
		ID:       "alert-" + team,
		Name:     task.Name,
		Rule:     "failed",
		Severity: "warning",
		Title:    cause.Summary,
		Pods:     1,
		OpenedAt: teamMinute(32),
	}
	h.publishAtMinute(32, team, events.AlertOpened, events.Data{Task: task, Alert: alert, Cause: cause})
}

// teamPod returns a pod that runs on the shared node from minute 2.
func teamPod(name string) *events.Pod {
	return &events.Pod{
		UID:         name,
		Name:        name,
		State:       events.StateRunning,
		Node:        "gpu-17",
		Requests:    map[string]float64{"cpu": 4, gpuResource: 2},
		CreatedAt:   teamMinute(1),
		ScheduledAt: teamMinute(2),
		StartedAt:   teamMinute(2),
		Containers:  []events.Container{{Name: "main", State: "running"}},
	}
}

// publishNodeAlert opens or updates the cluster-wide alert about the shared node, which lists the teams' tasks.
func (h *harness) publishNodeAlert(eventType events.Type, teams ...string) {
	affected := "1 task is affected."
	if len(teams) > 1 {
		affected = fmt.Sprintf("%d tasks are affected.", len(teams))
	}
	alert := &events.Alert{
		ID:        "alert-node",
		Name:      "gpu-17",
		Rule:      "node",
		Severity:  "critical",
		Title:     "Node gpu-17 is lost. " + affected,
		OpenedAt:  teamMinute(30),
		Pods:      len(teams),
		TaskCount: len(teams),
	}
	for _, team := range teams {
		task := events.AlertTask{TaskRef: job("task-" + team).TaskRef, Namespace: team, Pods: 1}
		alert.Tasks = append(alert.Tasks, task)
	}
	h.publishAtMinute(32+len(teams), "", eventType, events.Data{Alert: alert})
}
