package stall

import (
	"cmp"
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
)

// LastLine is the outcome of reading the end of one log. A readable log with no line has no At and no Text.
type LastLine struct {
	Readable bool
	// At is the line's timestamp, by the clock of the pod's node.
	At   time.Time
	Text string
}

// digest tells a line from any other without keeping its text. It is empty if there is no line.
func (l LastLine) digest() string {
	if l.At.IsZero() && l.Text == "" {
		return ""
	}
	return record.ID(l.At.UTC().Format(time.RFC3339Nano), l.Text)
}

// Log is what is known of one container's log. Its JSON is a stored format.
type Log struct {
	PodUID    string `json:"uid"`
	Pod       string `json:"pod"`
	Container string `json:"container"`

	// Digest is that of the line that was the last at ReadAt. Before the first read, the log counts as empty.
	Digest string    `json:"digest,omitempty"`
	ReadAt time.Time `json:"readAt,omitzero"`
	// Unreadable says that the latest attempt to read it failed.
	Unreadable bool `json:"unreadable,omitempty"`

	// PrintedBy is the latest time, by the watcher's clock, at which that line can have been printed.
	PrintedBy time.Time `json:"printedBy,omitzero"`
	// MaxClockLag is the most that the node's clock can be behind the watcher's. Nothing is seen before it
	// happens, so this is the shortest time there has been from a timestamp of the node's to our seeing it.
	MaxClockLag time.Duration `json:"lag,omitempty"`
}

// newLog is for a container that was seen to run by some time.
func newLog(candidate Candidate, runningBy time.Time) Log {
	return Log{
		PodUID:      candidate.PodUID,
		Pod:         candidate.Pod,
		Container:   candidate.Container,
		MaxClockLag: runningBy.Sub(candidate.StartedAt),
	}
}

// update takes in a read, and reports whether the last line has changed. A log that has become empty
// has changed too: the kubelet rotates a log when it grows.
func (l *Log) update(line LastLine, check Check, countBeganAt time.Time) (changed bool) {
	l.Unreadable = !line.Readable
	if l.Unreadable {
		return false
	}

	previousReadAt := cmp.Or(l.ReadAt, countBeganAt)
	l.ReadAt = check.BeganAt
	digest := line.digest()
	if digest == l.Digest {
		return false
	}
	l.Digest = digest
	l.dateLine(line.At, previousReadAt, check.EndedAt)
	return true
}

// dateLine sets PrintedBy for a line that appeared between two reads. Its timestamp only narrows that span.
func (l *Log) dateLine(timestamp, previousReadAt, now time.Time) {
	l.PrintedBy = now
	if timestamp.IsZero() {
		return
	}

	estimate := timestamp.Add(l.MaxClockLag).UTC()
	if estimate.After(previousReadAt) && estimate.Before(now) {
		l.PrintedBy = estimate
		return
	}
	// Either this line gives a closer bound, or the node's clock has been set back.
	l.MaxClockLag = now.Sub(timestamp)
}
