package alerting

// This file sends the messages that a task asks for with the annotation taskwire.io/notify.
//
// Such a notice is no alert about trouble. It is published as a single alert.resolved event with
// the resolution "notice". It therefore travels as alerts do, but nothing is ever open, and a
// program that acts on alert.opened is not woken.

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/taskwire/taskwire/internal/config/notify"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// noticeRule takes the place of a rule's name in a notice, so that routes can match it.
	noticeRule = "notify"
	// failureNoticeDelay lets a failure's cause settle, and its own alert go out first.
	failureNoticeDelay = max(maxHold, updateDebounce) + time.Second
	// What a task has been told is remembered for this long after its last news.
	liveNoticesExpiry  = 90 * 24 * time.Hour
	endedNoticesExpiry = time.Hour
)

// notices is what has been said of one attempt of a task. Its JSON is a stored format, and a
// stored value is never modified.
type notices struct {
	// Key is the key of the task's problem.
	Key     string `json:"key"`
	Attempt int    `json:"attempt,omitempty"`
	// Each of these is set once that message has been sent, or is no longer to be sent.
	Started    bool `json:"started,omitempty"`
	Finished   bool `json:"finished,omitempty"`
	Complained bool `json:"complained,omitempty"`
	// Held is the end of a task that may have failed, which is to be announced at HeldUntil.
	Held      *events.Data `json:"held,omitempty"`
	HeldUntil time.Time    `json:"heldUntil,omitzero"`
	// ExpireAt is when all this is forgotten. It is zero in the record that does so.
	ExpireAt time.Time `json:"expires,omitzero"`
}

// sendNotices sends what a task's event calls for.
func (c *Core) sendNotices(e *events.Event) {
	if e.Type.Kind() != events.KindTask {
		return
	}
	key, task := taskProblemKey(e), e.Data.Task
	if known := c.notices[key]; known != nil && task.Attempt > known.Attempt {
		c.releaseHeldNotice(key)
		c.write(storedState{Notices: &notices{Key: key}})
	}
	known := c.notices[key]
	request := notify.Parse(task.Annotations)
	if known == nil && request == (notify.Request{}) {
		return
	}

	// An event that follows the end, such as a deletion, can only correct a cause that is held.
	endsNow := task.State.Ended() && (e.Type.Verb() == string(task.State) || task.State == events.StateUnknown)
	followsEnd := task.State.Ended() && !endsNow
	wasAnnounced := known != nil && known.Finished
	if followsEnd || wasAnnounced {
		c.correctHeldNotice(known, e)
		return
	}
	if known == nil {
		known = &notices{Key: key, Attempt: task.Attempt, ExpireAt: c.now.Add(liveNoticesExpiry)}
		c.write(storedState{Notices: known})
	}

	c.noteStart(request, e)
	if request.Complaint != "" && !c.notices[key].Complained && !e.Data.Initial {
		next := *c.notices[key]
		next.Complained = true
		c.publishNotice(&next, noticeData(e, nil), "mistake", ": "+request.Complaint, nil)
	}
	if endsNow {
		c.noteEnd(request, e)
	}
}

// noteStart announces the first time that an attempt runs.
func (c *Core) noteStart(request notify.Request, e *events.Event) {
	task := e.Data.Task
	next := *c.notices[taskProblemKey(e)]
	hasStarted := task.State == events.StateRunning || !task.StartedAt.IsZero()
	// These two can come just before the task.running of a task that is new to the watcher.
	mayPrecedeStart := e.Type == events.TaskCreated || e.Type == events.TaskInterrupted
	if next.Started || !hasStarted || mayPrecedeStart {
		return
	}

	next.Started = true
	// A short task can end before it is seen to run. Any other event shows a start that is old news.
	isNews := e.Type == events.TaskRunning || task.State.Ended()
	if request.Started && isNews && !e.Data.Initial {
		c.publishNotice(&next, noticeData(e, nil), "started", " has started.", nil)
	} else {
		c.write(storedState{Notices: &next})
	}
}

// noteEnd announces the end of an attempt, or holds it if an alert may tell of it.
func (c *Core) noteEnd(request notify.Request, e *events.Event) {
	next := *c.notices[taskProblemKey(e)]
	next.Finished = true
	next.ExpireAt = c.now.Add(endedNoticesExpiry)

	switch state := e.Data.Task.State; {
	case !request.Finished || e.Data.Initial:
		c.write(storedState{Notices: &next})
	case state == events.StateSucceeded:
		c.publishNotice(&next, noticeData(e, nil), "finished", " has succeeded.", nil)
	case state == events.StateStopped:
		c.publishNotice(&next, noticeData(e, nil), "finished", " was stopped.", nil)
	default:
		next.Held = noticeData(e, e.Data.Cause)
		next.HeldUntil = c.now.Add(failureNoticeDelay)
		c.write(storedState{Notices: &next})
	}
}

