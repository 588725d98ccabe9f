package delivery

import (
	"slices"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestAMessageWaitsBrieflyForItsContainersLogLines(t *testing.T) {
	type logEvent struct {
		// after is when the event is published, and exited when its container ended. Both count from the failure.
		after, exited          time.Duration
		pod, container, taskID string
		line                   string
	}
	tests := []struct {
		name       string
		logs       []logEvent
		want       []string
		wantSecond int
	}{
		{
			name: "the latest lines that are already stored",
			logs: []logEvent{
				{exited: time.Second, pod: "llm-0", container: "main", taskID: "task/1", line: "older"},
				{exited: time.Minute, pod: "llm-0", container: "main", taskID: "task/1", line: "newer"},
			},
			want: []string{"newer"},
		},
		{
			name: "the lines of the run that failed, among those of pods with the same name",
			logs: []logEvent{
				{exited: -time.Minute, pod: "llm-0", container: "main", taskID: "task/1", line: "earlier"},
				{after: time.Second, pod: "llm-0", container: "main", taskID: "task/1", line: "own"},
			},
			want:       []string{"own"},
			wantSecond: 1,
		},
		{
			name: "the lines of the run that failed, though a later run has failed too",
			logs: []logEvent{
				{pod: "llm-0", container: "main", taskID: "task/1", line: "own"},
				{exited: time.Minute, pod: "llm-0", container: "main", taskID: "task/1", line: "later"},
			},
			want: []string{"own"},
		},
		{
			name:       "lines that follow the alert",
			logs:       []logEvent{{after: time.Second, pod: "llm-0", container: "main", taskID: "task/1", line: "x"}},
			want:       []string{"x"},
			wantSecond: 1,
		},
		{
			name: "lines of another pod, container or task",
			logs: []logEvent{
				{pod: "llm-1", container: "main", taskID: "task/1", line: "x"},
				{pod: "llm-0", container: "sidecar", taskID: "task/1", line: "x"},
				{pod: "llm-0", container: "main", taskID: "task/2", line: "x"},
			},
			wantSecond: 2,
		},
	}
	for _, tc := range tests {
		t.Run(tc.name, func(t *testing.T) {
			withFixture(t, "slack", func(t *testing.T, f *fixture) {
				alert := alertEvent(events.AlertOpened, "a")
				alert.Data.Cause = &events.Cause{Pod: "llm-0", Container: "main", At: time.Now()}
				f.publish(alert)
				for _, log := range tc.logs {
					exitedAt := alert.Data.Cause.At.Add(log.exited)
					event := events.New("log", events.LogCaptured, exitedAt, events.Data{
						Cluster:   "prod",
						Namespace: "ml",
						Task:      &events.Task{TaskRef: events.TaskRef{ID: log.taskID}},
						Log: &events.Log{
							Name:      log.pod,
							PodUID:    log.pod,
							Container: log.container,
							Lines:     []string{log.line},
						},
					})
					if log.after == 0 {
						f.publish(&event)
					} else {
						time.AfterFunc(log.after, func() { f.publish(&event) })
					}
				}
				f.start()
				f.wait(time.Minute)

				f.wantCallTimes(tc.wantSecond)
				if got := f.sink.received()[0].Log; !slices.Equal(got, tc.want) {
					t.Errorf("the message has the lines %q, want %q", got, tc.want)
				}
			})
		})
	}
}

func TestAMessageDoesNotBlameTheUserAboveAnErrorOfTheGPU(t *testing.T) {
	const eccError = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
	withFixture(t, "slack", func(t *testing.T, f *fixture) {
		alert := alertEvent(events.AlertOpened, "a")
		alert.Data.Cause = &events.Cause{
			Code:      events.CauseExitCode,
			Fault:     events.FaultUser,
			Pod:       "llm-0",
			Container: "main",
			At:        time.Now(),
		}
		lateLog := events.New("log", events.LogCaptured, alert.Data.Cause.At, events.Data{
			Cluster:   "prod",
			Namespace: "ml",
			Log: &events.Log{
				Name:      "llm-0",
				PodUID:    "llm-0",
				Container: "main",
				Lines:     []string{eccError},
				Signature: &events.Signature{Name: "gpu_ecc", Fault: events.FaultInfrastructure, Line: eccError},
			},
		})
		f.publish(alert)
		time.AfterFunc(time.Second, func() { f.publish(&lateLog) })
		f.start()
		f.wait(time.Minute)

		got := f.sink.received()[0]
		fault := got.Event.Data.Cause.Fault
		if fault != events.FaultInfrastructure || !slices.Equal(got.Log, []string{eccError}) {
			t.Errorf("the message has the fault %s above the lines %q", fault, got.Log)
		}
	})
}
