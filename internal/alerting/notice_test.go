package alerting

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// newNotifyScenario is for a task whose annotation taskwire.io/notify has a value.
func newNotifyScenario(t *testing.T, rulesFile, value string) *scenario {
	s := newScenarioWithRules(t, rulesFile)
	s.task.Annotations = map[string]string{events.NotifyAnnotation: value}
	return s
}

// wantMessages lets every timer run out, and then compares the titles of all that a sink was sent.
func (s *scenario) wantMessages(sink string, want ...string) {
	s.t.Helper()
	s.wait(liveNoticesExpiry)
	var got []string
	for _, e := range s.delivered[sink] {
		got = append(got, e.Data.Alert.Title)
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("sink %s got %q, want %q", sink, got, want)
	}
	if len(s.core.notices) > 0 {
		s.t.Errorf("state is left: %v", s.core.notices)
	}
}

const (
	hasStarted   = "Job ml/llm has started."
	hasSucceeded = "Job ml/llm has succeeded."
)

func TestEachMomentThatATaskAsksForGivesOneMessage(t *testing.T) {
	for value, want := range map[string][]string{
		"started,finished":        {hasStarted, hasSucceeded},
		" Finished ,  STARTED, ":  {hasStarted, hasSucceeded},
		`["started", "finished"]`: {hasStarted, hasSucceeded},
		"started":                 {hasStarted},
		"finished\n":              {hasSucceeded},
		"Off":                     nil,
		"":                        nil,
	} {
		s := newNotifyScenario(t, sinksOnly, value)
		s.sendForTask(events.TaskCreated, nil, nil)
		s.taskBecomes(events.StateRunning, nil)
		s.restart()
		s.taskBecomes(events.StateSuspended, nil)
		s.taskBecomes(events.StateRunning, nil)
		s.taskBecomes(events.StateSucceeded, nil)
		s.sendForTask(events.TaskUpdated, nil, nil)
		s.wait(2 * endedNoticesExpiry)
		s.sendForTask(events.TaskDeleted, nil, nil)

		s.wantMessages("ml", want...)
		s.wantMessages("pager")
		if len(s.alerts) != len(want) || len(s.core.problems) > 0 {
			t.Errorf("%q: %d events and %d problems", value, len(s.alerts), len(s.core.problems))
		}
	}
}

func TestANoticeFollowsRoutesAndSilencesAndEachAttempt(t *testing.T) {
	s := newNotifyScenario(t, teamRoutes, "started,finished")
	s.silence(`alert.rule == "notify"`, time.Minute)
	s.taskBecomes(events.StateRunning, nil)
	s.wait(2 * time.Minute)
	s.taskBecomes(events.StateStopped, nil)
	s.task.Attempt++
	s.taskBecomes(events.StateRunning, nil)
	s.task.State = events.StateUnknown
	s.sendForTask(events.TaskDeleted, nil, nil)

	s.wantMessages("ml", "Job ml/llm was stopped.", hasStarted, "Job ml/llm is gone, and its end was not seen.")
	s.wantMessages("ops")
}

func TestWhatAFirstListFindsGivesNoNotice(t *testing.T) {
	s := newNotifyScenario(t, sinksOnly, "started,finished,oops")
	s.initial = true
	s.taskBecomes(events.StateRunning, nil)
	s.taskBecomes(events.StateSucceeded, nil)
	s.wantMessages("ml")

	s = newNotifyScenario(t, sinksOnly, "started,finished")
	s.initial = true
	s.taskBecomes(events.StateRunning, nil)
	s.initial = false
	s.taskBecomes(events.StateSuspended, nil)
	s.taskBecomes(events.StateRunning, nil)
	s.taskBecomes(events.StateSucceeded, nil)
	s.wantMessages("ml", hasSucceeded)
}

func TestAFailureGivesEachSinkOneMessage(t *testing.T) {
	const criticalToOps = sinksOnly + `
routes:
  - {name: critical, match: alert.severity == "critical", sinks: [ops]}
  - {name: rest, sinks: [ml, ops]}
`
	s := newNotifyScenario(t, criticalToOps, "finished")
	s.task.ReadingLogs = true
	s.taskBecomes(events.StateFailed, s.cause(events.CauseExitCode))
	s.wait(time.Second)
	s.task.ReadingLogs = false
	s.sendForTask(events.TaskUpdated, nil, &events.Cause{Code: events.CauseExitCode, Summary: "A GPU broke."})
	s.restart()
	s.wantMessages("ops", "Job ml/llm: A GPU broke.")
	s.wantMessages("ml", "Job ml/llm has failed: A GPU broke.")

	s = newNotifyScenario(t, teamRoutes, "finished")
	s.sendForNode(events.NodeNotReady, events.CauseNodeLost)
	lost := s.cause(events.CauseNodeLost)
	lost.Node = s.node
	s.taskBecomes(events.StateFailed, lost)
	s.wait(time.Minute)
	s.wantDelivered("ml", "updated")

	s = newNotifyScenario(t, teamRoutes, "finished")
	s.task.Annotations["taskwire.io/alerts"] = "off"
	s.taskBecomes(events.StateFailed, s.cause(events.CauseOOMKilled))
	s.collect(s.core.Flush())
	s.wantMessages("ml", "Job ml/llm has failed: Why.")
}

func TestAMistypedMomentIsSaidOnceByTheTasksRoute(t *testing.T) {
	s := newNotifyScenario(t, teamRoutes, "strated, finished")
	s.sendForTask(events.TaskCreated, nil, nil)
	s.taskBecomes(events.StateRunning, nil)
	s.taskBecomes(events.StateSucceeded, nil)

	complaint := s.alerts[0].Data.Alert.Title
	if !strings.Contains(complaint, `"strated" is ignored. Write "started"`) {
		t.Errorf("the first message is %q", complaint)
	}
	s.wantMessages("ml", complaint, hasSucceeded)
}
