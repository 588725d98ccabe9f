package normalize

// This file gives a task that has stopped printing the cause stalled. Package stall makes the decisions. The
// watcher takes each check from NextStallCheck, reads the logs, and brings their last lines to ObserveStallCheck.

import (
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/config/duration"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize/stall"
	"github.com/taskwire/taskwire/pkg/events"
)

// StallCheck asks for the last line of each of a few logs of one task.
type StallCheck struct {
	Namespace string
	Logs      []stall.Log

	beganAt time.Time
	// stored is the detector whose check was due. detector is the same, but has chosen its logs.
	stored   *taskDetector
	detector *stall.Detector
}

// NextStallCheck returns a check that is due, if there is one. Its task gets no other until the outcome has
// come to [Core.ObserveStallCheck], or its pods have changed.
func (c *Core) NextStallCheck(now time.Time) (StallCheck, bool) {
	stored := c.stalls.takeDue(now)
	if stored == nil {
		return StallCheck{}, false
	}

	check := StallCheck{beganAt: now.UTC().Truncate(time.Millisecond), stored: stored, detector: stored.Detector}
	t := c.tasks.get(stored.TaskID)
	if t == nil {
		return check, true
	}
	if len(check.detector.Logs) == 0 {
		check.detector = check.detector.Following(c.stallCandidates(stored.TaskID))
	}
	check.Namespace = t.Namespace
	check.Logs = check.detector.LogsToRead()
	return check, true
}

// stallCandidates returns the pods whose output would show that a task is alive.
func (c *Core) stallCandidates(taskID string) []stall.Candidate {
	var candidates []stall.Candidate
	for p := range c.pods.ofTask(taskID) {
		container := p.runningWork()
		if container == nil {
			continue
		}
		candidates = append(candidates, stall.Candidate{
			PodUID:    strings.Clone(p.Pod.UID),
			Pod:       strings.Clone(p.Pod.Name),
			Container: strings.Clone(container.Name),
			Role:      p.Pod.Role,
			Rank:      ptr.Deref(p.Pod.Rank, 0),
			StartedAt: shift(container.StartedAt, p.ClockError.ahead()),
		})
	}
	return candidates
}

// ObserveStallCheck takes in the last line of each of a check's logs, in their order.
func (c *Core) ObserveStallCheck(check StallCheck, lines []stall.LastLine, now time.Time) []record.Record {
	c.beginStep(now, Origin{}, "")
	taskID := check.stored.TaskID
	if c.stalls.get(taskID) != check.stored.Detector {
		return nil // The task has changed meanwhile, and its next check is already planned.
	}
	t := c.tasks.get(taskID)
	if t == nil {
		c.stalls.save(taskID, nil) // The task's records have left the stream.
		return c.step.records
	}

	outcome := stall.Check{Lines: lines, BeganAt: check.beganAt, EndedAt: c.step.now}
	detector := check.detector.After(outcome, func() float64 { return c.acceleratorsHeldBy(taskID) })
	c.stalls.save(taskID, detector)
	if detector.IsStalled() != check.detector.IsStalled() {
		c.step.trigger = t.ResourceVersion
		c.updateTask(t.edit())
	}
	return c.step.records
}

func (c *Core) acceleratorsHeldBy(taskID string) float64 {
	var held float64
	for p := range c.pods.ofTask(taskID) {
		if p.hasEnded() || p.Pod.Node == "" {
			continue
		}
		accelerators := p.Pod.Accelerators
		if accelerators == nil {
			accelerators = c.countAccelerators(p) // An older watcher may have stored the pod.
		}
		for _, kind := range accelerators {
			held += kind.Devices
		}
	}
	const hundredths = 100
	return math.Round(held*hundredths) / hundredths
}

// ReviewStallDetectors starts and stops detectors, according to whether this core reads logs. A new leader
// calls it, because the last one may have had other settings.
func (c *Core) ReviewStallDetectors(now time.Time) []record.Record {
	c.beginStep(now, Origin{}, "")

	var taskIDs []string
	for t := range c.tasks.byID.MayContain(events.StallAnnotation) {
		needsDetector := c.stallLimit(t) > 0
		hasDetector := c.stalls.get(t.Task.ID) != nil
		if needsDetector != hasDetector {
			taskIDs = append(taskIDs, t.Task.ID)
		}
	}

	slices.Sort(taskIDs)
	for _, id := range taskIDs {
		t := c.tasks.get(id)
		c.step.trigger = t.ResourceVersion
		c.updateTask(t.edit())
	}
	return c.step.records
}

// stallLimit is how long a task may be silent. It is 0 if its silence is not being counted.
func (c *Core) stallLimit(t *task) time.Duration {
	value, annotated := t.Task.Annotations[events.StallAnnotation]
	if !annotated || c.logs.reader == nil {
		return 0
	}
	// The pods that run may only be waiting for those that have yet to start.
	if t.Task.State != events.StateRunning || t.PodSummary.Pending > 0 {
		return 0
	}
	limit, err := duration.ParseAnnotation(value)
	if err != nil {
		return 0
	}
	return limit
}

// reviewStall brings the detector of a task that has just been judged up to date, and takes its cause.
func (c *Core) reviewStall(t *task) {
	detector := c.stalls.get(t.Task.ID)
	switch limit := c.stallLimit(t); {
	case limit == 0:
		detector = nil
	case detector == nil:
		detector = stall.New(limit, c.step.now)
	case detector.Limit != limit:
		detector = detector.WithLimit(limit, c.step.now)
	}
	c.stalls.save(t.Task.ID, detector)

	if detector != nil && detector.IsStalled() && !c.causeExplainsSilence(t) {
		t.Cause = detector.Cause
	}
}

// causeExplainsSilence reports whether a task is short of a pod for a known reason, such as a rank that has
// failed. A crash after which all its pods run again explains nothing.
func (c *Core) causeExplainsSilence(t *task) bool {
	if t.Cause == nil || t.Cause.Code == events.CauseDuplicateRun {
		return false
	}
	down := c.pods.downByTask[t.Task.ID]
	return down > 0 || t.PodSummary.Terminating > 0 || !t.allReplicasRunning(down)
}

// dropStallCause is called on an edited task before it is judged, so that its silence never explains its failure.
func (t *task) dropStallCause() {
	if t.Cause.IsSilence() {
		t.Cause = nil
	}
}
