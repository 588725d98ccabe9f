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
	l := newStream(t)
	task, pod, node := eventstest.Sample(events.TaskFailed), eventstest.Sample(events.PodFailed), eventstest.Sample(events.NodeNotReady)
	pod.Data.Task = &events.Task{TaskRef: task.Data.Task.TaskRef}
	l.publish(pod, task, node)
	archive := l.startArchiver()

	var got []events.Data
	keep := func(_ context.Context, d events.Data) error {
		got = append(got, d)
		return nil
	}
	must(archive.Tasks(t.Context(), nil, keep))(t)
	must(archive.Pods(t.Context(), nil, keep))(t)
	must(archive.Nodes(t.Context(), nil, keep))(t)
	want := []events.Data{
		{Cluster: "prod", Namespace: "ml", Task: task.Data.Task, Cause: task.Data.Cause},
		{Cluster: "prod", Namespace: "ml", Task: &events.Task{TaskRef: events.TaskRef{ID: task.Data.Task.ID, Attempt: 1}}, Pod: pod.Data.Pod, Cause: pod.Data.Cause},
		{Cluster: "prod", Node: node.Data.Node, Cause: node.Data.Cause},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	archive.Token = "wrong"
	if _, err := archive.Tasks(t.Context(), nil, keep); err == nil || !strings.Contains(err.Error(), "401") {
		t.Errorf("a wrong token gave: %v", err)
	}
}
