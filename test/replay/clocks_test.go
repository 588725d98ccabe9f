package replay

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestANodesWrongClockDoesNotMoveTheRecordingsClock(t *testing.T) {
	const failureFormat = `{"type": "ADDED", "object": {"apiVersion": "v1", "kind": "Pod",
		"metadata": {"name": %[1]q, "uid": %[1]q, "namespace": "ml", "creationTimestamp": "2026-01-01T00:00:00Z",
			"ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": "j", "controller": true}],
			"managedFields": [{"subresource": "status", "time": %[2]q}]},
		"spec": {"nodeName": %[1]q, "restartPolicy": "Never"},
		"status": {"phase": "Failed", "containerStatuses": [
			{"name": "main", "state": {"terminated": {"exitCode": 1, "finishedAt": %[3]q}}}]}}}`
	watch := fmt.Sprintf(failureFormat, "first", "2026-01-01T01:00:00Z", "2029-01-01T01:00:00Z") + "\n" +
		fmt.Sprintf(failureFormat, "second", "2026-01-01T01:00:20Z", "2026-01-01T01:00:20Z") + "\n"
	end := time.Date(2026, 1, 1, 2, 0, 0, 0, time.UTC)

	var blamed []string
	player := newPlayer(func(event *events.Event) {
		if event.Data.ObservedAt.After(end) {
			t.Errorf("%s was observed at %v", event.Type, event.Data.ObservedAt)
		}
		if event.Type == events.AlertOpened {
			blamed = append(blamed, event.Data.Cause.Pod)
		}
	})
	if err := player.PlayFiles(t.Context(), []string{"-"}, strings.NewReader(watch), func() {}); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(blamed, []string{"first"}) {
		t.Errorf("the alerts blame %q, want only the first pod", blamed)
	}
}
