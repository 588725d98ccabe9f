package explain

import (
	"cmp"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// Wait is the time that the task was held up by one thing.
type Wait struct {
	For      string `json:"for"`
	Resource string `json:"resource,omitempty"`
	// Seconds includes a spell that is still going on.
	Seconds float64 `json:"seconds"`
	Ongoing bool    `json:"ongoing,omitempty"`
	Summary string  `json:"summary"`
}

// awaited says in words what a wait's code stands for.
var awaited = map[string]string{
	"suspended": "while suspended", "gate": "at a scheduling gate", "insufficient": "for room on a node",
	"taint": "for a node whose taints it tolerates", "cordoned": "for a node that is not cordoned",
	"node_affinity": "for a node that matches its selector", "pod_affinity": "for a node that suits its pod affinity",
	"topology": "for its topology spread", "ports": "for a free host port", "storage": "for storage", "device": "for a device",
	"gang": "for its whole gang", "quota": "for quota", "quota_exceeded": "for more quota than its queue has",
	"no_nodes": "for any node", "scheduler_error": "for a failing scheduler", "other": "for the scheduler",
	"unschedulable": "for the scheduler", "image_pull": "for its image", "volume": "for a volume",
	"config_error": "for a Secret or ConfigMap", "sandbox": "for its pod's sandbox", "create_failed": "for its pods to be created",
	"start_error": "for a container that would not start", "node_lost": "on a lost node",
}

func waits(task *api.TaskDetail, now time.Time) []Wait {
	var all []Wait
	for _, w := range task.Waits {
		wait := Wait{For: w.For, Resource: w.Resource, Seconds: w.Seconds}
		if !w.Since.IsZero() {
			wait.Ongoing = !task.State.Ended()
			wait.Seconds += max(cmp.Or(task.FinishedAt, task.DeletedAt, now).Sub(w.Since).Seconds(), 0)
		}
		what := cmp.Or(awaited[w.For], "for "+w.For)
		if w.Resource != "" && w.For == "insufficient" {
			what = "for free " + w.Resource
		} else if w.Resource != "" {
			what += " (" + w.Resource + ")"
		}
		span := Span(time.Duration(wait.Seconds * float64(time.Second)))
		if wait.Ongoing {
			span += " so far"
		}
		if wait.Summary = span + " " + what; wait.Ongoing || wait.Seconds >= 0.5 {
			all = append(all, wait)
		}
	}
	slices.SortStableFunc(all, func(a, b Wait) int { return cmp.Compare(b.Seconds, a.Seconds) })
	return all
}
