package rootcause

import (
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/pkg/events"
)

// Member is one pod of the run that has failed.
type Member struct {
	Pod *events.Pod
	// IP is the pod's address, by which its peers' errors name it.
	IP    string
	State MemberState
	// Cause is the pod's own. It is set if the state is Failed or CannotStart.
	Cause *events.Cause
	// Container is the one whose log matters.
	Container string
	Log       Log
}

// MemberState is how a pod's part in a run has ended so far.
type MemberState int

const (
	// Running is a pod that has neither failed nor finished.
	Running MemberState = iota
	// Stopped is one that its owner has deleted, as it does when another pod fails.
	Stopped
	// Succeeded is one that exited with code 0.
	Succeeded
	// Failed is one that has failed or crashed by itself, or that the cluster has taken away.
	Failed
	// CannotStart is one that the others have waited for in vain.
	CannotStart
)

// Log is what is known of a container's log. Its JSON is a stored format.
type Log struct {
	Status LogStatus `json:"status,omitempty"`
	// Signature is nil if the log shows no error. It has no Line.
	Signature *events.Signature `json:"-"`
	logscan.Details
	// ErrorAt is when the error was printed, if that is known.
	ErrorAt time.Time `json:"errorAt,omitzero"`
	// ReadAt is when the watcher asked for the log. WhileRunning says that the container
	// had not ended then, so it may have printed more since.
	ReadAt       time.Time `json:"readAt,omitzero"`
	WhileRunning bool      `json:"whileRunning,omitempty"`
}

// LogStatus says whether a log has been read. Its values are a stored format.
type LogStatus string

// The statuses of a log.
const (
	Unread     LogStatus = ""
	BeingRead  LogStatus = "reading"
	Read       LogStatus = "read"
	Unreadable LogStatus = "unreadable"
	Forbidden  LogStatus = "forbidden"
)

// sign is what a member shows of its part in the failure.
type sign int

const (
	// noSign is a member of which nothing is known, or that has no error.
	noSign sign = iota
	// ownError is a reason of its own, from the cluster or from its log.
	ownError
	// brokenLink is the network's fault, unless another member died first.
	brokenLink
	// finished is a member that stopped training with no error.
	finished
	// silentFailure is a bad exit whose log has been read and does not say why.
	silentFailure
	// lostPeer and timedOut are the two signs of a victim.
	lostPeer
	timedOut
)

func (m *Member) sign() sign {
	switch {
	case m.State == Succeeded:
		return finished
	case m.State == Failed && m.Cause.Code != events.CauseExitCode && m.Cause.Code != events.CauseUnknown:
		return ownError
	case m.hasTellingError():
		return signsByKind[m.Log.Kind]
	case m.State != Failed:
		return noSign
	case m.hasUnusualExit():
		return ownError
	case m.Log.Status == Read && !m.Log.WhileRunning:
		return silentFailure
	}
	return noSign
}

var signsByKind = map[logscan.Kind]sign{
	logscan.KindCause:    ownError,
	logscan.KindSignal:   ownError,
	logscan.KindVague:    ownError,
	logscan.KindLink:     brokenLink,
	logscan.KindFinished: finished,
	logscan.KindVictim:   lostPeer,
	logscan.KindTimeout:  timedOut,
}

// hasTellingError reports whether the log has an error that says more than that a worker
// ended. A pod that has not failed needs more than a warning or a stray line to be judged by.
func (m *Member) hasTellingError() bool {
	if m.Log.Signature == nil || m.Log.Kind == logscan.KindWrapper {
		return false
	}
	return m.State == Failed || (!m.Log.OnlyWarned && !m.Log.Unrecognized)
}

func (m *Member) hasUnusualExit() bool {
	code := ptr.Deref(m.Cause.ExitCode, generalError)
	return !slices.Contains([]int{generalError, abortExitCode, terminatedExitCode}, code)
}

func (m *Member) isVictim() bool { return m.sign() == lostPeer || m.sign() == timedOut }

// isStraggler reports whether a member was still running, with no sign, when others had failed.
func (m *Member) isStraggler() bool {
	return (m.State == Running || m.State == Stopped) && m.sign() == noSign
}

// troubleBeganAt is the time of its error, or else of its end. The order of the errors is what
// counts: a container can take minutes to end after its program has failed.
func (m *Member) troubleBeganAt() time.Time {
	isMereExit := m.Cause == nil || m.Cause.Code == events.CauseExitCode
	switch {
	case isMereExit && m.hasTellingError() && !m.Log.ErrorAt.IsZero():
		return m.Log.ErrorAt
	case m.Cause != nil:
		return m.Cause.At
	case !m.Pod.FinishedAt.IsZero():
		return m.Pod.FinishedAt
	}
	return m.Log.ReadAt
}

// isNamedBy reports whether a victim says that it lost this member.
func (m *Member) isNamedBy(victim *Member) bool {
	peer := victim.Log.Peer
	if peer == "" || m == victim {
		return false
	}
	// Its peers also lose a pod when the owner deletes it, which is a result and not a cause.
	if m.State == Stopped && victim.troubleBeganAt().After(m.Pod.TerminatingAt.Add(time.Second)) {
		return false
	}

	// An Indexed Job's pod train-2-x7k4q has the host name train-2.
	host, _, _ := strings.Cut(peer, ".")
	suffix, hasHostAsPrefix := strings.CutPrefix(m.Pod.Name, host+"-")
	const generatedSuffixLength = 5
	return peer == m.IP || host == m.Pod.Name || (hasHostAsPrefix && len(suffix) == generatedSuffixLength)
}
