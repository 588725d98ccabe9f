package cli

// This file asks the archiver about a task until its end is certain. wait_name.go decides which task that is.

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	waitPollInterval = time.Second
	// firstAnswerLimit is how long to try an archiver that has never answered. It may be restarting, but its
	// address may also be wrong.
	firstAnswerLimit = 30 * time.Second
	// startUpLimit is how long to try a server that does not answer like an archiver. One that is starting has
	// no routes for a moment.
	startUpLimit = 3 * time.Second
	// lateLogLimit is how long after a failure a log can still change its cause. A task says for only 5 s that
	// its logs are being read, but the watcher gives a read 15 s.
	lateLogLimit = 15 * time.Second
)

// errAmbiguous begins the error for a name that fits tasks of several namespaces, clusters or kinds.
var errAmbiguous = errors.New("several tasks match")

// waiter is the state of one `taskwire wait`.
type waiter struct {
	options *waitOptions
	client  *api.Client
	// remark tells the user something while they wait.
	remark func(string)
	// status says what is being waited for.
	status string
	// reported is the last status that was passed to remark.
	reported string

	// lastAwayAfter is how far into the wait nothing answered for the last time, before the first answer.
	lastAwayAfter time.Duration
	// began is when the archiver first answered, by its own clock.
	began time.Time
	// taskID is set once it is certain which task is meant.
	taskID string
	// failureSeenAt is when the task was first seen to have failed, or zero while it has not.
	failureSeenAt time.Time
}

// wait returns the task once it has ended and its cause has settled. If ctx ends first, it returns ctx's error.
func (w *waiter) wait(ctx context.Context) (*api.TaskDetail, error) {
	w.status = "the archiver has not answered"
	firstTry := time.Now()
	for {
		task, err := w.poll(ctx)
		if task != nil {
			return task, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			if !w.mayPass(err, time.Since(firstTry)) {
				return nil, err
			}
			w.report(err.Error())
		}
		if err := retry.Sleep(ctx, waitPollInterval); err != nil {
			return nil, err
		}
	}
}

// mayPass reports whether an error is worth another try.
func (w *waiter) mayPass(err error, waited time.Duration) bool {
	if usage.Is(err) || errors.Is(err, errAmbiguous) {
		return false
	}
	if refusal, fromArchiver := errors.AsType[*api.Error](err); fromArchiver {
		taskHasVanished := refusal.Status == http.StatusNotFound && w.taskID != "" // The archive is being refilled.
		return api.MayPass(refusal.Status) || taskHasVanished
	}
	if !w.began.IsZero() {
		return true // The address is right. While the archiver is away, a proxy may answer anything.
	}
	if _, isAway := errors.AsType[*api.UnavailableError](err); isAway {
		w.lastAwayAfter = waited
		return waited < firstAnswerLimit
	}
	return waited-w.lastAwayAfter < startUpLimit
}

// report sets a status that the user should know of at once, since it may come from a mistake.
func (w *waiter) report(status string) {
	w.status = status
	if status != w.reported {
		w.reported = status
		w.remark("still waiting: " + status)
	}
}

// poll asks once. It returns nil and no error if there is no answer yet.
func (w *waiter) poll(ctx context.Context) (*api.TaskDetail, error) {
	task, err := w.lookUp(ctx)
	if task == nil {
		return nil, err
	}
	if !w.hasEnded(task) {
		return nil, nil
	}

	detail, err := w.client.TaskToExplain(ctx, task.ID)
	if err != nil || !w.hasEnded(&detail.Task) {
		return nil, err
	}
	if w.causeMayChange(&detail) {
		w.status = "it has failed, and its logs may still change the cause"
		return nil, nil
	}
	return &detail, nil
}

// hasEnded also keeps the status up to date. A task whose owner will retry a failed pod has not ended.
func (w *waiter) hasEnded(task *api.Task) bool {
	if task.State.Ended() {
		return true
	}
	w.failureSeenAt = time.Time{}
	if task.LongRunning {
		w.report("it is a " + task.Kind + ", which ends only when it is deleted")
		return false
	}
	w.status = "it is " + string(task.State)
	if task.Cause != nil {
		w.status += ": " + task.Cause.Summary
	}
	return false
}

// causeMayChange reports whether a log may yet give a task that has ended another fault.
func (w *waiter) causeMayChange(task *api.TaskDetail) bool {
	if task.State != events.StateFailed {
		return false
	}
	if w.failureSeenAt.IsZero() {
		w.failureSeenAt = time.Now()
	}
	if task.ReadingLogs {
		return true
	}
	failedLongAgo := !task.FinishedAt.IsZero() && w.began.Sub(task.FinishedAt) > lateLogLimit
	return lacksLog(task) && !failedLongAgo && time.Since(w.failureSeenAt) < lateLogLimit
}

// lacksLog reports whether a task's cause is a mere exit, which a log that is not on record could explain.
func lacksLog(task *api.TaskDetail) bool {
	cause := task.Cause
	if cause == nil || cause.Code != events.CauseExitCode || cause.LogForbidden {
		return false
	}
	foundError := cause.Signature != "" && !cause.Victim && cause.Fault != events.FaultUnknown
	return !foundError && !onlyLogShowsNoError(task)
}

// onlyLogShowsNoError reports whether a task has one pod, whose log has been read and has nothing to add.
func onlyLogShowsNoError(task *api.TaskDetail) bool {
	if len(task.Pods)+task.PodsOmitted != 1 || task.Restarts > 0 || len(task.Logs) == 0 {
		return false
	}
	log := task.Logs[len(task.Logs)-1].Data.Log
	return log != nil && log.Signature == nil
}
