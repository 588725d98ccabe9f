package normalize

import (
	"slices"
	"strconv"
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/internal/normalize/rootcause"
	"github.com/taskwire/taskwire/pkg/events"
)

// LogReader fetches logs for the core, and brings them to [Core.ObserveLog] later.
type LogReader interface {
	// Request must not block, nor call the core.
	Request(LogRequest) LogOutlook
}

// LogOutlook is what a [LogReader] expects to come of a request.
type LogOutlook int

const (
	// LogSkipped means that no result will come.
	LogSkipped LogOutlook = iota
	// LogUnlikely means that one will, but late or with no lines. It is not worth waiting for.
	LogUnlikely
	// LogExpected means that the lines should come soon.
	LogExpected
)

// LogRequest names a container's run whose log is worth having.
type LogRequest struct {
	Namespace, Pod, PodUID, Container, TaskID string
	// Exit has no Code and no FinishedAt if the container is still running. Its times, and
	// StopRequestedAt, are by the node's clock, as the log's timestamps are.
	Exit events.Exit
	// Restarted says that the container has started again since.
	Restarted bool
	// Urgent marks the log of a run's first failure, or of a likely culprit.
	Urgent bool
	// StopRequestedAt is when the pod's deletion was asked for, if it had not failed by then.
	StopRequestedAt time.Time
	// At is when the request was made.
	At time.Time

	// nodeAhead is how far ahead the node's clock is, and run is when the container really ran.
	nodeAhead time.Duration
	run       period
}

// IsRunning reports whether the container had not ended when the request was made.
func (r *LogRequest) IsRunning() bool { return r.Exit.Code == nil }

// LogLine is a line of a log, and when it was written. At may be zero.
type LogLine struct {
	At   time.Time
	Text string
}

// LogResult is the outcome of a [LogRequest].
type LogResult struct {
	LogRequest
	// Lines are those to publish, and Truncated says that the log had more.
	Lines     []string
	Truncated bool

	log       rootcause.Log
	signature *events.Signature
}

// Failed returns the result of a request whose log could not be fetched.
func (r LogRequest) Failed(forbidden bool) LogResult {
	result := LogResult{LogRequest: r, log: rootcause.Log{Status: rootcause.Unreadable}}
	if forbidden {
		result.log.Status = rootcause.Forbidden
	}
	return result
}

// Scan returns the result of a request whose log has these last lines, of which at most maxLines
// are to be published. It is the costly part of reading a log, and needs no core.
func (r LogRequest) Scan(scanner logscan.Scanner, lines []LogLine, maxLines int) LogResult {
	texts := make([]string, len(lines))
	for i, line := range lines {
		texts[i] = line.Text
	}

	finding := scanner.Scan(texts[:r.linesBeforeStop(lines)])
	result := LogResult{LogRequest: r, log: diagnose.LogOf(finding)}
	if finding != nil {
		result.signature = &finding.Signature
		if at, possible := r.run.fit(validTime(lines[finding.Index].At), r.nodeAhead); possible {
			result.log.ErrorAt = at
		}
	}
	size := logscan.Size{Lines: maxLines, Bytes: logscan.MaxExcerptBytes}
	result.Lines, result.Truncated = logscan.Excerpt(texts, finding, size)
	return result
}

// linesBeforeStop counts the lines from before the pod was told to stop. The errors that a
// program prints after that follow from being stopped.
func (r *LogRequest) linesBeforeStop(lines []LogLine) int {
	if r.StopRequestedAt.IsZero() {
		return len(lines)
	}
	stoppedBy := r.StopRequestedAt.Add(time.Second) // The time in the pod is cut to the second.
	if i := slices.IndexFunc(lines, func(line LogLine) bool { return line.At.After(stoppedBy) }); i >= 0 {
		return i
	}
	return len(lines)
}

// logCapture asks for logs, and makes the events for the lines that come back. It stores
// nothing: a failover loses the fetches under way.
type logCapture struct {
	step *step
	// reader is nil if no logs are read, as in a replay.
	reader LogReader
}

