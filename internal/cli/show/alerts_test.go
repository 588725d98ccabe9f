package show

import (
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestAnOutageIsListedByItsSize(t *testing.T) {
	for nodesDown, want := range map[int]string{23: "23 nodes  ", 1: "23 nodes, 1 still down  ", 0: "23 nodes  "} {
		alert := &api.Alert{Alert: events.Alert{Name: "prod", Title: "Lost.", NodeCount: 23, NodesDown: nodesDown}}

		var table strings.Builder
		must(t, noColour.Table(&table, []Row{Alert(alert, time.Now())}, Layout{}))

		if !strings.Contains(table.String(), want) || strings.Count(table.String(), "NAME ") != 1 {
			t.Errorf("with %d nodes down:\n%s", nodesDown, &table)
		}
	}
}
