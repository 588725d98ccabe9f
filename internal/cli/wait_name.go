package cli

// This file decides which task `wait` is about. A pipeline deletes a Job, creates another of the same name, and
// waits at once. For a moment the archive then has only the earlier task, and may not even know of its deletion. So
// a name is tied to a task only once the archive has caught up with the start of the wait.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// watchDelay allows for the time that a change takes to reach the stream, and for clocks that differ.
	watchDelay = 2 * time.Second
	// successorLimit is how long a deleted task's successor has to turn up. Some kinds are published only with
	// their first pod.
	successorLimit = 10 * time.Second
)

// lookUp returns the present record of the task that is meant, or nil while that is not certain.
func (w *waiter) lookUp(ctx context.Context) (*api.Task, error) {
	if w.taskID != "" {
		return w.lookUpByID(ctx)
	}

	// This comes first, so that the tasks are at least as recent as it says.
	overview, err := w.client.Overview(ctx, api.Query{Namespace: w.options.client.namespace.selected(), Since: "1s"})
	if err != nil {
		return nil, err
	}
	if w.began.IsZero() {
		w.began = overview.Until
	}

	found, err := w.options.client.findTasks(ctx, w.client, w.options.taskName)
	if err != nil && !errors.Is(err, errNoTask) {
		return nil, err
	}
	task, err := w.choose(found)
	if err != nil {
		return nil, err
	}
	if task == nil {
		w.report("no such task is on record yet, among those that the flags and the token allow")
		return nil, nil
	}
	if task.ID != w.options.taskName && w.mayHaveSuccessor(task, overview.Clusters) {
		return nil, nil
	}
	w.taskID = task.ID
	return task, nil
}

func (w *waiter) lookUpByID(ctx context.Context) (*api.Task, error) {
	found, err := collect(w.client.Tasks(ctx, api.TaskQuery{Match: w.taskID, Limit: maxCandidates}))
	if err != nil {
		return nil, err
	}
	index := slices.IndexFunc(found, func(task api.Task) bool { return task.ID == w.taskID })
	if index < 0 {
		w.report("the task is no longer on record, as while the archive is refilled")
		return nil, nil
	}
	return &found[index], nil
}

// choose returns the latest of the tasks that have had one name in turn, or nil. found has the newest first.
func (w *waiter) choose(found []api.Task) (*api.Task, error) {
	// With no flag this is the zero time. Kubernetes gives a time of creation in whole seconds.
	earliest, _ := time.Parse(time.RFC3339Nano, w.options.createdAfter)
	earliest = earliest.Truncate(time.Second)
	found = slices.DeleteFunc(found, func(task api.Task) bool { return task.CreatedAt.Before(earliest) })
	if len(found) == 0 {
		return nil, nil
	}

	latest := &found[0]
	for i := range found {
		task := &found[i]
		if describeName(task) != describeName(latest) {
			const fix = "give KIND/NAME or an id, or choose with -n or --cluster"
			return nil, fmt.Errorf("%w %q, such as %s and %s: %s",
				errAmbiguous, w.options.taskName, describeName(latest), describeName(task), fix)
		}
		if task.CreatedAt.Equal(latest.CreatedAt) && outlived(task, latest) {
			latest = task
		}
	}
	return latest, nil
}

func describeName(task *api.Task) string {
	return fmt.Sprintf("%s %s:%s/%s", task.Kind, task.Cluster, task.Namespace, task.Name)
}

// outlived reports whether a task was still there after another had been deleted.
func outlived(task, other *api.Task) bool {
	if other.DeletedAt.IsZero() {
		return false
	}
	return task.DeletedAt.IsZero() || task.DeletedAt.After(other.DeletedAt)
}

// mayHaveSuccessor reports whether a later task of the same name may be on its way to the archive.
func (w *waiter) mayHaveSuccessor(task *api.Task, clusters []api.ClusterStatus) bool {
	if task.CreatedAt.After(w.began) {
		return false
	}

	var cluster api.ClusterStatus
	for _, known := range clusters {
		if known.Cluster == task.Cluster {
			cluster = known
		}
	}
	// Time counts only as far as the archive has read, so an outage cannot use up either allowance.
	archived := cluster.HeardAt.Sub(w.began)
	hasCaughtUp := archived > watchDelay
	// A task is stopped as soon as it is told to go, which is before it has gone.
	wasRemoved := !task.DeletedAt.IsZero() || task.State == events.StateStopped

	switch {
	case !hasCaughtUp && !cluster.Fresh:
		w.report("the watcher of cluster " + task.Cluster + " is silent, so a newer task may have this name: " +
			"start the watcher, or give the id " + task.ID)
		return true
	case !hasCaughtUp:
		w.status = "it is " + string(task.State) + ", unless a newer task of this name is not on record yet"
		return true
	case wasRemoved && archived < successorLimit:
		w.report("the last task of this name was deleted, and is the answer unless another follows")
		return true
	}
	return false
}
