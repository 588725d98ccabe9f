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
	stdout, stderr buffer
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

// StartCmd runs any command, with the environment and stdin that it has. When
// the test ends the program is stopped, and after a failure its stderr is shown.
func StartCmd(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, name: filepath.Base(cmd.Path)}
	if len(cmd.Args) > 1 && !strings.HasPrefix(cmd.Args[1], "-") {
		p.name += " " + cmd.Args[1]
	}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	var err error
	if p.proc, err = child.Start(cmd, syscall.SIGKILL, nil); err != nil {
		t.Fatalf("start %s: %v", p.name, err)
	}
	t.Cleanup(func() {
		// Ask first, so that `up` stops its Postgres before its directory goes.
		p.Signal(syscall.SIGCONT)
		if !p.proc.Stop(syscall.SIGTERM, 5*time.Second) {
			p.Kill()
		}
		if t.Failed() {
			t.Logf("stderr of %s (pid %d) ended with:\n%s", p.name, cmd.Process.Pid, lastLines(p.Stderr(), 40))
		}
	})
	return p
}

// PID is the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout returns all that the program has written there so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns all that the program has written there so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Signal sends sig and does not wait.
func (p *Process) Signal(sig os.Signal) { p.proc.Signal(sig) }

// Kill sends SIGKILL and waits for the exit.
func (p *Process) Kill() { p.proc.Kill() }

// Stop sends SIGTERM and returns as Wait does.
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
	case <-time.After(patience):
		p.t.Fatalf("%s did not exit within %s", p.name, patience)
	}
	return p.cmd.ProcessState.ExitCode()
}

func cleanEnv(home string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		has := func(prefix string) bool { return strings.HasPrefix(entry, prefix) }
		return !has("TASKWIRE_POSTGRES_BIN=") &&
			slices.ContainsFunc([]string{"TASKWIRE_", "KUBECONFIG=", "KUBERNETES_", "XDG_", "PG"}, has)
	})
	return append(env, "HOME="+home, "TASKWIRE_TOOLS="+tooldir.Path())
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}

// buffer can be read while the program writes to it.
type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
