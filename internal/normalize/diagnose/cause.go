package diagnose

import (
	"fmt"
	"strings"

	"github.com/taskwire/taskwire/internal/normalize/scheduling"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// MaxMessage bounds a message that is quoted from Kubernetes.
	MaxMessage = 2048
	maxSummary = 400
)

// NewCause returns a cause that is fit to publish: its Message is bounded, and its
// Summary is one bounded sentence. Every cause is made here, a node's and a task's too.
func NewCause(cause events.Cause) *events.Cause {
	cause.Message = text.Cut(cause.Message, MaxMessage)
	cause.Summary = Sentence(cause.Summary)
	return &cause
}

// Sentence makes one bounded line that ends in a full stop.
func Sentence(s string) string {
	return strings.TrimRight(text.Line(s, maxSummary), ".: ") + "."
}

// SchedulingCause is the cause of something that a scheduler or a queue cannot place.
// parsed is what was understood of the message.
func SchedulingCause(parsed scheduling.Message, reason, message string) *events.Cause {
	return NewCause(events.Cause{
		Code:       events.CauseUnschedulable,
		Fault:      parsed.Fault(),
		Summary:    parsed.Summary(),
		Reason:     reason,
		Message:    message,
		TotalNodes: parsed.TotalNodes,
		Reasons:    parsed.Reasons,
	})
}

// finding is what a rule concludes: the part of a cause that differs from rule to rule.
type finding struct {
	code    events.CauseCode
	fault   events.Fault
	summary string
	// advice is empty where the general advice for the code fits.
	advice string
}

func userFault(code events.CauseCode, format string, args ...any) finding {
	return finding{code: code, fault: events.FaultUser, summary: fmt.Sprintf(format, args...)}
}

func infraFault(code events.CauseCode, format string, args ...any) finding {
	return finding{code: code, fault: events.FaultInfrastructure, summary: fmt.Sprintf(format, args...)}
}

func unknownFault(code events.CauseCode, format string, args ...any) finding {
	return finding{code: code, fault: events.FaultUnknown, summary: fmt.Sprintf(format, args...)}
}

// cause adds the reason and the message that Kubernetes gave.
func (f finding) cause(reason, message string) *events.Cause {
	return NewCause(events.Cause{
		Code:    f.code,
		Fault:   f.fault,
		Summary: f.summary,
		Advice:  f.advice,
		Reason:  reason,
		Message: message,
	})
}

// extendSummary adds a clause to the end of a cause's sentence.
func extendSummary(cause *events.Cause, clause string) {
	cause.Summary = Sentence(strings.TrimSuffix(cause.Summary, ".") + clause)
}

// leadSummary puts the real reason in front of a cause's sentence, which only told of its effect.
// A title or a table that cuts the summary short then still shows the reason.
func leadSummary(cause *events.Cause, reason string) {
	cause.Summary = Sentence(Sentence(reason) + " " + cause.Summary)
}

// lastClauses returns the end of a chain of wrapped errors ("a: b: c"), where the
// real reason is. It takes whole clauses until they are long enough to say something.
func lastClauses(chain string) string {
	const (
		separator  = ": "
		longEnough = 30
	)
	chain = strings.TrimSuffix(chain, ": unknown")

	start := strings.LastIndex(chain, separator)
	for start >= 0 {
		if len(chain)-start > longEnough {
			return chain[start+len(separator):]
		}
		start = strings.LastIndex(chain[:start], separator)
	}
	return chain
}
