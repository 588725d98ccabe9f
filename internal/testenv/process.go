package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/embedded/child"
	"github.com/taskwire/taskwire/internal/embedded/tooldir"
)

// Process is a running program, or one that has exited.
type Process struct {
	t              testing.TB
	name           string
	cmd            *exec.Cmd
	proc           *child.Process
	stdout, stderr syncBuffer
}

// Start runs the taskwire binary. It gets an empty home directory and none of
// the developer's settings, so it cannot find their cluster or their data.
func Start(t testing.TB, args ...string) *Process {
	t.Helper()
	return StartEnv(t, nil, args...)
}

// StartEnv is Start with more environment variables, each as "NAME=value".
func StartEnv(t testing.TB, env []string, args ...string) *Process {
	t.Helper()
	cmd := exec.Command(Binary(t), args...)
	cmd.Env = append(cleanEnv(t.TempDir()), env...)
	return StartCmd(t, cmd)
}

// StartCmd runs any command, and leaves its environment and stdin as they are. The program is stopped when the test
// ends. If the test has failed, the end of the program's stderr is logged.
func StartCmd(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, name: displayName(cmd)}
	cmd.Stdout = &p.stdout
	cmd.Stderr = &p.stderr

	var err error
	p.proc, err = child.Start(cmd, syscall.SIGKILL, nil)
	if err != nil {
		t.Fatalf("start %s: %v", p.name, err)
	}
	t.Cleanup(p.cleanUp)
	return p
}

// displayName returns the program's name and its subcommand, if it has one, such as "taskwire watcher".
func displayName(cmd *exec.Cmd) string {
	program := filepath.Base(cmd.Path)
	hasSubcommand := len(cmd.Args) > 1 && !strings.HasPrefix(cmd.Args[1], "-")
	if hasSubcommand {
		return program + " " + cmd.Args[1]
	}
	return program
}

func (p *Process) cleanUp() {
	p.Signal(syscall.SIGCONT) // The test may have paused the program with SIGSTOP.

	// SIGTERM comes first, so that `taskwire up` can stop its Postgres before the test's directory is removed.
	if !p.proc.Stop(syscall.SIGTERM, 5*time.Second) {
		p.Kill()
	}
	CheckNoRace(p.t, p.name, p.Stderr())
	if p.t.Failed() {
		p.t.Logf("stderr of %s (pid %d) ended with:\n%s", p.name, p.PID(), lastLines(p.Stderr(), 40))
	}
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout returns all that the program has written to its standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns all that the program has written to its standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Signal sends sig and does not wait.
func (p *Process) Signal(sig os.Signal) { p.proc.Signal(sig) }

// Kill sends SIGKILL and waits for the exit.
func (p *Process) Kill() { p.proc.Kill() }

// Stop sends SIGTERM, and then calls Wait.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Wait returns the exit code, or -1 if a signal ended the program. It fails
// the test if the program is still running after 90 seconds.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.proc.Done():
	case <-time.After(waitTimeout):
		p.t.Fatalf("%s did not exit within %s", p.name, waitTimeout)
	}
	return p.cmd.ProcessState.ExitCode()
}

// cleanEnv returns this process's environment without the developer's settings, and with another home directory.
func cleanEnv(home string) []string {
	env := slices.DeleteFunc(os.Environ(), isDeveloperSetting)
	// The race detector would otherwise hold up each exit for a second.
	env = append(env, "GORACE=atexit_sleep_ms=0")
	// The tools are under the real home directory by default, so the program has to be told where.
	return append(env, "HOME="+home, "TASKWIRE_TOOLS="+tooldir.Path())
}

// isDeveloperSetting reports whether a "NAME=value" could lead taskwire to the developer's own cluster or data.
func isDeveloperSetting(entry string) bool {
	if strings.HasPrefix(entry, "TASKWIRE_POSTGRES_BIN=") {
		return false // It only says where Postgres is installed.
	}
	for _, prefix := range []string{"TASKWIRE_", "KUBECONFIG=", "KUBERNETES_", "XDG_", "PG"} {
		if strings.HasPrefix(entry, prefix) {
			return true
		}
	}
	return false
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}

// syncBuffer collects a program's output, and can be read while the program writes to it.
type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
