package diagnose

import (
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/internal/normalize/rootcause"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// maxHints bounds the hints about one object.
	maxHints = 16
	// hintLife is how long the API server keeps the Event that gave a hint.
	hintLife = time.Hour
	// newEpisodeAfter is the pause after which the same hint is about new trouble.
	newEpisodeAfter = 2 * healthyRun
)

// The codes of hints that are not named after a cause.
const (
	// removalHintCode says that a scheduler or an autoscaler is taking the pod away.
	removalHintCode events.CauseCode = "removal"
	// claimsHintCode says that the devices of the pod's resource claims cannot be prepared.
	claimsHintCode events.CauseCode = "claims"
	// unhealthyHintCode says that a container has failed a probe for which it can be killed.
	unhealthyHintCode events.CauseCode = "unhealthy"
	// signatureHintCode is the code of a hint that a container's last log lines gave.
	signatureHintCode events.CauseCode = "signature"
	// JobFailedHintCode says that a Job has failed for good. Its status says so too, while the Job exists.
	JobFailedHintCode events.CauseCode = "jobFailed"
)

// Hint is a cause that shows only in a Kubernetes Event or in a log, and not in any
// object's status. Its JSON is a stored format.
type Hint struct {
	Code      events.CauseCode `json:"code"`
	Container string           `json:"container,omitempty"`
	Reason    string           `json:"reason,omitempty"`
	Message   string           `json:"message,omitempty"`
	// Reporter is who has said that the pod is being taken away.
	Reporter string `json:"reporter,omitempty"`
	// Signature and Log are what the log of the container's run number Run showed.
	Run       int               `json:"run,omitempty"`
	Signature *events.Signature `json:"signature,omitempty"`
	Log       *rootcause.Log    `json:"log,omitempty"`
	// First and Last are when the Event first and last occurred.
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

// Hints is all the hints about one object, at most one for each code and container.
// It is never changed once made, and nil is a valid empty set. Its JSON is a stored format.
type Hints struct {
	// About is the UID of a pod or a queue entry, or the id of a task.
	About   string    `json:"about"`
	List    []Hint    `json:"list"`
	Expires time.Time `json:"expires"`
}

// Find returns the hint with a code about a container, or nil. The container is
// empty for a hint about the whole object.
func (h *Hints) Find(code events.CauseCode, container string) *Hint {
	if h == nil {
		return nil
	}
	for i := range h.List {
		hint := &h.List[i]
		if hint.Code == code && hint.Container == container {
			return hint
		}
	}
	return nil
}

// With returns a copy of the hints that includes one more, and expires later.
func (h *Hints) With(about string, hint Hint, now time.Time) *Hints {
	next := &Hints{About: about, Expires: now.Add(hintLife)}
	if h != nil {
		next.List = slices.Clone(h.List)
	}

	if known := next.Find(hint.Code, hint.Container); known != nil {
		known.merge(hint)
	} else if len(next.List) < maxHints {
		next.List = append(next.List, hint)
	}
	return next
}

// latestWordCounts lists the hints whose repeats can say something else, such as a scheduler's reasons.
var latestWordCounts = []events.CauseCode{events.CauseUnschedulable, removalHintCode, unhealthyHintCode}

// merge takes in a repeat of a hint. It keeps the first message, so that a cause does
// not change with every generated name in it, unless the latest word is what counts.
func (h *Hint) merge(repeat Hint) {
	isNewEpisode := repeat.First.Sub(h.Last) > newEpisodeAfter
	isLaterRun := repeat.Run > h.Run
	// A log that is read again has grown, unless it could not be read this time.
	isSameLog := repeat.Log != nil && repeat.Run == h.Run
	isLongerLog := isSameLog && (repeat.Log.Status == rootcause.Read || h.Signature == nil)
	if isNewEpisode || isLaterRun || isLongerLog {
		*h = repeat
		return
	}

	if slices.Contains(latestWordCounts, repeat.Code) && !repeat.Last.Before(h.Last) {
		h.Reporter = repeat.Reporter
		h.Reason = repeat.Reason
		h.Message = repeat.Message
	}
	h.First = times.Earliest(h.First, repeat.First)
	h.Last = times.Latest(h.Last, repeat.Last)
}

func (h *Hint) cause(fault events.Fault, summary string) *events.Cause {
	return NewCause(events.Cause{
		Code:    h.Code,
		Fault:   fault,
		Summary: summary,
		At:      h.First,
		Reason:  h.Reason,
		Message: h.Message,
	})
}

// HintFromLog is the hint that the log of a container's run gives.
func HintFromLog(container string, run int, log rootcause.Log) Hint {
	hint := Hint{Code: signatureHintCode, Container: container, Run: run, Signature: log.Signature, Log: &log}
	log.Signature = nil
	return hint
}

// Log returns what is known of the log of a container's run.
func (h *Hints) Log(container string, run int) rootcause.Log {
	hint := h.Find(signatureHintCode, container)
	if hint == nil || hint.Run != run {
		return rootcause.Log{}
	}

	// The first release stored only the signature.
	log := rootcause.Log{Status: rootcause.Read, Details: logscan.Details{Kind: logscan.KindCause}}
	if hint.Log != nil {
		log = *hint.Log
	}
	log.Signature = hint.Signature
	return log
}
