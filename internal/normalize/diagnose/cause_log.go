package diagnose

// This file words the causes that come from logs: a pod's own, and its gang's.

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/internal/normalize/rootcause"
	"github.com/taskwire/taskwire/pkg/events"
)

// addLog adds to an exit's cause what the container's last lines showed.
func (in *Input) addLog(cause *events.Cause, c *events.Container) {
	log := in.Hints.Log(c.Name, c.Exit.Run)
	wasRead := log.Status == rootcause.Read
	if log.WhileRunning || log.Signature == nil || log.Kind == logscan.KindWrapper {
		if message := ScanMessage(in.Scanner, c.Exit.Message); message.Signature != nil || log.WhileRunning {
			log = message
		}
	}

	// A complaint in the log does not explain why a container was killed.
	if log.Signature == nil || (log.Unrecognized && killedBySignal(c.Exit)) {
		if !wasRead && in.looksLikeVictim(cause, c) {
			cause.Victim = true
			cause.Fault = events.FaultUnknown
			leadSummary(cause, "Another pod's failure probably ended this one")
		}
		return
	}
	applyLog(cause, log, in.Pod)
	if log.Kind == logscan.KindTimeout && in.HasPeers {
		cause.Victim = true
	}
}

// looksLikeVictim reports whether an exit whose log has not been read fits in with the known
// victims of its gang. That is decided when the exit is first seen.
func (in *Input) looksLikeVictim(cause *events.Cause, c *events.Container) bool {
	if in.previousCauseNames(c) && in.PreviousCause.At.Equal(cause.At) {
		return in.PreviousCause.Victim
	}
	if in.GangFailedAt.IsZero() || !rootcause.HasVictimsExitCode(cause) {
		return false
	}
	return !c.Exit.StartedAt.After(in.GangFailedAt) && !c.Exit.FinishedAt.Before(in.GangFailedAt)
}

// ScanMessage reads a termination message as a log.
func ScanMessage(scanner logscan.Scanner, message string) rootcause.Log {
	if message == "" {
		return rootcause.Log{}
	}
	return LogOf(scanner.Scan(strings.Split(message, "\n")))
}

// LogOf is what to remember of a log that has been read. finding is nil if it shows no error.
func LogOf(finding *logscan.Finding) rootcause.Log {
	if finding == nil {
		return rootcause.Log{Status: rootcause.Read}
	}
	signature := finding.Signature
	signature.Line = "" // The line itself is only for those who may read logs.
	return rootcause.Log{Status: rootcause.Read, Signature: &signature, Details: finding.Details}
}

// applyLog makes a log's error the cause, as in "Python raised KeyError: 'label' (rank 2)."
func applyLog(cause *events.Cause, log rootcause.Log, pod *events.Pod) {
	signature := log.Signature
	cause.Signature = signature.Name
	cause.Fault = signature.Fault
	cause.Advice = signature.Advice
	cause.Victim = signature.Victim

	var places []string
	rank := ""
	if pod.Rank != nil {
		rank = strconv.Itoa(*pod.Rank)
		places = append(places, "rank "+rank)
	}
	if log.Worker != "" && (log.SeveralWorkers || log.Worker != rank) {
		places = append(places, "worker "+log.Worker)
	}
	if len(pod.Containers) > 1 {
		places = append(places, "container "+cause.Container)
	}
	if signature.Fault == events.FaultInfrastructure && !signature.Victim && pod.Node != "" {
		places = append(places, "on node "+pod.Node)
	}

	summary := strings.TrimRight(signature.Summary, ". ")
	if len(places) > 0 {
		summary += " (" + strings.Join(places, ", ") + ")"
	}
	cause.Summary = Sentence(summary)
}

// GangCause words a gang's verdict, which must not be rootcause.NoVerdict. It leaves At to the caller
// if the member has no cause of its own.
func GangCause(verdict rootcause.Verdict) *events.Cause {
	m := verdict.Member
	cause := &events.Cause{
		Code:      events.CauseExitCode,
		Fault:     events.FaultUnknown,
		Pod:       m.Pod.Name,
		Node:      m.Pod.Node,
		Rank:      m.Pod.Rank,
		Container: m.Container,
	}
	if m.Cause != nil {
		*cause = *m.Cause
	}

	switch verdict.Kind {
	case rootcause.Culprit:
		// The pod has no cause yet, or its log was read before it ended.
		isUnexplained := cause.Code == events.CauseExitCode && cause.Signature == ""
		logExplainsIt := m.Log.Signature != nil && !m.Log.Unrecognized
		if isUnexplained && logExplainsIt {
			applyLog(cause, m.Log, m.Pod)
		} else if isUnexplained && cause.Victim {
			cause.Victim = false // It was only presumed to be one.
			cause.Summary = nameOf(m.Pod) + " failed, and all the other pods were its victims"
		}
	case rootcause.SharedError:
		cause.Summary = strings.TrimRight(m.Log.Signature.Summary, ". ") + " (the same in every rank that was read)"
		blameNobody(cause)
	case rootcause.OnlyVictims:
		describeVictims(cause, verdict)
	case rootcause.LeftEarly:
		cause.Fault = events.FaultUser
		cause.Summary = nameOf(m.Pod) + " finished early with no error, and the others failed for lack of it"
		cause.Advice = "Make every rank run the same number of steps. Look for a return or a break that only some take."
		cause.Signature = ""
		cause.Victim = false
		if m.State == rootcause.Succeeded {
			cause.ExitCode = new(0)
			cause.Summary = nameOf(m.Pod) + " left early with exit code 0, and the others failed for lack of it"
		}
	case rootcause.DroppedOut:
		cause.Summary = nameOf(m.Pod) + " left before the others with no error, and they lost their connection to it"
		cause.Advice = "Check whether its workers finished early or were killed, and check its node's network."
	case rootcause.Stalled:
		cause.Code = events.CauseStalled
		cause.Fault = events.FaultUnknown
		cause.Signature = ""
		cause.Summary = nameOf(m.Pod) + " hung: it ran on while the others timed out waiting for it"
		cause.Advice = "See where it stopped printing. If it hangs on the same node again, have the node checked."
	}
	return NewCause(*cause)
}

func describeVictims(cause *events.Cause, verdict rootcause.Verdict) {
	signature := verdict.Member.Log.Signature
	lead := "Only victims were found, so no rank is blamed. "
	if verdict.OthersRun {
		lead = "Only victims have ended so far, and the culprit is not known yet. "
	}
	cause.Summary = lead + "For example: " + signature.Summary
	cause.Signature = signature.Name
	cause.Fault = signature.Fault
	cause.Advice = "" // The signature's would send the reader to the first pod to fail, which is a victim.
	cause.Victim = true
	blameNobody(cause)
}

// blameNobody leaves a cause's pod as a mere example.
func blameNobody(cause *events.Cause) {
	cause.Rank = nil
	cause.Node = ""
}

// nameOf names a pod at the start of a sentence.
func nameOf(pod *events.Pod) string {
	if pod.Rank == nil {
		return "Pod " + pod.Name
	}
	return fmt.Sprintf("Rank %d", *pod.Rank)
}
