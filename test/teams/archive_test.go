package teams

import (
	"context"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/pkg/events/eventstest"
)

func TestTheArchiveListsWhatTheEventsSaid(t *testing.T) {
	t.Parallel()
	task := eventstest.Sample(events.TaskFailed)
	pod := eventstest.Sample(events.PodFailed)
	pod.Data.Task = &events.Task{TaskRef: task.Data.Task.TaskRef}
	node := eventstest.Sample(events.NodeNotReady)

	c := startServerWithStream(t)
	c.publish(pod, task, node)
	archive := c.startArchiver()

	var got []events.Data
	collect := func(_ context.Context, data events.Data) error {
		got = append(got, data)
		return nil
	}
	must(archive.Tasks(t.Context(), nil, collect))(t)
	must(archive.Pods(t.Context(), nil, collect))(t)
	must(archive.Nodes(t.Context(), nil, collect))(t)

	// A listed pod has only the ID and the attempt of its task.
	taskOfPod := &events.Task{TaskRef: events.TaskRef{ID: task.Data.Task.ID, Attempt: 1}}
	want := []events.Data{
		{Cluster: "prod", Namespace: "ml", Task: task.Data.Task, Cause: task.Data.Cause},
		{Cluster: "prod", Namespace: "ml", Task: taskOfPod, Pod: pod.Data.Pod, Cause: pod.Data.Cause},
		{Cluster: "prod", Node: node.Data.Node, Cause: node.Data.Cause},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	archive.Token = "wrong"
	_, err := archive.Tasks(t.Context(), nil, collect)
	if err == nil || !strings.Contains(err.Error(), "401") {
		t.Errorf("a wrong token gave %v, want status 401", err)
	}
}