// requestFailedExits asks for the logs of a pod's new exits. old is nil for a new pod.
func (l *logCapture) requestFailedExits(p, old *pod, urgent bool) []pendingRead {
	// The exits that a first list finds are long past, and could be thousands.
	if p.Cause == nil || l.step.origin.Initial {
		return nil
	}

	var reads []pendingRead
	for i := range p.Pod.Containers {
		container := &p.Pod.Containers[i]
		if !mayHaveUsefulLog(container, p.Cause) {
			continue
		}
		alreadyFound := old != nil && sameState(diagnose.ContainerNamed(old.Pod, container.Name).Exit, container.Exit)
		if alreadyFound {
			continue
		}

		request := l.newRequest(p, container.Name, *container.Exit)
		request.Restarted = container.Restarts >= container.Exit.Run
		request.Urgent = urgent
		reads = append(reads, l.send(request)...)
	}
	return reads
}

// mayHaveUsefulLog reports whether a container's last run could say why its pod has a cause.
func mayHaveUsefulLog(container *events.Container, cause *events.Cause) bool {
	exit := container.Exit
	if exit == nil || exit.Code == nil {
		return false
	}
	stoppedHelper := exit.Interrupted && !isMainContainer(container)
	neverRan := exit.StartedAt.IsZero() && exit.Reason == diagnose.ReasonStartError
	if stoppedHelper || neverRan {
		return false
	}
	return *exit.Code != 0 || cause.Container == container.Name
}

// requestMember asks for the log of a pod that may be its gang's culprit.
func (l *logCapture) requestMember(p *pod, member *rootcause.Member) []pendingRead {
	container := diagnose.ContainerNamed(p.Pod, member.Container)
	request := l.newRequest(p, container.Name, runOf(&container, member.State))
	request.Restarted = container.Restarts >= request.Exit.Run
	request.Urgent = true
	if member.State == rootcause.Stopped {
		request.StopRequestedAt = shift(p.Pod.TerminatingAt, request.nodeAhead)
	}
	return l.send(request)
}

// runOf returns the run of a member's container that took part in the gang's failure.
func runOf(container *events.Container, state rootcause.MemberState) events.Exit {
	hasEnded := state == rootcause.Failed || container.State == events.ContainerTerminated
	if hasEnded && container.Exit != nil {
		return *container.Exit
	}
	return events.Exit{Run: container.Restarts + 1, StartedAt: container.StartedAt}
}

func (l *logCapture) newRequest(p *pod, container string, run events.Exit) LogRequest {
	ahead := p.ClockError.ahead()
	request := LogRequest{
		Namespace: p.Namespace,
		Pod:       p.Pod.Name,
		PodUID:    p.Pod.UID,
		Container: container,
		TaskID:    p.Task.ID,
		Exit:      run,
		At:        l.step.now,
		nodeAhead: ahead,
		run:       period{from: run.StartedAt, to: run.FinishedAt},
	}
	request.Exit.StartedAt = shift(run.StartedAt, ahead)
	request.Exit.FinishedAt = shift(run.FinishedAt, ahead)
	if p.ClockError != nil && p.ClockError.Jumped {
		request.Exit.StartedAt = time.Time{} // What the clock said then is not known.
	}
	return request
}

// send returns the read that a request has started, if it has.
func (l *logCapture) send(request LogRequest) []pendingRead {
	if l.reader == nil {
		return nil // The state may come from a watcher that did read logs.
	}
	outlook := l.reader.Request(request)
	if outlook == LogSkipped {
		return nil
	}
	return []pendingRead{{
		PodUID:   request.PodUID,
		Deadline: l.step.now.Add(logDeadline),
		Awaited:  outlook == LogExpected,
	}}
}

// capturedEvent returns the log.captured event of a result, or nil if it has no lines.
func (l *logCapture) capturedEvent(result *LogResult, task *events.Task) *events.Event {
	if len(result.Lines) == 0 {
		return nil
	}

	run := result.Exit.Run
	data := events.Data{
		Namespace: result.Namespace,
		Revision:  uint64(run),
		Task:      withReadingLogs(task, false),
		Log: &events.Log{
			Name:      result.Pod,
			PodUID:    result.PodUID,
			Container: result.Container,
			Run:       run,
			Lines:     result.Lines,
			Truncated: result.Truncated,
			Signature: result.signature,
		},
	}
	l.step.stamp(&data)

	idParts := []string{l.step.cluster, result.PodUID, result.Container, strconv.Itoa(run), string(events.LogCaptured)}
	if result.IsRunning() {
		idParts = append(idParts, result.At.Format(time.RFC3339Nano)) // It can be read again.
	}
	endedAt := shift(result.Exit.FinishedAt, -result.nodeAhead)
	return new(events.New(record.ID(idParts...), events.LogCaptured, endedAt, data))
}
