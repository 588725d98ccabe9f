package eventjson

import (
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// typicalPodEvent is about one running worker of a training job.
func typicalPodEvent() *events.Event {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

	task := &events.Task{
		TaskRef: events.TaskRef{
			ID:         "0b9f6c1e-5d0a-4c57-9a53-7f1c2e8d4b60",
			APIVersion: "batch/v1",
			Kind:       "Job",
			Name:       "train-llm",
			Attempt:    1,
			User:       "ada",
		},
	}
	pod := &events.Pod{
		UID:           "7c1d2f34-8e6b-4a90-b1c5-3d9e0f7a2b48",
		Name:          "train-llm-3-x7k2p",
		State:         events.StateRunning,
		Node:          "gpu-node-17",
		Rank:          new(3),
		Labels:        map[string]string{"team": "research", "app": "train-llm"},
		Requests:      map[string]float64{"cpu": 16, "memory": 64 << 30, "nvidia.com/gpu": 8},
		CreatedAt:     now,
		ScheduledAt:   now,
		StartedAt:     now,
		Phase:         "Running",
		RestartPolicy: "Never",
		Containers: []events.Container{
			{Name: "trainer", Image: "registry.example.com/ml/trainer:1.4.2", State: "running", StartedAt: now},
		},
	}

	event := events.New("5f2b8c0d9e1a4f6b8c7d2e3f4a5b6c7d", events.PodCreated, now, events.Data{
		Cluster:    "prod",
		Namespace:  "ml",
		ObservedAt: now,
		Revision:   3,
		Task:       task,
		Pod:        pod,
	})
	return &event
}

func BenchmarkAppend(b *testing.B) {
	event := typicalPodEvent()
	buf := make([]byte, 0, 4096)
	b.Run("eventjson", func(b *testing.B) {
		repeat(b, func() ([]byte, error) { return Append(buf, event) })
	})
	b.Run("encoding-json", func(b *testing.B) {
		repeat(b, func() ([]byte, error) { return AppendValue(buf, event) })
	})
}

func BenchmarkDecode(b *testing.B) {
	body, err := Append(nil, typicalPodEvent())
	if err != nil {
		b.Fatal(err)
	}
	b.Run("eventjson", func(b *testing.B) {
		repeat(b, func() (events.Event, error) { return Decode(body) })
	})
	b.Run("encoding-json", func(b *testing.B) {
		repeat(b, func() (events.Event, error) { return events.Decode(body) })
	})
}

// repeat measures an operation that must succeed.
func repeat[T any](b *testing.B, operation func() (T, error)) {
	b.ReportAllocs()
	for b.Loop() {
		if _, err := operation(); err != nil {
			b.Fatal(err)
		}
	}
}
