// Package cli is the taskwire command. It turns flags into the services' settings and runs them, and it has the
// commands that people use to query the archive and the stream.
//
// Read this file and root.go first. Each subcommand is in the file of its name, and shares these:
//
//   - flags.go and flag_types.go: flags that several commands have, and kinds of flag value
//   - client.go and find_task.go: querying the archiver
//   - stream.go: opening the NATS stream without waiting for ever
//   - output.go: printing in the format that -o chooses, with the help of package show
//   - complete.go and complete_archive.go: shell completion
//
// Logs go to stderr and data to stdout. After changing a flag, run `go test ./internal/cli -update` to regenerate
// docs/settings.md.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/internal/util/usage"
)

const (
	exitOK       = 0
	exitFailure  = 1
	exitBadUsage = 2
)

// maxErrorBytes is the length at which the final error message is cut.
const maxErrorBytes = 4000

// app is what every command shares.
type app struct {
	stdin  io.Reader
	stdout io.Writer
	stderr io.Writer
	log    zerolog.Logger

	// started is set once the command line and the settings have been accepted. Any error before that is bad usage.
	started bool
	// isPlugin is set when kubectl runs the program, as `kubectl taskwire`.
	isPlugin bool
}

// Main runs a command and returns its exit status: 0 on success and after a signal, 2 for bad usage or settings, and
// 1 otherwise. A command can choose another with an exitError.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	a := &app{stdin: stdin, stdout: stdout, stderr: stderr}
	root := a.rootCommand()
	root.SetArgs(a.applyPluginName(os.Args[0], root, args))
	cmd, err := root.ExecuteContextC(ctx)

	signalled := ctx.Err() != nil
	chosen, hasStatus := errors.AsType[*exitError](err)
	switch {
	case err == nil:
		return exitOK
	case hasStatus:
		if chosen.reason != nil {
			a.printError(chosen.reason)
		}
		return chosen.status
	case usage.Is(err):
		a.printError(err)
		return exitBadUsage
	case signalled:
		return exitOK
	case !a.started:
		// The error is cobra's, such as an unknown flag, and does not say what to do.
		a.printError(err)
		fmt.Fprintf(stderr, "See %s --help.\n", cmd.CommandPath())
		return exitBadUsage
	default:
		a.printError(err)
		return exitFailure
	}
}

// exitError ends a command with a status of its own, even after a signal.
type exitError struct {
	status int
	// reason is printed, unless it is nil.
	reason error
}

func (e *exitError) Error() string { return fmt.Sprintf("exit status %d", e.status) }

func (a *app) printError(err error) { a.printRemark(err.Error()) }

func (a *app) printRemark(message string) {
	fmt.Fprintln(a.stderr, "taskwire:", text.Clean(a.adaptToPlugin(message), maxErrorBytes))
}
