// Package child starts programs that do not outlive this process, even if it is killed.
// A Ctrl-C on the terminal does not reach them, so this process can stop them in its own order.
//
// [Start] runs such a program. [AtExit] runs a script after this process has ended.
package child

import (
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// outputWait is how long we go on copying a program's output after it has exited. Its own
// children can keep the pipes open for much longer.
const outputWait = 2 * time.Second

// Process is a program that has been started.
type Process struct {
	cmd *exec.Cmd
	// waitErr is set before done is closed.
	waitErr error
	done    chan struct{}
}

// Start starts cmd in a process group of its own. If this process dies first, the program
// gets deathSignal.
//
// prepareThread, unless it is nil, runs first on the thread that forks. That thread is never
// reused, so prepareThread may change its attributes for the program to inherit.
func Start(cmd *exec.Cmd, deathSignal syscall.Signal, prepareThread func()) (*Process, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	cmd.WaitDelay = outputWait

	p := &Process{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go p.run(deathSignal, prepareThread, started)
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// run starts the program, sends the result on started, and waits for the program to exit.
func (p *Process) run(deathSignal syscall.Signal, prepareThread func(), started chan<- error) {
	// Linux sends the death signal when the thread that forked ends, not the process. So we
	// hold that thread for as long as the program runs. Since we never unlock it, the runtime
	// discards it afterwards.
	runtime.LockOSThread()
	if prepareThread != nil {
		prepareThread()
	}

	cleanUp, err := startWithDeathSignal(p.cmd, deathSignal)
	started <- err
	if err != nil {
		return
	}

	p.waitErr = p.cmd.Wait()
	cleanUp()
	close(p.done)
}

// Done is closed once the program has exited and its output has been copied.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait is like [exec.Cmd.Wait], but may be called any number of times.
func (p *Process) Wait() error {
	<-p.done
	return p.waitErr
}

// Signal sends a signal, unless the program has exited.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Stop sends a signal, and reports whether the program exited within timeout.
func (p *Process) Stop(signal os.Signal, timeout time.Duration) bool {
	p.Signal(signal)
	select {
	case <-p.done:
		return true
	case <-time.After(timeout):
		return false
	}
}

// Kill sends SIGKILL and waits for the program to exit.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}
