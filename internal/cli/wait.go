package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/archive/explain"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/pkg/events"
)

// The exit statuses by which `wait` says how a task ended, if it did not succeed.
const (
	exitUsersFault           = 10
	exitInfrastructuresFault = 11
	exitStopped              = 12
)

// waitOptions holds the argument and flags of `wait`.
type waitOptions struct {
	taskName string
	client   *clientOptions
	output   *choice
	// timeout is 0 for no limit.
	timeout time.Duration
	// createdAfter is in RFC 3339, or empty.
	createdAfter string
}

func (a *app) waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait TASK",
		Short: "Wait for a task to end, and say by the exit status whose fault it was",
		Long: `Wait until a task has ended and its cause has settled, and print what "taskwire
why" would. TASK is named as for why. A name means the newest task that has it.

Exit status:
   0  it succeeded
  10  it failed by the user's fault, or an unknown one
  11  it failed by the infrastructure's fault
  12  it was stopped, or its end is unknown
   1  there is no answer: a time-out, a signal or an error
   2  a flag or the token is wrong`,
		Example: `  taskwire wait job/train -n ml --timeout 12h
  taskwire wait "$(kubectl create -f job.yaml -o jsonpath='{.metadata.uid}')"`,
	}
	options := &waitOptions{
		client: addClientFlags(cmd),
		output: newChoice(formatText, formatJSON, formatYAML),
	}
	flags := cmd.Flags()
	flags.VarP(options.output, "output", "o", "text, json for one object on one line, or yaml")
	flags.Var(limitValue{&options.timeout}, "timeout", "give up after this long, like 90m or 2d; 0 for never")
	flags.Var(timeValue{&options.createdAfter}, "created-after",
		"pass over tasks that were created before this time, like 2026-12-25T03:00:00Z, or 0s for now")
	options.client.completeFirstArgument(cmd, options.client.lookUpTaskNames)

	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) != 1 || strings.TrimSpace(args[0]) == "" {
			return usage.Errorf("wait takes one task: give a name, KIND/NAME or an id, like `taskwire wait job/train`")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.taskName = args[0]
		err := options.client.withClient(func(client *api.Client) error {
			return a.waitForTask(cmd.Context(), client, options)
		})
		if _, hasStatus := errors.AsType[*exitError](err); err == nil || hasStatus || usage.Is(err) {
			return err
		}
		// Without a status of its own, an error that comes with a signal would pass for a success.
		return &exitError{status: exitFailure, reason: err}
	}
	return cmd
}

// waitForTask prints how the task ended. It returns nil only if the task succeeded.
func (a *app) waitForTask(ctx context.Context, client *api.Client, options *waitOptions) error {
	if options.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, options.timeout)
		defer cancel()
	}

	w := &waiter{options: options, client: client, remark: a.printRemark}
	task, err := w.wait(ctx)
	switch {
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil:
		return fmt.Errorf("gave up on %q after --timeout %s: %s", options.taskName, options.timeout, w.status)
	case errors.Is(err, context.Canceled):
		return fmt.Errorf("a signal ended the wait for %q: %s", options.taskName, w.status)
	case err != nil:
		return err
	}

	if err := a.printExplanation(explain.Explain(*task, time.Now()), options.output); err != nil {
		return err
	}
	if status := exitStatusOf(&task.Task); status != exitOK {
		return &exitError{status: status}
	}
	return nil
}

// exitStatusOf is for a task that has ended.
func exitStatusOf(task *api.Task) int {
	switch {
	case task.State == events.StateSucceeded:
		return exitOK
	case task.State != events.StateFailed:
		return exitStopped
	case task.Cause != nil && task.Cause.Fault == events.FaultInfrastructure:
		return exitInfrastructuresFault
	}
	return exitUsersFault
}
