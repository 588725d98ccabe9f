package teams

import (
	"fmt"
	"math/rand/v2"

	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/pkg/events/eventstest"
)

// changeTypes are the types that randomChanges chooses from.
var changeTypes = []events.Type{
	events.TaskCreated, events.TaskRunning, events.TaskInterrupted, events.TaskFailed, events.TaskSucceeded,
	events.TaskDeleted, events.PodRunning, events.PodRestarted, events.PodFailed, events.AlertOpened,
}

// randomChanges makes up events about many tasks. Each task gets only a few, so that an event that is missed is
// seldom made good by a later one.
type randomChanges struct {
	random *rand.Rand
	tasks  int
}

func newRandomChanges(random *rand.Rand) *randomChanges { return &randomChanges{random: random} }

func (c *randomChanges) newTask() events.Event {
	c.tasks++
	return c.event(events.TaskCreated, c.tasks)
}

// next returns any kind of event. A third of them are the first that is heard of their task.
func (c *randomChanges) next() events.Event {
	eventType := changeTypes[c.random.IntN(len(changeTypes))]
	if c.random.IntN(3) == 0 {
		c.tasks++
		return c.event(eventType, c.tasks)
	}
	return c.event(eventType, 1+c.random.IntN(c.tasks))
}

func (c *randomChanges) event(eventType events.Type, taskNumber int) events.Event {
	sample := eventstest.Sample(eventType)
	data := sample.Data
	data.Namespace = fmt.Sprint("team-", taskNumber%3)
	data.Task.ID = fmt.Sprint("task-", taskNumber)
	data.Task.Name = fmt.Sprint("tâche-'", taskNumber)
	data.Task.User = fmt.Sprint("user-", c.random.IntN(1000))
	if taskNumber%5 == 0 {
		data.Task.ExternalID = fmt.Sprint("run-", taskNumber)
		data.Task.Parent = &events.ObjectRef{Kind: "CronJob", Name: "nightly"}
	}
	if data.Pod != nil {
		data.Pod.UID = fmt.Sprint(data.Task.ID, "-", c.random.IntN(3))
		data.Pod.Restarts = c.random.IntN(5)
	}
	return events.New(sample.ID, eventType, sample.Time, data)
}
