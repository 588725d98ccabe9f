package explain

import (
	"cmp"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// minWaitSeconds hides a finished wait that would be written as "0 s".
const minWaitSeconds = 0.5

// Wait is the total time that the task spent waiting for one thing.
type Wait struct {
	// For is a code for what the task waited for, such as quota or image_pull.
	For      string `json:"for"`
	Resource string `json:"resource,omitempty"`
	// Seconds is the total time. If the task is still waiting, it includes the time so far.
	Seconds float64 `json:"seconds"`
	// Ongoing is true if the task is still waiting for this.
	Ongoing bool `json:"ongoing,omitempty"`
	// Summary says it in words, such as "5 min 5 s so far for free nvidia.com/gpu".
	Summary string `json:"summary"`
}

// waitPhrases has the words that follow a wait's duration, by the wait's code.
var waitPhrases = map[string]string{
	// The task is held back on purpose.
	"suspended": "while suspended",
	"gate":      "at a scheduling gate",

	// The scheduler or a queue gave a reason.
	"insufficient":    "for room on a node",
	"taint":           "for a node whose taints it tolerates",
	"cordoned":        "for a node that is not cordoned",
	"node_affinity":   "for a node that matches its selector",
	"pod_affinity":    "for a node that suits its pod affinity",
	"topology":        "for its topology spread",
	"ports":           "for a free host port",
	"storage":         "for storage",
	"device":          "for a device",
	"gang":            "for its whole gang",
	"quota":           "for quota",
	"admission_check": "for an admission check",
	"quota_exceeded":  "for more quota than its queue has",
	"no_nodes":        "for any node",
	"scheduler_error": "for a failing scheduler",
	"other":           "for the scheduler",

	// The code is that of the task's cause.
	"unschedulable": "for the scheduler",
	"image_pull":    "for its image",
	"volume":        "for a volume",
	"config_error":  "for a Secret or ConfigMap",
	"sandbox":       "for its pod's sandbox",
	"create_failed": "for its pods to be created",
	"start_error":   "for a container that would not start",
	"node_lost":     "on a lost node",
	"preempted":     "in its queue after a preemption",
	"evicted":       "in its queue after an eviction",
}

// describeWaits returns the task's waits, the longest first.
func describeWaits(task *api.TaskDetail, now time.Time) []Wait {
	var waits []Wait
	for _, recorded := range task.Waits {
		wait := totalWait(recorded, task, now)
		if wait.Ongoing || wait.Seconds >= minWaitSeconds {
			wait.Summary = wait.sentence()
			waits = append(waits, wait)
		}
	}
	slices.SortStableFunc(waits, func(a, b Wait) int { return cmp.Compare(b.Seconds, a.Seconds) })
	return waits
}

// totalWait adds the open period of a wait, if it has one, to the periods that are over. The open period lasts until
// the task ended, or else until now.
func totalWait(recorded events.Wait, task *api.TaskDetail, now time.Time) Wait {
	wait := Wait{For: recorded.For, Resource: recorded.Resource, Seconds: recorded.Seconds}
	if recorded.Since.IsZero() {
		return wait
	}
	end := cmp.Or(task.FinishedAt, task.DeletedAt, now)
	wait.Seconds += max(end.Sub(recorded.Since).Seconds(), 0)
	wait.Ongoing = !task.State.Ended()
	return wait
}

func (w Wait) sentence() string {
	length := FormatDuration(time.Duration(w.Seconds * float64(time.Second)))
	if w.Ongoing {
		length += " so far"
	}
	return length + " " + w.phrase()
}

func (w Wait) phrase() string {
	phrase, known := waitPhrases[w.For]
	if !known {
		phrase = "for " + w.For
	}
	switch {
	case w.Resource == "":
		return phrase
	case w.For == "insufficient":
		return "for free " + w.Resource
	}
	return phrase + " (" + w.Resource + ")"
}
