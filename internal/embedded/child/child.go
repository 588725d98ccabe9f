// Package child starts programs that do not outlive this process, even when it
// is killed, and that a Ctrl-C on the terminal does not reach.
package child

import (
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// Process is a started program.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error
}

// Start starts cmd in a process group of its own. If this process dies first,
// the program gets the signal orphaned.
//
// prepare, unless nil, runs first on the thread that forks. That thread is
// never reused, so prepare may change attributes for the program to inherit.
func Start(cmd *exec.Cmd, orphaned syscall.Signal, prepare func()) (*Process, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	cmd.WaitDelay = 2 * time.Second // its own children may keep its output open

	p := &Process{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the forking thread ends,
		// not the process, so hold that thread for the program's lifetime.
		runtime.LockOSThread()
		if prepare != nil {
			prepare()
		}
		untie, err := startTied(cmd, orphaned)
		started <- err
		if err != nil {
			return
		}
		p.err = cmd.Wait()
		untie()
		close(p.done)
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// Done is closed once the program has exited and its output is copied.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns what exec.Cmd.Wait did. It may be called any number of times.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Signal sends sig, unless the program has exited.
func (p *Process) Signal(sig os.Signal) { _ = p.cmd.Process.Signal(sig) }

// Stop sends sig and reports whether the program exited within patience.
func (p *Process) Stop(sig os.Signal, patience time.Duration) bool {
	p.Signal(sig)
	select {
	case <-p.done:
		return true
	case <-time.After(patience):
		return false
	}
}

// Kill sends SIGKILL and waits for the exit.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}
