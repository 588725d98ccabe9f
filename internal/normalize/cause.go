package normalize

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/internal/normalize/scheduling"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

func newCause(code events.CauseCode, fault events.Fault, reason, message, format string, args ...any) *events.Cause {
	return &events.Cause{
		Code: code, Fault: fault, Reason: reason, Message: text.Cut(message, maxMessage),
		Summary: sentence(fmt.Sprintf(format, args...)),
	}
}

// sentence makes one bounded line that ends in a full stop.
func sentence(s string) string {
	return strings.TrimRight(text.Line(s, maxSummary), ".: ") + "."
}

// compareCauses puts the root cause first: the earliest, and within one second
// the one that is more than an exit code, since the others usually follow from it.
func compareCauses(a, b *events.Cause) int {
	return cmp.Or(
		a.At.Compare(b.At),
		cmp.Compare(vagueness(a), vagueness(b)),
		cmp.Compare(valueOr(a.Rank, -1), valueOr(b.Rank, -1)),
		cmp.Compare(a.Pod, b.Pod),
	)
}

func vagueness(c *events.Cause) int {
	switch c.Code {
	case events.CauseUnknown:
		return 3
	case events.CauseExitCode:
		if c.Signature != "" && c.Fault != events.FaultUnknown && c.Signature != "python_exception" {
			return 0
		}
		if valueOr(c.ExitCode, 1) == 1 || strings.HasPrefix(c.Signature, "nccl") { // What a rank says when its peer has gone.
			return 2
		}
		return 1
	}
	return 0
}

// gravity sorts the troubles of pods that have not ended.
type gravity int

const (
	doomed gravity = iota
	crashing
	blocked
	unplaced
	ganged // It waits for other pods, which say why.
)

func gravityOf(p *pod) gravity {
	switch {
	case p.Pod.State == events.StateUnschedulable:
		return choose(scheduling.OnlyWaitsForItsGang(p.Cause.Reasons), ganged, unplaced)
	case p.Pod.State == events.StateTerminating, p.Cause.Code == events.CauseNodeLost && p.Cause.Container == "":
		return doomed
	}
	switch c := containerNamed(p.Pod, p.Cause.Container); {
	case c.Exit == nil || p.Cause.ExitCode == nil && p.Cause.Code != events.CauseUnknown:
		return blocked
	case restarts(p.Pod, &c):
		return crashing
	}
	return doomed
}

func worstFirst(a, b *pod) int {
	return cmp.Or(cmp.Compare(gravityOf(a), gravityOf(b)), compareCauses(a.Cause, b.Cause), cmp.Compare(a.Pod.UID, b.Pod.UID))
}

func valueOr[T any](p *T, otherwise T) T {
	if p == nil {
		return otherwise
	}
	return *p
}

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

// lastClauses is the end of a chain of wrapped errors, where the cause is.
func lastClauses(chain string) string {
	const enough = 30
	chain = strings.TrimSuffix(chain, ": unknown")
	for end := len(chain); ; {
		if end = strings.LastIndex(chain[:end], ": "); end < 0 {
			return chain
		}
		if len(chain)-end > enough {
			return chain[end+2:]
		}
	}
}
