package alerting

import (
	"fmt"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// growingTask is a task that has gained an unschedulable pod every two seconds. Unlike a scenario, it does not check
// the state after each step.
type growingTask struct {
	core   *Core
	now    time.Time
	task   events.Task
	alerts []*events.Event
}

func newGrowingTask(t *testing.T, pods int) *growingTask {
	g := &growingTask{core: New(newScenario(t).core.cfg), now: start, task: runningJob("sweep", "sweep")}
	cause := &events.Cause{Code: events.CauseUnschedulable, Summary: "No node has room.", At: start}
	for i := range pods {
		pod := &events.Pod{UID: fmt.Sprint(i), Name: fmt.Sprint(i), State: events.StateUnschedulable}
		g.send(events.PodUnschedulable, pod, cause)
		g.wait(2 * time.Second)
	}
	return g
}

func (g *growingTask) send(eventType events.Type, pod *events.Pod, cause *events.Cause) {
	data := events.Data{Cluster: defaultCluster, Namespace: "ml", Task: new(g.task), Pod: pod, Cause: cause}
	g.collect(g.core.Handle(new(events.New(g.now.String(), eventType, g.now, data)), g.now))
}

func (g *growingTask) wait(d time.Duration) {
	g.now = g.now.Add(d)
	g.collect(g.core.Tick(g.now))
}

func (g *growingTask) collect(records []record.Record) {
	for _, r := range records {
		if r.Event != nil {
			g.alerts = append(g.alerts, r.Event)
		}
	}
}

func TestTheUpdatesOfAGrowingTaskCountEachPodABoundedNumberOfTimes(t *testing.T) {
	const pods = 5000
	g := newGrowingTask(t, pods)
	g.wait(3 * time.Minute)
	g.wait(3 * time.Minute)

	counted := 0
	for _, alert := range g.alerts {
		counted += alert.Data.Alert.Pods
	}
	// An update every 30 s would count each pod 160 times.
	if counted > 80*pods {
		t.Errorf("%d updates counted %d pods", len(g.alerts), counted)
	}
	if last := lastAlert(g.alerts).Pods; last != pods {
		t.Errorf("the last update has %d pods", last)
	}
}

func TestALargeTasksFailureDoesNotWaitForTheNextUpdateAboutItsPods(t *testing.T) {
	g := newGrowingTask(t, 3000)

	g.task.State = events.StateFailed
	g.send(events.TaskFailed, nil, &events.Cause{Code: events.CauseDeadlineExceeded, Summary: "Too late.", At: g.now})
	g.wait(updateDebounce)

	if last := g.alerts[len(g.alerts)-1]; last.Data.Cause.Code != events.CauseDeadlineExceeded {
		t.Errorf("the alert still says %s", last.Data.Cause.Code)
	}
}
