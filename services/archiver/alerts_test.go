package archiver_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestAnOutageIsFoundByTheTasksThatItTook(t *testing.T) {
	h := newHarness(t)
	ours := events.AlertTask{
		TaskRef: events.TaskRef{ID: "ours"}, Namespace: "ml", Pods: 2, UnlistedTasks: 4, UnlistedPods: 8,
	}
	theirs := events.AlertTask{TaskRef: events.TaskRef{ID: "theirs"}, Namespace: "secret", Pods: 1}
	outage := clusterWideAlertEvent("outage", "2 nodes were lost. 6 tasks are affected.", theirs, ours)
	outage.Data.Alert.TaskCount = 6
	outage.Data.Alert.Nodes = []string{"a", "b"}
	outage.Data.Alert.NodeSinks = []string{"secret-sink"}
	h.publish(outage, clusterWideAlertEvent("idle", "Node n was lost."))
	r := h.start()
	h.awaitArchived()

	r.wantLists(api.AlertsPath, "id", map[string]string{
		"namespace=ml":     "outage",
		"namespace=secret": "outage",
		"namespace=web":    "",
		"task=theirs":      "outage",
		"task=other":       "",
	})
	var overview api.Overview
	if r.get(api.OverviewPath+"?namespace=ml", &overview); overview.OpenAlerts != 1 {
		t.Errorf("the overview of ml counts %d open alerts, want 1", overview.OpenAlerts)
	}

	limited := newDirectAPI(t, h.databaseURL).withScope([]string{"ml"})
	_, body := limited.get(api.AlertsPath + "?namespace=ml")
	var list api.List[api.Alert]
	must(t, json.Unmarshal([]byte(body), &list))
	if len(list.Items) != 1 || strings.Contains(body, "secret") || strings.Contains(body, "theirs") {
		t.Fatalf("a token for ml got %s", body)
	}
	if got := list.Items[0]; got.Title != "2 nodes were lost. 5 tasks are affected." || got.Pods != 10 {
		t.Errorf("a token for ml should see its 5 tasks and 10 pods, but got %s", body)
	}

	// The filters must not tell it who else the outage has hit.
	for target, want := range map[string]string{
		api.AlertsPath + "?namespace=secret":   `"items":[]`,
		api.AlertsPath + "?task=theirs":        `"items":[]`,
		api.OverviewPath + "?namespace=secret": `"openAlerts":0`,
	} {
		if _, body := limited.get(target); !strings.Contains(body, want) {
			t.Errorf("%s gave a token for ml %s", target, body)
		}
	}
}
