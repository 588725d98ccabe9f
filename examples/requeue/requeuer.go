package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// commandTimeout limits one run of the user's program.
const commandTimeout = time.Minute

// requeuer runs the user's program for failed tasks. Events can be delivered
// more than once, so it keeps an empty file for each attempt that it has requeued.
type requeuer struct {
	stateDir string
	// command is the program and its arguments.
	command []string
	// firstStart is when requeue first ran with this state directory. Tasks that
	// failed before then are not requeued.
	firstStart time.Time
}

func newRequeuer(stateDir string, command []string) (*requeuer, error) {
	// Notice a mistyped program at once, and not when the first task fails.
	if _, err := exec.LookPath(command[0]); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(stateDir, 0o755); err != nil {
		return nil, err
	}
	firstStart, err := loadFirstStart(filepath.Join(stateDir, "since"))
	if err != nil {
		return nil, err
	}
	return &requeuer{stateDir: stateDir, command: command, firstStart: firstStart}, nil
}

// loadFirstStart returns the time in the file. If there is no such file, it
// creates one with the current time.
func loadFirstStart(path string) (time.Time, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte(time.Now().UTC().Format(time.RFC3339))
		err = os.WriteFile(path, text, 0o644)
	}
	if err != nil {
		return time.Time{}, err
	}

	firstStart, err := time.Parse(time.RFC3339, string(text))
	if err != nil {
		return time.Time{}, fmt.Errorf("%s: %w: delete it to start from now", path, err)
	}
	return firstStart, nil
}

// handleEvent is the subscription's handler. If it returns an error, the event
// is delivered again, and so the program is retried.
func (r *requeuer) handleEvent(ctx context.Context, event events.Event) error {
	return r.requeueOnce(ctx, event.Data)
}

// catchUp goes through every failed task in the archive. It collects errors
// instead of stopping at the first, so that one task cannot hold back the others.
func (r *requeuer) catchUp(ctx context.Context, archive events.Archive) (events.Position, error) {
	var requeueErrs error
	onlyFailed := url.Values{"state": {"failed"}}
	position, listErr := archive.Tasks(ctx, onlyFailed, func(ctx context.Context, data events.Data) error {
		requeueErrs = errors.Join(requeueErrs, r.requeueOnce(ctx, data))
		return nil
	})
	return position, errors.Join(listErr, requeueErrs)
}

// requeueOnce runs the program for a task that qualifies, unless it has already
// succeeded for this attempt of the task.
func (r *requeuer) requeueOnce(ctx context.Context, data events.Data) error {
	if !r.qualifies(data) {
		return nil
	}

	doneFile := r.doneFile(data.Task)
	_, err := os.Stat(doneFile)
	if err == nil {
		return nil // It has been requeued already.
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	if err := r.runCommand(ctx, data); err != nil {
		return fmt.Errorf("requeue %s/%s: %w", data.Namespace, data.Task.Name, err)
	}
	log.Printf("ran %s for %s/%s: %s", r.command[0], data.Namespace, data.Task.Name, data.Cause.Summary)

	// Write the file last, so that a crash can repeat a run but never skip one.
	return os.WriteFile(doneFile, nil, 0o644)
}

// qualifies reports whether the infrastructure made the task fail since the first start.
func (r *requeuer) qualifies(data events.Data) bool {
	if data.Task.State != events.StateFailed {
		return false
	}
	if data.Cause == nil || data.Cause.Fault != events.FaultInfrastructure {
		return false
	}
	return !data.Task.FinishedAt.Before(r.firstStart)
}

// doneFile is the path of the file that exists once the task's attempt has been requeued.
func (r *requeuer) doneFile(task *events.Task) string {
	name := url.PathEscape(task.ID) + "." + strconv.Itoa(task.Attempt)
	return filepath.Join(r.stateDir, name)
}

// runCommand runs the user's program with the task in its environment.
func (r *requeuer) runCommand(ctx context.Context, data events.Data) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()

	cmd := exec.CommandContext(ctx, r.command[0], r.command[1:]...)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.Env = append(os.Environ(),
		"TASK_CLUSTER="+data.Cluster,
		"TASK_NAMESPACE="+data.Namespace,
		"TASK_KIND="+data.Task.Kind,
		"TASK_NAME="+data.Task.Name,
		"TASK_ID="+data.Task.ID,
		"TASK_ATTEMPT="+strconv.Itoa(data.Task.Attempt),
		"TASK_CAUSE="+string(data.Cause.Code),
	)
	return cmd.Run()
}
