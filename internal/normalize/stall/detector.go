// Package stall decides whether a running task has stopped printing, and which logs to read next to find out.
//
// A [Detector] follows the last lines of a few of the task's pods (sample.go). While the task is healthy, it reads
// only the log that printed last, once that line is about to be too old. If the line is still the last, it reads all
// the logs. The task is stalled only if every one of them could be read, and none has changed (log.go).
package stall

import (
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// The pause between two checks is a tenth of the silence that is allowed, within these bounds.
	pausesPerLimit = 10
	minPause       = time.Second
	maxPause       = 30 * time.Second

	// retriesPerLimit is how often a log that cannot be read is tried, in the time of the allowed silence.
	retriesPerLimit = 4
	// readsWhileStalled is how many logs one check of a stalled task reads.
	readsWhileStalled = 4
)

// Detector is what is known of one task's output. Its methods return a changed copy, because a stored
// Detector is never changed. Its JSON is a stored format.
type Detector struct {
	// Limit is how long the task may be silent.
	Limit time.Duration `json:"limit"`
	// BeganAt is when the count began. The containers of Logs were all running by then.
	BeganAt time.Time `json:"began"`
	// PrintedBy is the latest time at which the task may have printed.
	PrintedBy time.Time `json:"printedBy"`
	// Logs is empty until the first check. The first log is the likeliest to change.
	Logs []Log `json:"logs,omitempty"`

	// CheckAt is when to read again. ReadsAll says that the first log is not enough then.
	CheckAt  time.Time `json:"checkAt"`
	ReadsAll bool      `json:"readsAll,omitempty"`

	// Cause is set while the task is stalled.
	Cause *events.Cause `json:"cause,omitempty"`
}

// New starts to count a task's silence. The first check waits a little, since more pods may be about to start or end.
func New(limit time.Duration, now time.Time) *Detector {
	d := &Detector{Limit: limit, BeganAt: now, PrintedBy: now}
	d.CheckAt = now.Add(d.pause())
	return d
}

func (d *Detector) clone() *Detector {
	next := *d
	next.Logs = slices.Clone(d.Logs)
	return &next
}

// IsStalled reports whether the task has been found silent for too long, and has not printed since.
func (d *Detector) IsStalled() bool { return d.Cause != nil }

// deadline is when the task's last line becomes too old.
func (d *Detector) deadline() time.Time { return d.PrintedBy.Add(d.Limit) }

func (d *Detector) pause() time.Duration { return min(max(d.Limit/pausesPerLimit, minPause), maxPause) }

// WithLimit goes on counting towards another limit.
func (d *Detector) WithLimit(limit time.Duration, now time.Time) *Detector {
	next := d.clone()
	next.Limit = limit
	next.CheckAt = now
	if next.deadline().After(now) {
		next.Cause = nil
	}
	return next
}

// Without leaves out a pod's log. It returns d itself if d does not follow that pod.
func (d *Detector) Without(podUID string) *Detector {
	index := slices.IndexFunc(d.Logs, func(log Log) bool { return log.PodUID == podUID })
	if index < 0 {
		return d
	}
	next := d.clone()
	next.Logs = slices.Delete(next.Logs, index, index+1)
	if len(next.Logs) == 0 {
		next.Logs = nil
	}
	return next
}

// Following chooses the logs to follow among those of a task's running pods.
func (d *Detector) Following(candidates []Candidate) *Detector {
	next := d.clone()
	for _, candidate := range sample(candidates) {
		next.Logs = append(next.Logs, newLog(candidate, d.BeganAt))
	}
	next.ReadsAll = true
	return next
}

// LogsToRead returns the logs that the next check reads.
func (d *Detector) LogsToRead() []Log {
	count := 1
	switch {
	case d.ReadsAll:
		count = len(d.Logs)
	case d.IsStalled():
		count = readsWhileStalled
	}
	return d.Logs[:min(count, len(d.Logs))]
}

// Check is the outcome of reading the logs of [Detector.LogsToRead].
type Check struct {
	// Lines has one entry for each of those logs, in the same order.
	Lines []LastLine
	// The reads were all made between BeganAt and EndedAt.
	BeganAt, EndedAt time.Time
}

// After takes in a check. If that finds the task stalled, it calls accelerators for how many the task holds.
func (d *Detector) After(check Check, accelerators func() float64) *Detector {
	next := d.clone()
	next.ReadsAll = false
	if !d.IsStalled() {
		next.lookForSilence(check, accelerators)
		return next
	}
	if hasPrinted := next.lookForNewLine(check); hasPrinted {
		return New(d.Limit, check.EndedAt) // It chooses its logs anew, since pods may have left meanwhile.
	}
	return next
}

// lookForSilence takes in a check of a task that is not stalled.
func (d *Detector) lookForSilence(check Check, accelerators func() float64) {
	anyChanged := false
	for i, line := range check.Lines {
		if d.Logs[i].update(line, check, d.BeganAt) {
			anyChanged = true
		}
	}
	anyUnreadable := slices.ContainsFunc(check.Lines, func(line LastLine) bool { return !line.Readable })
	d.putLikeliestFirst()

	now := check.EndedAt
	switch {
	case anyUnreadable, len(check.Lines) == 0:
		retryPause := max(d.Limit/retriesPerLimit, minPause)
		d.CheckAt = now.Add(retryPause)
	case anyChanged:
		// However old a new line seems to be, only a second read shows that it is the last.
		d.CheckAt = times.Latest(d.deadline(), now.Add(d.pause()))
	case check.BeganAt.Before(d.deadline()):
		d.CheckAt = d.deadline()
	case len(check.Lines) < len(d.Logs):
		d.ReadsAll = true
		d.CheckAt = now
	default:
		d.Cause = newCause(d.PrintedBy, check.BeganAt, accelerators())
		d.CheckAt = now.Add(d.pause())
	}
}

// lookForNewLine takes in a check of a stalled task. A log that cannot be read shows no recovery.
func (d *Detector) lookForNewLine(check Check) (hasPrinted bool) {
	for i, line := range check.Lines {
		log := &d.Logs[i]
		wasReadBefore := !log.ReadAt.IsZero()
		if log.update(line, check, d.BeganAt) && wasReadBefore {
			hasPrinted = true
		}
	}

	d.CheckAt = check.EndedAt.Add(d.pause())
	// The first log is read every time, and the others take turns.
	if read := len(check.Lines); read > 1 {
		d.Logs = slices.Concat(d.Logs[:1], d.Logs[read:], d.Logs[1:read])
	}
	return hasPrinted
}

// putLikeliestFirst sorts the logs by when they printed, and updates PrintedBy. An unreadable log comes
// before them all: until it can be read, the others cannot show that the task is stalled.
func (d *Detector) putLikeliestFirst() {
	slices.SortStableFunc(d.Logs, func(a, b Log) int {
		switch {
		case a.Unreadable == b.Unreadable:
			return b.PrintedBy.Compare(a.PrintedBy)
		case a.Unreadable:
			return -1
		}
		return 1
	})
	for _, log := range d.Logs {
		d.PrintedBy = times.Latest(d.PrintedBy, log.PrintedBy)
	}
}
