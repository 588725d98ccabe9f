package alerts

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/replay"
	"github.com/taskwire/taskwire/internal/testenv/corpus"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestARetriedFailureIsInfoInEveryRecording(t *testing.T) {
	// These warn of something other than a failure that is retried.
	otherTrouble := []string{
		"stuck", "unschedulable", "interrupted-often", "failing", "held-by-sidecar", "group-restarted",
	}

	eachRestartRecording(t, func(t *testing.T, published []*events.Event) {
		failureIsFinal := map[string]bool{}
		for _, event := range published {
			task, alert := event.Data.Task, event.Data.Alert
			switch {
			case task == nil: // A node's own alert has no task.
			case alert == nil:
				unretriedPod := event.Type == events.PodFailed && !event.Data.Cause.Retrying
				if endsTask(event) || unretriedPod && verdictOn(task.ID, published) != nil {
					failureIsFinal[task.ID] = true
				}
				if event.Type == events.TaskInterrupted && failureIsFinal[task.ID] {
					t.Errorf("%s was interrupted after a failure that seemed final", task.Name)
				}
			case alert.Severity == events.SeverityInfo || failureIsFinal[task.ID]:
			case alert.Severity == events.SeverityCritical || !slices.Contains(otherTrouble, alert.Rule):
				t.Errorf("before the task fails, rule %s is %s: %s", alert.Rule, alert.Severity, alert.Title)
			}
		}
	})
}

func TestEveryPageNamesTheFinalFailureInEveryRecording(t *testing.T) {
	eachRestartRecording(t, func(t *testing.T, published []*events.Event) {
		for _, event := range published {
			if !endsTask(event) {
				continue
			}
			taskID := event.Data.Task.ID
			want := verdictOn(taskID, published)

			pages := criticalAlertsOf(taskID, published)
			if len(pages) == 0 {
				t.Fatalf("%s has no critical alert", event.Subject)
			}
			for _, page := range pages {
				got := page.Data.Cause
				samePod := got.Pod == want.Pod && cmp.Equal(got.Rank, want.Rank) && got.At.Equal(want.At)
				if got.Code != want.Code || event.Type == events.TaskFailed && !samePod {
					t.Errorf("%q has the cause %+v, want %+v", page.Data.Alert.Title, got, want)
				}
			}
		}
	})
}

func TestKueuesRequeuesAndItsGivingUpAreOneAlertThatStaysOpen(t *testing.T) {
	var got []string
	for _, event := range play(corpus.Operators.Load(t, "kueue-deactivated-after-requeues")) {
		if alert := event.Data.Alert; alert != nil {
			got = append(got, event.Type.Verb()+" "+string(alert.Severity)+" "+alert.Rule)
		}
	}
	if want := []string{"opened warning stuck", "updated critical queue-gave-up"}; !slices.Equal(got, want) {
		t.Errorf("got the alerts %q, want %q", got, want)
	}
}

// eachRestartRecording runs a subtest on the events of each recording of an operator's work.
func eachRestartRecording(t *testing.T, test func(*testing.T, []*events.Event)) {
	for _, set := range []corpus.Set{corpus.Operators, corpus.Written} {
		set.Each(t, func(t *testing.T, recorded corpus.Case) { test(t, play(recorded)) })
	}
}

// play returns the events and alerts that a recording leads to.
func play(recorded corpus.Case) []*events.Event {
	var published []*events.Event
	collect := func(event *events.Event) { published = append(published, event) }
	player := replay.New(normalize.Config{Cluster: "test"}, alerting.Defaults, collect)
	player.Play(recorded.Items)
	player.Finish()
	return published
}

// endsTask reports whether an event says that a task has failed, or that its queue has given up.
func endsTask(event *events.Event) bool {
	cause := event.Data.Cause
	deactivated := cause != nil && strings.HasPrefix(cause.Reason, "DeactivatedDueTo")
	return event.Type == events.TaskFailed || event.Type == events.TaskSuspended && deactivated
}

// verdictOn returns the cause with which a task ended badly, or nil if it did not.
func verdictOn(taskID string, published []*events.Event) *events.Cause {
	for _, event := range published {
		if endsTask(event) && event.Data.Task.ID == taskID {
			return event.Data.Cause
		}
	}
	return nil
}

func criticalAlertsOf(taskID string, published []*events.Event) []*events.Event {
	var critical []*events.Event
	for _, event := range published {
		alert, task := event.Data.Alert, event.Data.Task
		if alert != nil && alert.Severity == events.SeverityCritical && task != nil && task.ID == taskID {
			critical = append(critical, event)
		}
	}
	return critical
}
