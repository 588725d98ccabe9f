package kube

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/taskwire/taskwire/internal/embedded/child"
	"github.com/taskwire/taskwire/internal/embedded/tooldir"
	"github.com/taskwire/taskwire/internal/testenv"
)

var programs = map[string]string{
	Etcd:        "etcd",
	APIServer:   "kube-apiserver",
	Scheduler:   "kube-scheduler",
	Controllers: "kube-controller-manager",
}

// StartPart starts a part that is not running, on the data that it had. It
// waits for etcd and the API server to serve; the others catch up by themselves.
func (c *Cluster) StartPart(name string) {
	c.t.Helper()
	c.checkPart(name)
	if c.process(name) != nil {
		return
	}
	program, err := locate(programs[name])
	if err != nil {
		c.t.Fatalf("%s is not installed: run `make test`, which installs it", programs[name])
	}
	log, err := os.Create(c.path(name + ".log"))
	must(c.t, "create a log", err)
	defer log.Close()

	cmd := exec.Command(program, append(c.args(name), c.flags[name]...)...)
	cmd.Env = []string{} // ETCD_* or KUBERNETES_* would point it elsewhere
	cmd.Stdout, cmd.Stderr = log, log
	proc, err := child.Start(cmd, syscall.SIGKILL, nil)
	must(c.t, "start "+program, err)
	c.mu.Lock()
	c.running[name] = proc
	c.mu.Unlock()

	testenv.Eventually(c.t, name+" to serve", func() error {
		if exited(proc) {
			return backoff.Permanent(c.exitError(name, proc))
		}
		return c.ready(name)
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

func (c *Cluster) args(name string) []string {
	etcd, peer := "http://"+c.etcdAddr, "http://"+c.peerAddr
	switch name {
	case Etcd:
		return []string{
			"--data-dir=" + c.path("etcd"), "--unsafe-no-fsync", "--log-level=warn",
			"--listen-client-urls=" + etcd, "--advertise-client-urls=" + etcd,
			"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
		}
	case APIServer:
		host, port, _ := net.SplitHostPort(c.apiAddr)
		return []string{
			"--etcd-servers=" + etcd, "--bind-address=" + host, "--advertise-address=" + host, "--secure-port=" + port,
			"--tls-cert-file=" + c.path(certFile), "--tls-private-key-file=" + c.path(keyFile),
			"--token-auth-file=" + c.path(tokenFile), "--authorization-mode=Node,RBAC",
			"--service-account-issuer=https://kubernetes.default.svc",
			"--service-account-key-file=" + c.path(keyFile), "--service-account-signing-key-file=" + c.path(keyFile),
			"--service-cluster-ip-range=10.96.0.0/16", "--endpoint-reconciler-type=none", "--allow-privileged",
		}
	case Scheduler:
		return []string{"--kubeconfig=" + c.Kubeconfig, "--leader-elect=false", "--secure-port=0"}
	default:
		return []string{
			"--kubeconfig=" + c.Kubeconfig, "--leader-elect=false", "--secure-port=0",
			"--service-account-private-key-file=" + c.path(keyFile), "--root-ca-file=" + c.path(certFile),
			"--kube-api-qps=200", "--kube-api-burst=400",
			"--flex-volume-plugin-dir=" + c.path("plugins"), // it would create one under /usr
		}
	}
}

func (c *Cluster) ready(name string) error {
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

func (c *Cluster) checkPart(name string) {
	c.t.Helper()
	if programs[name] == "" {
		c.t.Fatalf("no part is called %q: want %s, %s, %s or %s", name, Etcd, APIServer, Scheduler, Controllers)
	}
}

func (c *Cluster) process(name string) *child.Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.running[name]
}

func (c *Cluster) exitError(name string, proc *child.Process) error {
	log, _ := os.ReadFile(c.path(name + ".log"))
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return fmt.Errorf("%s exited (%w); its log ends with:\n%s", name, proc.Wait(), strings.Join(lines[max(0, len(lines)-10):], "\n"))
}

func exited(proc *child.Process) bool {
	select {
	case <-proc.Done():
		return true
	default:
		return false
	}
}

// locate looks in the same order as scripts/lib.sh.
func locate(program string) (path string, err error) {
	for _, candidate := range []string{
		filepath.Join(tooldir.Path(), "bin", program),
		filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), program),
		program, // on PATH
		filepath.Join("/usr/local/kubebuilder/bin", program),
	} {
		if path, err = exec.LookPath(candidate); err == nil {
			break
		}
	}
	return path, err
}
