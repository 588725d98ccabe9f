package normalize

// Anyone who can create an object can put anything in it. Every value that goes from
// an object into an event passes through one of the functions in this file.

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/internal/util/text"
)

// These bound each field. The journal trims an event whose fields add up to too much.
const (
	maxName    = 253
	maxMessage = diagnose.MaxMessage
	// maxLongMessage is for a message that is parsed or masked before it is cut.
	maxLongMessage = 4 * maxMessage
	// maxItems bounds a list, such as a node's taints or a Service's ports.
	maxItems = 64
)

// A time outside these years is a placeholder or a mistake.
const (
	firstValidYear = 2000
	lastValidYear  = 9000
)

// cleanName makes one short line of valid text.
func cleanName(s string) string { return text.Line(s, maxName) }

// cleanMessage makes bounded, valid text, which may have several lines.
func cleanMessage(s string) string { return text.Clean(s, maxMessage) }

// maskOutput is cleanMessage for what a program may have printed, secrets and all. It
// masks before it cuts, so that the cut leaves no half of a secret unrecognized. Of a long
// text it keeps the end, where a traceback has its exception. Before that comes the line of
// an error that is further back, or else the text's start.
func maskOutput(s string) string {
	if s == "" {
		return ""
	}
	if len(s) > 2*maxLongMessage {
		s = text.Cut(s, maxLongMessage) + "\n" + text.CutStart(s, maxLongMessage)
	}
	masked := logscan.Mask(text.Clean(s, 3*maxLongMessage))
	if len(masked) <= maxMessage {
		return masked
	}

	const keptOfStart = 200
	start := text.Cut(masked, keptOfStart)
	finding := logscan.Scanner{}.Scan(strings.Split(masked, "\n"))
	if finding != nil && !strings.Contains(text.CutStart(masked, maxMessage-keptOfStart-1), finding.Signature.Line) {
		start = finding.Signature.Line
	}
	return start + "\n" + text.CutStart(masked, maxMessage-len(start)-1)
}

// validTime returns a time in UTC, or zero for an impossible one, such as the 1970
// start of a container that never ran.
func validTime(t time.Time) time.Time {
	t = t.UTC()
	if t.Year() < firstValidYear || t.Year() > lastValidYear {
		return time.Time{}
	}
	return t
}

// optionalTime is validTime for a time that may be nil.
func optionalTime(t *metav1.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return validTime(t.Time)
}

// atMost returns the first items of a list, up to a limit.
func atMost[T any](list []T, limit int) []T { return list[:min(len(list), limit)] }
