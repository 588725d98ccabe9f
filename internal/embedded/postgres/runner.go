package postgres

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/embedded/child"
)

// runner starts initdb and the server, with the same user, environment and lock.
type runner struct {
	binDir string
	// lock is inherited by every program. See lockDir.
	lock *os.File

	// These are set only if we are root. See dropRoot.
	user         *syscall.Credential
	capabilities []uintptr
}

// start starts a program, which is shut down if this process dies.
func (r *runner) start(output io.Writer, program string, args ...string) (*child.Process, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir = "/" // r.user may not be allowed into our own working directory.
	cmd.Env = serverEnvironment()
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.ExtraFiles = []*os.File{r.lock}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: r.user}
	prepareThread := keepCapabilities(cmd.SysProcAttr, r.capabilities)

	process, err := child.Start(cmd, fastShutdown, prepareThread)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", filepath.Base(program), err)
	}
	return process, nil
}

// run runs a program to its end, and interrupts it if ctx ends first. If the program fails, the
// error includes the last lines of its output.
func (r *runner) run(ctx context.Context, program string, args ...string) error {
	output := &outputLog{log: zerolog.Nop()}
	process, err := r.start(output, program, args...)
	if err != nil {
		return err
	}
	stopWatchingCtx := context.AfterFunc(ctx, func() { process.Signal(syscall.SIGINT) })
	defer stopWatchingCtx()

	err = process.Wait()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("%w: %s", err, output.tail())
	}
	return nil
}

// serverEnvironment is our own environment without PG*, which is meant for another Postgres,
// and without TASKWIRE_*, which can hold secrets. The C locale keeps the log in English, as
// logLevelOf needs.
func serverEnvironment() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "PG") || strings.HasPrefix(entry, "TASKWIRE_")
	})
	return append(env, "LC_ALL=C", "TZ=UTC")
}
