package web

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services"
)

const (
	gangName = "llm"
	gangSize = 8

	// Each run lasts runInterval from the creation of its pods to its failure. They take downtime to start.
	runInterval = time.Hour
	downtime    = 5 * time.Minute
)

// gangCauses are the causes of a gang's interruptions, in turn.
var gangCauses = []events.Cause{
	{Code: events.CauseNodeLost, Fault: events.FaultInfrastructure, Summary: "Its node stopped responding."},
	{Code: events.CauseOOMKilled, Fault: events.FaultUser, Summary: "Container main ran out of memory."},
	{Code: events.CauseNodeLost, Fault: events.FaultInfrastructure, Summary: "Its node stopped responding."},
	{Code: events.CausePreempted, Fault: events.FaultInfrastructure, Summary: "The scheduler preempted it."},
}

// gang publishes the events of a training job that is re-created again and again. A real API server would date all
// its pods now, and the page needs a history of days.
type gang struct {
	t        *testing.T
	stream   jetstream.JetStream
	revision uint64
	task     events.Task
	// pods are those of the latest run.
	pods []events.Pod
}

// newGang creates the stream, and starts the gang's first run.
func newGang(t *testing.T, natsURL string) *gang {
	t.Helper()
	created, err := journal.Open(t.Context(), services.NATS{URL: natsURL}, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	created.Close()

	conn, err := nats.Connect(natsURL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	stream, err := jetstream.New(conn)
	if err != nil {
		t.Fatal(err)
	}

	g := &gang{t: t, stream: stream, task: events.Task{
		TaskRef:     events.TaskRef{ID: gangName, Kind: "JobSet", Name: gangName, Attempt: 1},
		State:       events.StateRunning,
		Annotations: map[string]string{events.CheckpointAnnotation: "often"},
		Replicas:    &events.Replicas{Wanted: new(gangSize), Current: gangSize},
		Pods:        &events.PodCounts{Running: gangSize},
		CreatedAt:   time.Now().Add(-52 * runInterval),
	}}
	g.publish(events.TaskRunning, g.task.CreatedAt, events.Data{})
	g.startRun(g.task.CreatedAt)
	return g
}

func (g *gang) startRun(at time.Time) {
	g.pods = nil
	for rank := range gangSize {
		pod := events.Pod{
			UID:         rand.Text(),
			Name:        fmt.Sprint(gangName, "-", rank),
			State:       events.StateRunning,
			Rank:        &rank,
			Node:        fmt.Sprint("gpu-", rank),
			CreatedAt:   at,
			ScheduledAt: at,
			StartedAt:   at.Add(downtime),
		}
		g.pods = append(g.pods, pod)
		g.publish(events.PodRunning, pod.StartedAt, events.Data{Pod: &pod})
	}
}

// interrupt has the rank whose turn it is fail, stops the others, and starts the next run.
func (g *gang) interrupt() {
	number := g.task.InterruptionCount + 1
	first := g.pods[number%gangSize]
	at := first.CreatedAt.Add(runInterval)
	cause := gangCauses[number%len(gangCauses)]
	cause.At, cause.Container = at, "main"
	cause.Pod, cause.Node, cause.Rank = first.Name, first.Node, first.Rank

	for _, pod := range g.pods {
		pod.FinishedAt = at
		if pod.UID == first.UID {
			pod.State = events.StateFailed
			g.publish(events.PodFailed, at, events.Data{Pod: &pod, Cause: &cause})
		} else {
			pod.State = events.StateStopped
			g.publish(events.PodStopped, at, events.Data{Pod: &pod})
		}
	}
	line := fmt.Sprintf("the last line of run %d %s", number, hostileMessage)
	log := &events.Log{Name: first.Name, PodUID: first.UID, Container: cause.Container, Run: 1, Lines: []string{line}}
	g.publish(events.LogCaptured, at, events.Data{Log: log})
	g.startRun(at)

	g.task.InterruptionCount = number
	g.task.FirstFailure = &events.Failure{UID: first.UID, Pod: first.Name, Node: first.Node, Rank: first.Rank, At: at}
	g.publish(events.TaskInterrupted, at, events.Data{Interruption: &events.Interruption{
		Number:    number,
		Cause:     &cause,
		PodUID:    first.UID,
		At:        at,
		ResumedAt: at.Add(downtime),
	}})
}

// publish publishes an event of the gang's task.
func (g *gang) publish(eventType events.Type, at time.Time, data events.Data) {
	g.t.Helper()
	data.Namespace = namespace
	data.Task = &g.task
	g.publishWithoutTask(eventType, at, data)
}

func (g *gang) publishWithoutTask(eventType events.Type, at time.Time, data events.Data) {
	g.t.Helper()
	g.revision++
	data.Cluster = "default"
	data.ObservedAt = at
	data.Revision = g.revision

	event := events.New(rand.Text(), eventType, at, data)
	body, err := json.Marshal(event)
	if err != nil {
		g.t.Fatal(err)
	}
	if _, err := g.stream.Publish(g.t.Context(), event.NATSSubject(), body); err != nil {
		g.t.Fatal(err)
	}
}
