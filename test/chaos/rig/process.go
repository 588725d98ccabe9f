package rig

import (
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/embedded/child"
)

// Process is a program that can be ended and started again. One that ends by
// itself fails the test.
type Process struct {
	Name string

	t       *testing.T
	logs    string
	command []string
	running atomic.Pointer[child.Process]
}

func newProcess(t *testing.T, logs, name string, command ...string) *Process {
	p := &Process{Name: name, t: t, logs: logs, command: command}
	t.Cleanup(func() {
		if proc := p.running.Load(); proc != nil && t.Failed() { // A Go program logs where each goroutine waits.
			proc.Signal(syscall.SIGCONT)
			p.end(syscall.SIGQUIT)
		}
		p.Kill()
	})
	return p
}

// Start does not wait for the program to be ready.
func (p *Process) Start() {
	log := openLog(p.t, p.logs, p.Name)
	defer log.Close()
	cmd := exec.Command(p.command[0], p.command[1:]...)
	cmd.Env = []string{} // None of the developer's settings.
	cmd.Stdout, cmd.Stderr = log, log
	proc, err := child.Start(cmd, syscall.SIGKILL, nil)
	must(p.t, err)
	p.running.Store(proc)
}

// Signal sends sig and does not wait.
func (p *Process) Signal(sig os.Signal) { p.running.Load().Signal(sig) }

// Kill is kill -9.
func (p *Process) Kill() { p.end(syscall.SIGKILL) }

// Terminate sends SIGTERM and waits for the exit.
func (p *Process) Terminate() { p.end(syscall.SIGTERM) }

func (p *Process) end(sig os.Signal) {
	proc := p.running.Swap(nil)
	if proc == nil {
		return
	}
	select {
	case <-proc.Done():
		p.t.Errorf("%s had exited by itself: %v", p.Name, proc.Wait())
	default:
		if !proc.Stop(sig, time.Minute) {
			p.t.Errorf("%s outlived the signal %q by a minute", p.Name, sig)
			proc.Kill()
		}
	}
}
