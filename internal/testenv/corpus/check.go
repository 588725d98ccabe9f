package corpus

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/pkg/events"
)

// CheckEvents compares the watcher's events with the reading. It does not look at alerts.
func (want Reading) CheckEvents(t testing.TB, published []*events.Event) {
	t.Helper()
	for _, problem := range want.Differences(published) {
		t.Error(problem)
	}
}

// Differences describes each way in which the watcher's events differ from the reading.
func (want Reading) Differences(published []*events.Event) []string {
	var found differences
	for _, event := range published {
		if slices.Contains(want.Never, strings.TrimPrefix(string(event.Type), "taskwire.")) {
			found.add("%s was published for %s", event.Type, event.Subject)
		}
	}

	pods, tasks := lastOutcomes(published, &found)
	for name, outcome := range want.Pods {
		outcome.compare(name, pods[name], &found)
	}
	for name, outcome := range want.Tasks {
		outcome.compare(name, tasks[name], &found)
	}
	if want.Tasks != nil && len(tasks) != len(want.Tasks) {
		found.add("there are %d tasks, want %d", len(tasks), len(want.Tasks))
	}
	for _, code := range want.Reasons {
		if !anyCauseListsReason(published, code) {
			found.add("no cause lists the scheduling reason %s", code)
		}
	}
	for name, outcome := range want.Nodes {
		outcome.compare(name, published, &found)
	}
	if want.Mentions != "" && !anyCauseMentions(published, want.Mentions) {
		found.add("no cause's summary matches %q", want.Mentions)
	}
	return found
}

// CheckAlerts compares the alert events with the reading. Its cause must be that of the last
// alert, when that was last opened or updated.
func (want Reading) CheckAlerts(t testing.TB, published []*events.Event) {
	t.Helper()
	if want.Alerts == nil {
		return
	}
	opened := 0
	var lastCause events.CauseCode
	for _, event := range published {
		if event.Type == events.AlertOpened {
			opened++
		}
		if event.Type == events.AlertOpened || event.Type == events.AlertUpdated {
			lastCause = event.Data.Cause.Code
		}
	}

	if want.Alerts.Opened != nil && opened != *want.Alerts.Opened {
		t.Errorf("%d alerts were opened, want %d", opened, *want.Alerts.Opened)
	}
	if want.Alerts.Cause != "" && string(lastCause) != want.Alerts.Cause {
		t.Errorf("the last alert's cause is %q, want %q", lastCause, want.Alerts.Cause)
	}
}

// lastOutcomes returns what the last event says of the newest pod of each name, and of each
// task by its kind and name.
func lastOutcomes(published []*events.Event, found *differences) (pods, tasks map[string]Outcome) {
	pods = map[string]Outcome{}
	tasks = map[string]Outcome{}
	newestUID := map[string]string{}

	for _, event := range published {
		data := &event.Data
		outcome := outcomeOf(data.Cause)

		switch event.Type.Kind() {
		case events.KindPod:
			if event.Type == events.PodCreated {
				newestUID[data.Pod.Name] = data.Pod.UID
			}
			if newestUID[data.Pod.Name] == data.Pod.UID {
				outcome.State = string(data.Pod.State)
				outcome.Rank = data.Pod.Rank
				pods[data.Pod.Name] = outcome
			}
		case events.KindTask:
			name := data.Task.Kind + "/" + data.Task.Name
			outcome.State = string(data.Task.State)
			outcome.Interruptions = withInterruption(tasks[name].Interruptions, event, found)
			tasks[name] = outcome
		}
	}
	return pods, tasks
}

func outcomeOf(cause *events.Cause) Outcome {
	if cause == nil {
		return Outcome{}
	}
	return Outcome{Cause: string(cause.Code), Fault: string(cause.Fault), ExitCode: cause.ExitCode, Rank: cause.Rank}
}

// withInterruption brings the cause codes of a task's interruptions up to date with an event.
func withInterruption(codes []string, event *events.Event, found *differences) []string {
	interruption := event.Data.Interruption
	if event.Type == events.TaskInterrupted {
		codes = append(codes, "")
	}
	if count := event.Data.Task.InterruptionCount; count != len(codes) {
		found.add("%s counts %d interruptions, after %d were announced", event.Subject, count, len(codes))
	}
	if interruption == nil {
		return codes
	}

	if interruption.Number != len(codes) {
		found.add("%s carries interruption %d, after %d were announced", event.Subject, interruption.Number, len(codes))
		return codes
	}
	codes[len(codes)-1] = string(interruption.Cause.Code)
	return codes
}

// compare ignores what the wanted outcome leaves out. But a pod or a task that has ended must
// have no cause unless a cause or a fault is wanted.
func (want Outcome) compare(name string, got Outcome, found *differences) {
	if want.State != "" && got.State != want.State {
		found.add("%s is %q, want %q", name, got.State, want.State)
	}
	judgesCause := want.Cause != "" || (events.State(want.State).Ended() && want.Fault == "")
	if judgesCause && got.Cause != want.Cause {
		found.add("%s has the cause %q, want %q", name, got.Cause, want.Cause)
	}
	if want.Fault != "" && got.Fault != want.Fault {
		found.add("%s has the fault %q, want %q", name, got.Fault, want.Fault)
	}
	if want.ExitCode != nil && !ptr.Equal(got.ExitCode, want.ExitCode) {
		found.add("%s has exit code %d, want %d", name, ptr.Deref(got.ExitCode, -1), *want.ExitCode)
	}
	if want.Rank != nil && !ptr.Equal(got.Rank, want.Rank) {
		found.add("%s has rank %d, want %d", name, ptr.Deref(got.Rank, -1), *want.Rank)
	}
	if want.Interruptions != nil && !slices.Equal(got.Interruptions, want.Interruptions) {
		found.add("%s has the interruptions %v, want %v", name, got.Interruptions, want.Interruptions)
	}
}

func (want NodeOutcome) compare(name string, published []*events.Event, found *differences) {
	var last *events.Event
	for _, event := range published {
		if event.Type.Kind() == events.KindNode && event.Data.Node.Name == name {
			last = event
		}
	}

	switch {
	case last == nil:
		found.add("nothing was published about node %s", name)
	case want.Trouble != (last.Data.Cause != nil):
		found.add("node %s has the cause %+v, want trouble: %v", name, last.Data.Cause, want.Trouble)
	case want.Mentions != "" && !anyCauseMentions([]*events.Event{last}, want.Mentions):
		found.add("node %s has the cause %+v, which does not match %q", name, last.Data.Cause, want.Mentions)
	}
}

func anyCauseMentions(published []*events.Event, pattern string) bool {
	mention := regexp.MustCompile(pattern)
	return slices.ContainsFunc(published, func(event *events.Event) bool {
		return event.Data.Cause != nil && mention.MatchString(event.Data.Cause.Summary)
	})
}

func anyCauseListsReason(published []*events.Event, code string) bool {
	hasCode := func(reason events.SchedulingReason) bool { return reason.Code == code }
	return slices.ContainsFunc(published, func(event *events.Event) bool {
		return event.Data.Cause != nil && slices.ContainsFunc(event.Data.Cause.Reasons, hasCode)
	})
}

type differences []string

func (d *differences) add(format string, args ...any) { *d = append(*d, fmt.Sprintf(format, args...)) }
