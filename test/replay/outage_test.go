package replay

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestADumpOfALostRackGivesOneAlert(t *testing.T) {
	const nodeFormat = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "gpu-%[1]d", "uid": "%[1]d",
		"creationTimestamp": "2026-01-01T00:00:00Z", "labels": {"topology.kubernetes.io/zone": "eu-1a"}},
		"status": {"conditions": [{"type": "Ready", "status": "Unknown", "lastTransitionTime": %[2]q}]}}`

	// One node has been down for a day, and then 23 are lost within a minute.
	nodes := []string{fmt.Sprintf(nodeFormat, 99, "2026-01-02T03:00:00Z")}
	for i := range 23 {
		nodes = append(nodes, fmt.Sprintf(nodeFormat, i, fmt.Sprintf("2026-01-03T03:00:%02dZ", 2*i)))
	}
	dump := `{"apiVersion": "v1", "kind": "List", "items": [` + strings.Join(nodes, ",") + "]}\n"

	titleByAlert := map[string]string{}
	player := newPlayer(func(event *events.Event) {
		if alert := event.Data.Alert; alert != nil {
			titleByAlert[alert.ID] = alert.Title
		}
	})
	if err := player.PlayFiles(t.Context(), []string{"-"}, strings.NewReader(dump), func() {}); err != nil {
		t.Fatal(err)
	}

	want := []string{"Cluster test: 23 nodes in zone eu-1a were lost.", "Node gpu-99 on test stopped responding."}
	if got := slices.Sorted(maps.Values(titleByAlert)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
