package rootcause

import (
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/util/victim"
	"github.com/taskwire/taskwire/pkg/events"
)

// symptomScore says how likely a failure is to be only a symptom of another one. Of
// two failures in the same second, the one with the lower score is the root cause.
type symptomScore int

const (
	// scoreOwnReason is a failure with a reason of its own, such as an OOM kill.
	scoreOwnReason symptomScore = iota
	// scoreUnusualExit is a bare exit code, but not one that a pod's peers give.
	scoreUnusualExit
	// scoreFollowOn looks like what a rank does when its peer has gone.
	scoreFollowOn
	// scoreNoInformation is a failure of which nothing is known.
	scoreNoInformation
)

// signatureTraits is what a failure signature says about where a failure began.
type signatureTraits struct {
	// name is the name of a signature in package logscan. If it ends in *, it stands
	// for every name with that beginning, which includes those that users add.
	name string
	// generic marks a signature that any failing program may show. It is no sign
	// that the failure began in this pod.
	generic bool
	// followOn marks a signature that a pod shows when another pod has failed.
	followOn bool
}

// traitsBySignature lists the signatures that are not simply a reason of their own.
// The first row that matches counts.
var traitsBySignature = []signatureTraits{
	{name: "python_exception", generic: true},
	{name: "java_exception", generic: true},
	{name: "error_message", generic: true},
	{name: "nccl*", followOn: true},
}

// generalError is the exit code of a program that gives up on an error.
const generalError = 1

// followOnExitCodes are the codes that a rank exits with when its peer has gone.
var followOnExitCodes = []int{generalError}

// FollowsAnotherFailure reports whether a cause looks like a mere result of another
// pod's failure: it has no reason of its own, and its exit code or its signature is
// one that a rank shows when its peer has gone.
func FollowsAnotherFailure(cause *events.Cause) bool {
	if cause.Victim {
		return true
	}
	if hasOwnReason(cause) || cause.Code != events.CauseExitCode {
		return false
	}
	exitCode := ptr.Deref(cause.ExitCode, generalError)
	return slices.Contains(followOnExitCodes, exitCode) || traitsOf(cause.Signature).followOn
}

// WithinVictimWindow reports whether a failure is soon enough after another to be taken
// for its victim with no other sign.
func WithinVictimWindow(at, rootAt time.Time) bool { return !at.After(VictimWindowEnd(rootAt)) }

// VictimWindowEnd is the last time for which [WithinVictimWindow] is true.
func VictimWindowEnd(rootAt time.Time) time.Time { return rootAt.Add(victim.Window) }

// abortExitCode is SIGABRT, with which NCCL's watchdog ends a rank that has lost its peer.
const abortExitCode = 134

// HasVictimsExitCode reports whether a pod exited with a code that a rank does when its peer has gone.
func HasVictimsExitCode(cause *events.Cause) bool {
	return cause.ExitCode != nil && (slices.Contains(followOnExitCodes, *cause.ExitCode) || wasAborted(cause))
}

func wasAborted(cause *events.Cause) bool { return ptr.Deref(cause.ExitCode, 0) == abortExitCode }

// These are SIGTERM and SIGKILL, with which a launcher or a script ends the ranks that are left.
const (
	terminatedExitCode = 143
	killedExitCode     = 137
)

// isVictimOf reports whether a failure that the owner holds against the task only follows
// from root. rootIsFatal says that the owner would have given up for root too.
func isVictimOf(cause, root *events.Cause, rootIsFatal bool) bool {
	if cause.At.Before(root.At) || hasOwnReason(cause) {
		return false
	}
	if cause.Victim || traitsOf(cause.Signature).followOn {
		return true
	}

	aborted := wasAborted(cause)
	looksLikeVictim := FollowsAnotherFailure(cause) || aborted
	// Two plain errors may be those of independent shards. The owner is then believed.
	rootSaysMore := !FollowsAnotherFailure(root) || aborted
	return looksLikeVictim && WithinVictimWindow(cause.At, root.At) && (rootSaysMore || rootIsFatal)
}

// IsMereExit reports whether the cluster knows no more of a failure than that a container exited.
func IsMereExit(cause *events.Cause) bool { return cause.Code == events.CauseExitCode }

// hasOwnReason reports whether a cause says more than that the program exited. For
// a plain exit that takes a specific signature, and one that says whose fault it is.
func hasOwnReason(cause *events.Cause) bool {
	switch cause.Code {
	case events.CauseUnknown:
		return false
	case events.CauseExitCode:
		assignsFault := cause.Signature != "" && cause.Fault != events.FaultUnknown
		return assignsFault && !cause.Victim && !traitsOf(cause.Signature).generic
	}
	return true
}

func scoreOf(cause *events.Cause) symptomScore {
	switch {
	case hasOwnReason(cause):
		return scoreOwnReason
	case cause.Code == events.CauseUnknown:
		return scoreNoInformation
	case FollowsAnotherFailure(cause):
		return scoreFollowOn
	}
	return scoreUnusualExit
}

func traitsOf(signature string) signatureTraits {
	for _, traits := range traitsBySignature {
		if traits.matches(signature) {
			return traits
		}
	}
	return signatureTraits{}
}

func (t signatureTraits) matches(signature string) bool {
	if prefix, isPattern := strings.CutSuffix(t.name, "*"); isPattern {
		return strings.HasPrefix(signature, prefix)
	}
	return signature == t.name
}
