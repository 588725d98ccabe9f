package deployment

import (
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/embedded/child"
)

// Process is a program that a test can stop and start again. If it exits by itself, the test fails.
type Process struct {
	Name string

	t       *testing.T
	logDir  string
	command []string
	// running is nil while the program is stopped.
	running atomic.Pointer[child.Process]
	// pid is that of the last start.
	pid int
}

// newProcess returns a process that has not been started. It is killed when the test ends.
func newProcess(t *testing.T, logDir, name string, command ...string) *Process {
	p := &Process{Name: name, t: t, logDir: logDir, command: command}
	t.Cleanup(func() {
		if t.Failed() {
			p.dumpGoroutines()
		}
		p.Kill()
	})
	return p
}

// Start starts the program, and does not wait for it to be ready.
func (p *Process) Start() {
	log := openLog(p.t, p.logDir, p.Name)
	// Hiding that the log is a file makes the program write to a pipe, which still works when its disk is full.
	output := struct{ io.Writer }{log}

	cmd := exec.Command(p.command[0], p.command[1:]...)
	cmd.Env = []string{} // The developer's own settings must not reach the program.
	cmd.Stdout = output
	cmd.Stderr = output
	running, err := child.Start(cmd, syscall.SIGKILL, nil)
	must(p.t, err)
	p.pid = cmd.Process.Pid
	p.running.Store(running)
	go func() {
		<-running.Done()
		_ = log.Close()
	}()
}

// Restart terminates the program and starts it again. Here it is no failure if the program has exited by itself.
func (p *Process) Restart() {
	select {
	case <-p.running.Load().Done():
	default:
		p.Terminate()
	}
	p.Start()
}

// Pause sends SIGSTOP.
func (p *Process) Pause() { p.running.Load().Signal(syscall.SIGSTOP) }

// Resume sends SIGCONT.
func (p *Process) Resume() { p.running.Load().Signal(syscall.SIGCONT) }

// Kill sends SIGKILL, and waits for the program to exit.
func (p *Process) Kill() { p.stop(syscall.SIGKILL) }

// Terminate sends SIGTERM, and waits for the program to exit.
func (p *Process) Terminate() { p.stop(syscall.SIGTERM) }

// dumpGoroutines stops the program with SIGQUIT, which makes a Go program log the stack of every goroutine.
func (p *Process) dumpGoroutines() {
	if running := p.running.Load(); running != nil {
		running.Signal(syscall.SIGCONT) // A fault may have left it paused.
		p.stop(syscall.SIGQUIT)
	}
}

// stop sends a signal and waits for the exit. It does nothing if the program has already been stopped.
func (p *Process) stop(signal os.Signal) {
	running := p.running.Swap(nil)
	if running == nil {
		return
	}
	select {
	case <-running.Done():
		p.t.Errorf("%s had exited by itself: %v", p.Name, running.Wait())
	default:
		if exited := running.Stop(signal, time.Minute); !exited {
			p.t.Errorf("%s was still running a minute after the signal %q", p.Name, signal)
			running.Kill()
		}
	}
}
