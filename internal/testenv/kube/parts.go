package kube

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/taskwire/taskwire/internal/embedded/child"
	"github.com/taskwire/taskwire/internal/testenv"
)

// StartPart starts a part that is not running, on the data that it had. It
// waits for etcd and the API server to serve; the others catch up by themselves.
func (c *Cluster) StartPart(name string) {
	c.t.Helper()
	c.checkPart(name)
	if c.process(name) != nil {
		return
	}
	program, err := locate(programByPart[name])
	if err != nil {
		c.t.Fatalf("%s is not installed: run `make test`, which installs it", programByPart[name])
	}
	log, err := os.Create(c.path(name + ".log"))
	must(c.t, "create a log", err)
	defer log.Close()

	cmd := exec.Command(program, append(c.usualFlags(name), c.extraFlags[name]...)...)
	cmd.Env = []string{} // The developer's ETCD_* or KUBERNETES_* variables could point it at another cluster.
	cmd.Stdout = log
	cmd.Stderr = log
	proc, err := child.Start(cmd, syscall.SIGKILL, nil)
	must(c.t, "start "+program, err)
	c.mu.Lock()
	c.running[name] = proc
	c.mu.Unlock()

	testenv.Eventually(c.t, name+" to serve", func() error {
		if hasExited(proc) {
			return backoff.Permanent(c.exitError(name, proc))
		}
		return c.checkServing(name)
	})
}

// StopPart kills a part, as a crash would, and keeps its data.
func (c *Cluster) StopPart(name string) {
	c.t.Helper()
	c.checkPart(name)
	c.mu.Lock()
	defer c.mu.Unlock()
	if proc := c.running[name]; proc != nil {
		proc.Kill()
		delete(c.running, name)
	}
}

// ShutDownPart sends a part SIGTERM, and kills it if it is still running after 30 seconds. It keeps the part's data.
func (c *Cluster) ShutDownPart(name string) {
	c.t.Helper()
	if proc := c.process(name); proc != nil {
		proc.Stop(syscall.SIGTERM, 30*time.Second)
	}
	c.StopPart(name)
}

// checkServing returns nil if a part answers. The scheduler and the controllers have no port, and always pass.
func (c *Cluster) checkServing(name string) error {
	switch name {
	case Etcd:
		conn, err := net.Dial("tcp", c.etcdAddr)
		if err != nil {
			return err
		}
		return conn.Close()
	case APIServer:
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	default:
		return nil
	}
}

// checkPart ends the test if no part has this name.
func (c *Cluster) checkPart(name string) {
	c.t.Helper()
	if programByPart[name] == "" {
		c.t.Fatalf("no part is called %q: want %s, %s, %s or %s", name, Etcd, APIServer, Scheduler, Controllers)
	}
}

// process returns a part's process, or nil if the part is stopped.
func (c *Cluster) process(name string) *child.Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.running[name]
}

// exitError describes a part that has exited by itself, with the last lines of its log.
func (c *Cluster) exitError(name string, proc *child.Process) error {
	log, _ := os.ReadFile(c.path(name + ".log"))
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	lastLines := lines[max(0, len(lines)-10):]
	return fmt.Errorf("%s exited (%w); its log ends with:\n%s", name, proc.Wait(), strings.Join(lastLines, "\n"))
}

func hasExited(proc *child.Process) bool {
	select {
	case <-proc.Done():
		return true
	default:
		return false
	}
}
