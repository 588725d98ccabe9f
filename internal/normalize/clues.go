package normalize

import (
	"slices"
	"strings"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

const maxClues = 8

// clues are the causes that show only in Kubernetes Events. They are kept apart
// from their pod or task, which may arrive before or after them.
type clues struct {
	About   string    `json:"about"`
	List    []clue    `json:"list"`
	Expires time.Time `json:"expires"`
}

type clue struct {
	Code      events.CauseCode `json:"code"`
	Container string           `json:"container,omitempty"`
	Reason    string           `json:"reason,omitempty"`
	Message   string           `json:"message,omitempty"`
	// Run and Signature are what one instance's last lines showed.
	Run       int               `json:"run,omitempty"`
	Signature *events.Signature `json:"signature,omitempty"`
	First     time.Time         `json:"first"`
	Last      time.Time         `json:"last"`
}

// clueIn reads an Event as a clue, or returns nil.
func clueIn(e *events.KubeEvent, at time.Time) *clue {
	found := &clue{Reason: e.Reason, Message: e.Message, First: earlier(e.FirstAt, at), Last: at}
	switch onPod := e.Object.Kind == "Pod"; {
	case !onPod && e.Reason == "FailedCreate":
		found.Code = events.CauseCreateFailed
	case e.Object.Kind == volcanoGroup.Kind && containsAny(e.Message, "queue resource quota", "is overused"),
		onPod && e.Reason == "FilteringFailed" && strings.Contains(e.Message, "("):
		found.Code = events.CauseUnschedulable
	case !onPod:
		return nil
	case e.Reason == "FailedMount", e.Reason == "FailedAttachVolume", e.Reason == "FailedMapVolume":
		// A busy kubelet says this once or twice of pods that are fine.
		if e.Count < 3 && containsAny(e.Message, "failed to sync", "not registered") {
			return nil
		}
		found.Code = events.CauseVolume
	case e.Reason == "FailedCreatePodSandBox", e.Reason == "NetworkNotReady":
		found.Code = events.CauseSandbox
	case e.Reason == "NodeNotReady":
		found.Code = events.CauseNodeLost
	case e.Reason == "Killing" && strings.Contains(e.Message, " probe"):
		found.Code, found.Container, found.Reason = events.CauseProbeFailed, e.Container, "liveness"
		if words := strings.Fields(e.Message); found.Container == "" && len(words) > 1 {
			found.Container = words[1] // "Container NAME failed liveness probe, will be restarted"
		}
		if strings.Contains(e.Message, "startup probe") {
			found.Reason = "startup"
		}
	default:
		return nil
	}
	return found
}

func (cs *clues) find(code events.CauseCode, container string) *clue {
	if cs == nil {
		return nil
	}
	for i := range cs.List {
		if found := &cs.List[i]; found.Code == code && found.Container == container {
			return found
		}
	}
	return nil
}

// with returns the clues and one more. A repeat keeps the first one's words, so
// that a cause does not change with every generated name in them.
func (cs *clues) with(about string, add clue, now time.Time) *clues {
	next := &clues{About: about, Expires: now.Add(clueLife)}
	if cs != nil {
		next.List = slices.Clone(cs.List)
	}
	if known := next.find(add.Code, add.Container); known != nil {
		if add.First.Sub(known.Last) > 2*healthyRun || add.Run > known.Run {
			*known = add
		} else if add.Code == events.CauseUnschedulable {
			known.Message = add.Message
		}
		known.First, known.Last = earlier(known.First, add.First), later(known.Last, add.Last)
	} else if len(next.List) < maxClues {
		next.List = append(next.List, add)
	}
	return next
}

func (c *clue) cause(fault events.Fault, format string, args ...any) *events.Cause {
	cause := newCause(c.Code, fault, c.Reason, c.Message, format, args...)
	cause.At = c.First
	return cause
}

func (c *Core) cluesAbout(p *pod) *clues {
	if found := c.clues[p.Pod.UID]; found != nil || p.Mirror == "" {
		return found
	}
	return c.clues[p.Mirror]
}

func (c *Core) putClues(cs *clues) {
	c.clues[cs.About] = cs
	c.timers.expiries.set(timerKey{someClues, cs.About}, cs.Expires, Origin{})
}