// correctHeldNotice gives a held notice its task's latest cause. known may be nil.
func (c *Core) correctHeldNotice(known *notices, e *events.Event) {
	if known != nil && known.Held != nil {
		next := *known
		next.Held = noticeData(e, e.Data.Cause)
		c.write(storedState{Notices: &next})
	}
}

// onNoticesTimer sends a task's held notice, or else forgets the task.
func (c *Core) onNoticesTimer(key string) {
	if c.notices[key].Held != nil {
		c.releaseHeldNotice(key)
	} else {
		c.write(storedState{Notices: &notices{Key: key}})
	}
}

// releaseHeldNotice tells of a failure those sinks that no alert has told, if a notice is held.
func (c *Core) releaseHeldNotice(key string) {
	next := *c.notices[key]
	data := next.Held
	if data == nil {
		return
	}
	next.Held = nil
	next.HeldUntil = time.Time{}

	news := " has failed."
	if data.Task.State == events.StateUnknown {
		news = " is gone, and its end was not seen."
	} else if data.Cause != nil {
		news = " has failed: " + data.Cause.Summary
	}
	c.publishNotice(&next, data, "finished", news, c.alertOfFailure(&events.Event{Data: *data}))
}

// failureAlert stands for the alerts that report a task's failure.
type failureAlert struct {
	// sinks are those that hear of it.
	sinks []string
}

// alertOfFailure returns nil if no alert reports the failure of the event's task.
func (c *Core) alertOfFailure(e *events.Event) *failureAlert {
	if own := c.problems[taskProblemKey(e)]; own != nil && own.TaskFailed {
		if own = c.openIfHeld(own); own.Alert != nil {
			return &failureAlert{sinks: slices.Collect(maps.Keys(own.Notified))}
		}
	}

	// A node's alert may not list the task yet, so the routes are asked whom it will tell.
	for _, s := range sortedValues(c.symptomsByObject[taskOnNodeKey(e)]) {
		p := c.problems[s.ProblemKey]
		reportsFailure := s.ReplacesTaskAlert && s.Task != nil && s.Task.State == events.StateFailed
		if !reportsFailure || p == nil || p.Alert == nil {
			continue
		}
		alert := &failureAlert{sinks: c.sinksOfTask(p, p.alertEvent(events.AlertUpdated, c.now), s)}
		for sink, taskIndexes := range p.Notified {
			if slices.Contains(taskIndexes, allTasks) {
				alert.sinks = append(alert.sinks, sink)
			}
		}
		return alert
	}
	return nil
}

// noticeData returns as much of a task's event as a notice needs.
func noticeData(e *events.Event, cause *events.Cause) *events.Data {
	task := taskSummary(e)
	task.State = e.Data.Task.State
	return &events.Data{Cluster: e.Data.Cluster, Namespace: e.Data.Namespace, Task: task, Cause: cause}
}

// publishNotice writes a notice in one record with the state that says so, which is why a new
// leader cannot repeat it. news follows the task's name in the title. alerted may be nil.
func (c *Core) publishNotice(next *notices, about *events.Data, moment, news string, alerted *failureAlert) {
	name := fmt.Sprintf("%s %s/%s", about.Task.Kind, about.Namespace, about.Task.Name)
	if about.Cluster != defaultCluster {
		name += " on " + about.Cluster
	}
	alert := &events.Alert{
		ID:         record.ID("notice", next.Key, strconv.Itoa(next.Attempt), moment),
		Name:       about.Task.Name,
		Rule:       noticeRule,
		Severity:   events.SeverityInfo,
		Title:      text.Line(name+news, maxTitleBytes),
		OpenedAt:   c.now,
		Resolution: events.ResolutionNotice,
		ResolvedAt: c.now,
	}
	data := *about
	data.ObservedAt = c.now
	data.Revision = 1
	data.Alert = alert
	e := events.New(record.ID(alert.ID, string(events.AlertResolved)), events.AlertResolved, c.now, data)

	if alert.Silence = c.matchingSilence(&e); alert.Silence == "" {
		alert.Sinks = c.sinksOfNotice(&e, alerted)
	}
	if alerted != nil && len(alert.Sinks) == 0 {
		c.write(storedState{Notices: next})
		return
	}
	c.writeWithEvent(&e, storedState{Notices: next})
}

// sinksOfNotice returns the sinks of a notice's routes, without the pagers and those that an alert has told.
func (c *Core) sinksOfNotice(e *events.Event, alerted *failureAlert) []string {
	return slices.DeleteFunc(c.routedSinks(e), func(name string) bool {
		sink := c.cfg.Rules.Sink(name)
		isAlerted := alerted != nil && slices.Contains(alerted.sinks, name)
		return sink == nil || sink.Pages() || isAlerted
	})
}

func (c *Core) applyNotices(n *notices) {
	if n.ExpireAt.IsZero() {
		delete(c.notices, n.Key)
	} else {
		c.notices[n.Key] = n
	}
	setTimer(c.graceTimers, timerKey{notices: n.Key}, n.HeldUntil)
	setTimer(c.expiryTimers, timerKey{notices: n.Key}, n.ExpireAt)
}
