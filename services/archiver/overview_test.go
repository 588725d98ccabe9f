package archiver_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestTheOverviewAndItsRevisionFollowTheEvents(t *testing.T) {
	h := newHarness(t)
	r := h.start()
	r.awaitReady()
	whenEmpty := r.revision()
	if whenEmpty == "" {
		t.Error("an empty archive has no revision")
	}

	// Alerts come from the notifier, so this one must not make its cluster look as if it had a watcher.
	resolved := alertEvent("over", events.AlertResolved)
	resolved.Data.Alert.OpenedAt = hour(1)
	resolved.Data.Alert.ResolvedAt = hour(2)
	resolved.Data.Cluster = "only-alerts"
	h.publish(
		taskEvent("a", events.StateRunning),
		taskEvent("b", events.StatePending),
		taskEvent("c", events.StateSuspended),
		resolved,
		alertEvent("open", events.AlertOpened),
		failedTaskEvent("d", hour(0), hour(1), outOfMemory),
		failedTaskEvent("e", hour(0), hour(1), outOfMemory),
		failedTaskEvent("f", hour(0), hour(23), nil),
		failedTaskEvent("g", hour(0), hour(24), outOfMemory), // This is just outside the overview's window.
	)
	h.awaitArchived()
	// This is longer ago than api.FreshFor, so the cluster "prod" is no longer fresh.
	h.sql(`UPDATE taskwire.feeds SET heard_at = now() - interval '3 minutes'`)
	afterEvents := r.revision()
	if afterEvents == whenEmpty {
		t.Errorf("events left the revision at %q", whenEmpty)
	}

	heartbeat := heartbeatEvent()
	heartbeat.Data.Cluster = "quiet"
	h.publish(heartbeat)
	h.awaitArchived()
	if got := r.revision(); got != afterEvents {
		t.Errorf("a heartbeat changed the revision from %q to %q", afterEvents, got)
	}

	h.publish(alertEvent("open", events.AlertUpdated))
	h.awaitArchived()
	if r.revision() == afterEvents {
		t.Errorf("another event left the revision at %q", afterEvents)
	}

	overview, err := r.client.Overview(t.Context(), api.Query{Until: rfc3339(hour(24))})
	must(t, err)
	if overview.Running != 1 || overview.Waiting != 2 || overview.Failed != 3 || overview.OpenAlerts != 1 {
		t.Errorf("want 1 running, 2 waiting, 3 failed and 1 open alert in %+v", overview)
	}
	if overview.StepSeconds != 3600 || len(overview.Failures) != 24 {
		t.Fatalf("the failures are in %d steps of %d seconds", len(overview.Failures), overview.StepSeconds)
	}
	for step, want := range map[int]string{0: "map[]", 1: "map[oom_killed:2]", 23: "map[unknown:1]"} {
		if got := fmt.Sprint(overview.Failures[step].Causes); got != want {
			t.Errorf("the causes in step %d are %s, want %s", step, got, want)
		}
	}
	var clusters []string
	for _, status := range overview.Clusters {
		clusters = append(clusters, fmt.Sprintf("%s fresh=%t", status.Cluster, status.Fresh))
	}
	if want := []string{"prod fresh=false", "quiet fresh=true"}; !slices.Equal(clusters, want) {
		t.Errorf("the clusters are %q, want %q", clusters, want)
	}

	r.wantLists(api.AlertsPath, "id", map[string]string{
		"since=" + rfc3339(hour(2)): "over open",
		"since=" + rfc3339(hour(3)): "open",
		"until=" + rfc3339(hour(1)): "open",
	})
}

// revision returns the value that clients poll to learn that the archive has changed.
func (r *replica) revision() string {
	r.t.Helper()
	var changes api.Changes
	r.get(api.ChangesPath, &changes)
	return changes.Revision
}
