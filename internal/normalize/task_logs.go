package normalize

// This file is how a task keeps track of the logs that are being read for it, and of when its
// gang must be judged again. core_gang.go does the judging.

import (
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/normalize/rootcause"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// logDeadline is when a read is given up for lost, as it is if the leader changes.
	logDeadline = 15 * time.Second
	// maxLogWait is how long a task's events ask for patience. An alert is held for that long.
	maxLogWait = 4500 * time.Millisecond
	// maxPendingReads bounds the reads that a task remembers.
	maxPendingReads = 32

	// Judging a gang walks through all its pods. One of more than smallGang pods is therefore
	// judged at most once in reviewPausePerPod for each pod.
	smallGang         = 64
	reviewPausePerPod = 250 * time.Microsecond
)

// taskLogs is never changed once it is stored. Its JSON is a stored format.
type taskLogs struct {
	Pending []pendingRead `json:"pending,omitempty"`
	// WaitUntil is when the task stops saying that logs are being read, even if they are.
	WaitUntil time.Time `json:"waitUntil,omitzero"`
	// LastExitSeenAt is when the watcher last saw one of the run's pods end.
	LastExitSeenAt time.Time `json:"lastExit,omitzero"`
	// ReviewAt is when the gang is to be judged again, and NextReviewFrom is the earliest
	// time for that.
	ReviewAt       time.Time `json:"reviewAt,omitzero"`
	NextReviewFrom time.Time `json:"reviewFrom,omitzero"`
}

// pendingRead is a log that has been asked for. Its JSON is a stored format.
type pendingRead struct {
	PodUID   string    `json:"pod"`
	Deadline time.Time `json:"deadline"`
	// Awaited says that the log is expected soon.
	Awaited bool `json:"awaited,omitempty"`
}

func isAwaited(read pendingRead) bool { return read.Awaited }

// editLogs gives an edited task a copy of its taskLogs to change.
func (t *task) editLogs() *taskLogs {
	if t.Logs == nil {
		t.Logs = &taskLogs{}
	} else {
		t.Logs = new(*t.Logs)
	}
	return t.Logs
}

// isGang reports whether a task has several pods that may depend on each other.
func (t *task) isGang() bool {
	if t.Task.LongRunning {
		return false
	}
	wantsOnePod := t.Owner != nil && t.Owner.Wanted != nil && *t.Owner.Wanted == 1
	return t.PodSummary.Total > 1 && !wantsOnePod
}

// startsRun reports whether a failure, which may be nil, is the first of its run.
func (t *task) startsRun(failure *podFailure) bool {
	if failure == nil {
		return false
	}
	return t.First == nil || t.Recovered || failure.IsSameAs(t.First) || failure.IsOfLaterRunThan(t.First)
}

func (t *task) addReads(reads []pendingRead) {
	if !t.isGang() {
		reads = slices.DeleteFunc(reads, func(read pendingRead) bool { return !read.Awaited })
	}
	if len(reads) > 0 {
		logs := t.editLogs()
		logs.Pending = atMost(slices.Concat(logs.Pending, reads), maxPendingReads)
	}
}

// endReads forgets the pending reads that match, and reports whether there were any.
func (t *task) endReads(matches func(pendingRead) bool) bool {
	if t.Logs == nil || !slices.ContainsFunc(t.Logs.Pending, matches) {
		return false
	}
	logs := t.editLogs()
	logs.Pending = slices.DeleteFunc(slices.Clone(logs.Pending), matches)
	if len(logs.Pending) == 0 {
		logs.Pending = nil
	}
	return true
}

func (t *task) isReadingLogOf(podUID string) bool {
	return slices.ContainsFunc(t.Logs.Pending, func(read pendingRead) bool { return read.PodUID == podUID })
}

// notePodForGang has an edited task judge its gang again if a change in a pod may bear on that.
// A gang of which no log says anything is left to the order of its exits.
func (t *task) notePodForGang(p, old *pod, failure *podFailure, now time.Time) {
	hasEvidence := t.Logs != nil || (failure != nil && failure.Cause.Signature != "")
	if !hasEvidence || t.First == nil || t.Recovered || !t.isGang() {
		return
	}

	stateChanged := old == nil || old.Pod.State != p.Pod.State
	isOver := p.hasEnded() || p.Pod.State == events.StateTerminating
	if (stateChanged && isOver) || (failure != nil && failure.isNew) {
		t.editLogs().LastExitSeenAt = now
	} else if old == nil || sameState(p.Cause, old.Cause) {
		return
	}
	t.scheduleReview(now)
}

func (t *task) scheduleReview(now time.Time) {
	if t.First != nil && t.isGang() {
		logs := t.editLogs()
		logs.ReviewAt = times.Earliest(logs.ReviewAt, times.Latest(now, logs.NextReviewFrom))
	}
}

// noteReview records that a gang of some size has just been judged. retryAt may be zero.
func (t *task) noteReview(size int, retryAt, now time.Time) {
	logs := t.editLogs()
	logs.ReviewAt = retryAt
	logs.NextReviewFrom = time.Time{}
	if size > smallGang {
		logs.NextReviewFrom = now.Add(time.Duration(size) * reviewPausePerPod).Truncate(time.Millisecond)
	}
}

// setReadingLogs says in an edited task, which has been judged, whether logs are being read
// that may change its cause.
func (t *task) setReadingLogs(now time.Time) {
	wasReading := t.Task.ReadingLogs
	t.Task.ReadingLogs = false
	if t.Logs == nil {
		return
	}

	// More reads follow from a review, and from the exits of the pods that victims have left behind.
	culpritMayRun := t.Cause != nil && t.Cause.Victim && t.PodSummary.live() > 0
	moreWillFollow := wasReading && (!t.Logs.ReviewAt.IsZero() || culpritMayRun)
	busy := moreWillFollow || slices.ContainsFunc(t.Logs.Pending, isAwaited)
	if !busy || !logMayChange(t.Cause) {
		if !t.Logs.WaitUntil.IsZero() {
			t.editLogs().WaitUntil = time.Time{}
		}
		if !t.isGang() && t.Logs.Pending == nil {
			t.Logs = nil
		}
		return
	}

	if t.Logs.WaitUntil.IsZero() {
		t.editLogs().WaitUntil = now.Add(maxLogWait)
	}
	t.Task.ReadingLogs = now.Before(t.Logs.WaitUntil)
}

// noteForbiddenLog says in an edited task's cause if a log that could explain it was refused.
func (t *task) noteForbiddenLog() {
	if t.LogsForbidden && logMayChange(t.Cause) && t.Cause.Signature == "" {
		t.Cause = new(*t.Cause)
		t.Cause.LogForbidden = true
	}
}

// logMayChange reports whether a cause, which may be nil, is one that a log can improve on.
func logMayChange(cause *events.Cause) bool { return cause != nil && rootcause.IsMereExit(cause) }

// logsDue is when a task's logs next need attention, or zero.
func (t *task) logsDue() time.Time {
	if t.Logs == nil {
		return time.Time{}
	}
	due := t.Logs.ReviewAt
	if t.Task.ReadingLogs {
		due = times.Earliest(due, t.Logs.WaitUntil)
	}
	for _, read := range t.Logs.Pending {
		due = times.Earliest(due, read.Deadline)
	}
	return due
}

// withReadingLogs returns the short form of a task, with ReadingLogs set as given.
func withReadingLogs(ref *events.Task, reading bool) *events.Task {
	if ref.ReadingLogs == reading {
		return ref
	}
	ref = new(*ref)
	ref.ReadingLogs = reading
	return ref
}
