package stall

import (
	"fmt"
	"time"

	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/pkg/events"
)

const advice = "Look at its pods' last lines, and at where their processes wait (py-spy dump). " +
	"If it is only quiet, raise " + events.StallAnnotation + "."

// newCause says "at least", because its summary stands for as long as the silence does.
func newCause(silentSince, now time.Time, accelerators float64) *events.Cause {
	summary := "It has printed nothing for at least " + inWords(now.Sub(silentSince))
	if accelerators > 0 {
		summary += ", and holds " + countOf(accelerators, "accelerator")
	}
	return diagnose.NewCause(events.Cause{
		Code:    events.CauseStalled,
		Fault:   events.FaultUnknown,
		Summary: summary,
		Advice:  advice,
		At:      silentSince.Truncate(time.Millisecond),
	})
}

// inWords rounds a length of time down to one unit.
func inWords(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return countOf(d.Truncate(time.Second).Seconds(), "second")
	case d < 2*time.Hour:
		return countOf(d.Truncate(time.Minute).Minutes(), "minute")
	}
	return countOf(d.Truncate(time.Hour).Hours(), "hour")
}

func countOf(count float64, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%g %s", count, noun)
}
