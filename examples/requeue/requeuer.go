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

// requeuer keeps an empty file for each attempt that it has requeued.
type requeuer struct {
	dir     string
	program []string
	// since is when it was first started. What failed before that is history.
	since time.Time
}

func newRequeuer(dir string, program []string) (*requeuer, error) {
	if _, err := exec.LookPath(program[0]); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	r, path := &requeuer{dir: dir, program: program}, filepath.Join(dir, "since")
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte(time.Now().UTC().Format(time.RFC3339))
		err = os.WriteFile(path, text, 0o644)
	}
	if err != nil {
		return nil, err
	}
	if r.since, err = time.Parse(time.RFC3339, string(text)); err != nil {
		return nil, fmt.Errorf("%s: %w: delete it to start from now", path, err)
	}
	return r, nil
}

func (r *requeuer) handle(ctx context.Context, e events.Event) error { return r.requeue(ctx, e.Data) }

// catchUp tries every failed task on record, so that one that fails holds back no other.
func (r *requeuer) catchUp(ctx context.Context, archive events.Archive) (events.Position, error) {
	var failures error
	at, err := archive.Tasks(ctx, url.Values{"state": {"failed"}}, func(ctx context.Context, d events.Data) error {
		failures = errors.Join(failures, r.requeue(ctx, d))
		return nil
	})
	return at, errors.Join(err, failures)
}

func (r *requeuer) requeue(ctx context.Context, d events.Data) error {
	task := d.Task
	if task.State != events.StateFailed || d.Cause == nil || d.Cause.Fault != events.FaultInfrastructure || task.FinishedAt.Before(r.since) {
		return nil
	}
	attempt := strconv.Itoa(task.Attempt)
	done := filepath.Join(r.dir, url.PathEscape(task.ID)+"."+attempt)
	if _, err := os.Stat(done); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, r.program[0], r.program[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), "TASK_CLUSTER="+d.Cluster, "TASK_NAMESPACE="+d.Namespace, "TASK_KIND="+task.Kind,
		"TASK_NAME="+task.Name, "TASK_ID="+task.ID, "TASK_ATTEMPT="+attempt, "TASK_CAUSE="+string(d.Cause.Code))
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("requeue %s/%s: %w", d.Namespace, task.Name, err)
	}
	log.Printf("ran %s for %s/%s: %s", r.program[0], d.Namespace, task.Name, d.Cause.Summary)
	return os.WriteFile(done, nil, 0o644) // Last, so that a crash repeats and never loses.
}
