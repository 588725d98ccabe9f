package web

import (
	"fmt"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestAnOutageIsListedUnderATeamsNamespaceAndLeadsToItsTask(t *testing.T) {
	t.Parallel()
	server := testenv.NATS(t)
	gang := newGang(t, server.URL())
	b, origin := startArchiverAndBrowser(t, server.URL())

	outage := events.Alert{
		ID:        "outage",
		Name:      "default",
		Rule:      "node-lost",
		Severity:  events.SeverityWarning,
		Title:     "23 nodes in zone eu-1a were lost. 1 task is affected.",
		OpenedAt:  time.Now(),
		Tasks:     []events.AlertTask{{TaskRef: gang.task.TaskRef, Namespace: namespace}},
		TaskCount: 1,
		NodeCount: 23,
		NodesDown: 23,
	}
	for i := range outage.NodeCount {
		outage.Nodes = append(outage.Nodes, fmt.Sprint("gpu-", i))
	}
	gang.publishWithoutTask(events.AlertOpened, time.Now(), events.Data{Alert: &outage})

	b.open(origin + "/alerts?namespace=" + namespace)
	b.waitForText(".rows li", "Nodes: gpu-0, gpu-1, gpu-2, gpu-3, gpu-4, and 18 more")

	outage.NodesDown = 2
	gang.publishWithoutTask(events.AlertUpdated, time.Now(), events.Data{Alert: &outage})
	b.waitForText(".rows li", "Still down: gpu-0, gpu-1")
	b.waitForCount(`.rows a[href^="/nodes/"]`, 2)

	b.activate(".rows a", namespace+"/"+gangName)
	b.waitForText("h1", gangName)
}
