package normalize

import (
	"cmp"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

// argoRetryWindowOver is what a Workflow says when a step's time for retries has run out.
const argoRetryWindowOver = "Max duration limit exceeded"

// argoDeadlines are the messages of a Workflow that has run out of time. It gives no reason.
var argoDeadlines = []string{argoRetryWindowOver, "Step exceeded its deadline", "retry exceeded workflow deadline"}

// ownerFailureCause explains a failure by the reason and the message in an owner's status.
func ownerFailureCause(kind, reason, message string) *events.Cause {
	cause := events.Cause{Fault: events.FaultUnknown, Reason: reason, Message: message}
	detail := cmp.Or(message, reason)

	switch {
	case text.HasAny(reason, "DeadlineExceeded", "RunTimeout"), text.HasAny(message, argoDeadlines...):
		cause.Code = events.CauseDeadlineExceeded
		cause.Fault = events.FaultUser
		cause.Summary = "The " + kind + " ran longer than its deadline"
	case strings.Contains(reason, "Evicted"):
		cause.Code = events.CauseEvicted
		cause.Summary = "The " + kind + " failed because pods were evicted: " + detail
	case text.HasAny(reason, "BackoffLimit", "FailedIndexes", "MaxRestarts", "PodFailurePolicy"),
		strings.Contains(message, "backoff limit"):
		cause.Code = events.CauseBackoffLimit
		cause.Summary = "The " + kind + " gave up retrying: " + detail
	default:
		firstLine, _, _ := strings.Cut(message, "\n")
		cause.Code = events.CauseUnknown
		cause.Summary = "The " + kind + " failed: " + cmp.Or(firstLine, reason, "it does not say why")
	}
	return diagnose.NewCause(cause)
}

// createFailedCause explains an owner whose pods the API server refuses, with a message
// such as: Error creating: pods "train-x7" is forbidden: exceeded quota.
func createFailedCause(reason, message string, at time.Time) *events.Cause {
	detail := strings.TrimPrefix(message, "Error creating: ")
	if _, why, ok := strings.Cut(detail, " is forbidden: "); ok {
		detail = why // What comes before it is the name of a pod that never existed.
	}

	fault := events.FaultUnknown
	if text.HasAny(message, "is forbidden", "is invalid", "denied") {
		fault = events.FaultUser
	}
	return diagnose.NewCause(events.Cause{
		Code:    events.CauseCreateFailed,
		Fault:   fault,
		Summary: "Pods cannot be created: " + detail,
		At:      at,
		Reason:  reason,
		Message: message,
	})
}
