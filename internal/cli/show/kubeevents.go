package show

import (
	"cmp"
	"strings"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// KubeEvent returns the row of a Kubernetes Event.
func KubeEvent(event *api.Event) Row {
	kubeEvent := cmp.Or(event.Data.Event, &events.KubeEvent{})
	task := cmp.Or(event.Data.Task, &events.Task{})
	object := strings.ToLower(kubeEvent.Object.Kind) + "/" + kubeEvent.Object.Name
	return Row{
		{column: "cluster", in: allFormats, value: event.Data.Cluster},
		{column: "namespace", in: allFormats, value: event.Data.Namespace},
		{column: "time", in: allFormats, value: event.Time},
		{column: "type", in: allFormats, value: event.Type.Verb()},
		{column: "reason", in: allFormats, value: kubeEvent.Reason},
		{column: "object", in: allFormats, value: object},
		{column: "count", in: wideAndCSV, value: kubeEvent.Count},
		{column: "node", in: wideAndCSV, value: kubeEvent.Node},
		{column: "source", in: wideAndCSV, value: kubeEvent.Reporter},
		{column: "task", in: wideAndCSV, value: task.Name},
		{column: "task_id", in: csvFile, value: task.ID},
		{column: "message", in: allFormats, value: kubeEvent.Message},
	}
}
