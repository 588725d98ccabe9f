package explain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

const maxGroups = 4

// Group is the pods that met one fate.
type Group struct {
	Pods    int    `json:"pods"`
	Summary string `json:"summary"`
}

// fate is a verb phrase for one pod, and for several.
type fate struct{ one, many string }

func did(phrase string) fate { return fate{phrase, phrase} }

func was(phrase string) fate { return fate{"was " + phrase, "were " + phrase} }

var fates = map[events.CauseCode]fate{
	events.CauseOOMKilled:         did("ran out of memory"),
	events.CauseStartError:        did("could not start"),
	events.CauseProbeFailed:       was("killed after a failed probe"),
	events.CauseEvicted:           was("evicted"),
	events.CausePreempted:         was("preempted"),
	events.CauseNodeLost:          was("on a node that was lost"),
	events.CauseNodeShutdown:      was("on a node that shut down"),
	events.CauseAdmissionRejected: was("refused by a node"),
	events.CauseDeadlineExceeded:  did("ran past a deadline"),
}

func fateOf(pod *api.Pod) fate {
	switch cause := pod.Cause; {
	case pod.State == events.StateSucceeded:
		return did("succeeded")
	case pod.State == events.StateStopped:
		return was("stopped")
	case pod.State == events.StateUnknown:
		return did("vanished unseen")
	case pod.State == events.StateRunning, pod.State == events.StateTerminating:
		return fate{"is " + string(pod.State), "are " + string(pod.State)}
	case !pod.State.Ended():
		return fate{"has not started", "have not started"}
	case cause == nil:
		return did("failed")
	case cause.Code == events.CauseExitCode && cause.ExitCode != nil:
		return did(fmt.Sprintf("exited with code %d", *cause.ExitCode))
	default:
		return cmp.Or(fates[cause.Code], did("failed with cause "+string(cause.Code)))
	}
}

type crowd struct {
	fate
	pods   int
	failed bool
	last   time.Time
}

// followers sums up the attempt's other pods, less those that had finished before
// the first failure. Failures come first, and then the larger group.
func followers(task *api.TaskDetail, first *FocusPod) []Group {
	var crowds []crowd
	for i := range task.Pods {
		pod := &task.Pods[i]
		failed := pod.State == events.StateFailed
		over := !failed && pod.State.Ended() && cmp.Or(pod.FinishedAt, pod.DeletedAt).Before(first.At)
		if pod.UID == first.UID || over || pod.State.Ended() && pod.Attempt < task.Attempt {
			continue
		}
		fate := fateOf(pod)
		at := slices.IndexFunc(crowds, func(c crowd) bool { return c.fate == fate })
		if at < 0 {
			at, crowds = len(crowds), append(crowds, crowd{fate: fate, failed: failed})
		}
		if crowds[at].pods++; pod.FinishedAt.After(crowds[at].last) {
			crowds[at].last = pod.FinishedAt
		}
	}
	weight := map[bool]int{true: 1}
	slices.SortFunc(crowds, func(a, b crowd) int {
		return cmp.Or(weight[b.failed]-weight[a.failed], b.pods-a.pods, cmp.Compare(a.many, b.many))
	})
	if len(crowds) > maxGroups {
		rest := crowd{fate: did("fared in other ways")}
		for _, c := range crowds[maxGroups-1:] {
			rest.pods += c.pods
		}
		crowds = append(crowds[:maxGroups-1], rest)
	}
	var groups []Group
	for _, c := range crowds {
		groups = append(groups, Group{c.pods, c.sentence(first.At)})
	}
	return groups
}

func (c crowd) sentence(since time.Time) string {
	words := Count(c.pods, "other pod") + " " + c.many
	if c.pods == 1 {
		words = "1 other pod " + c.one
	}
	if !since.IsZero() && !c.last.Before(since) {
		words += " within " + Span(max(c.last.Sub(since), time.Second))
	}
	return words
}
