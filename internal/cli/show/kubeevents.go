package show

import (
	"cmp"
	"strings"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// KubeEvent is the row of a Kubernetes Event.
func KubeEvent(e *api.Event) Row {
	event, task := cmp.Or(e.Data.Event, &events.KubeEvent{}), cmp.Or(e.Data.Task, &events.Task{})
	return Row{
		{"cluster", always, e.Data.Cluster},
		{"namespace", always, e.Data.Namespace},
		{"time", always, e.Time},
		{"type", always, e.Type.Verb()},
		{"reason", always, event.Reason},
		{"object", always, strings.ToLower(event.Object.Kind) + "/" + event.Object.Name},
		{"count", detail, event.Count},
		{"node", detail, event.Node},
		{"source", detail, event.Reporter},
		{"task", detail, task.Name},
		{"task_id", sheet, task.ID},
		{"message", always, event.Message},
	}
}
