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

// runner starts Postgres's programs, all in the same way.
type runner struct {
	bin  string
	lock *os.File

	// Set only when we are root: see dropRoot.
	user *syscall.Credential
	caps []uintptr
}

func (r *runner) start(out io.Writer, program string, args ...string) (*child.Process, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir = "/" // ours may be closed to r.user
	cmd.Env = environment()
	cmd.Stdout, cmd.Stderr = out, out
	cmd.ExtraFiles = []*os.File{r.lock}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: r.user}
	prepare := grant(cmd.SysProcAttr, r.caps)
	proc, err := child.Start(cmd, fastShutdown, prepare)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", filepath.Base(program), err)
	}
	return proc, nil
}

// run runs a program to its end, and puts its last words in the error.
func (r *runner) run(ctx context.Context, program string, args ...string) error {
	out := &output{log: zerolog.Nop()}
	proc, err := r.start(out, program, args...)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { proc.Signal(syscall.SIGINT) })()
	err = proc.Wait()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("%w: %s", err, out.tail())
	}
	return nil
}

// environment leaves out settings meant for another Postgres, and our own,
// which can hold secrets. The C locale keeps the log in the words we look for.
func environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "PG") || strings.HasPrefix(entry, "TASKWIRE_")
	})
	return append(env, "LC_ALL=C", "TZ=UTC")
}
