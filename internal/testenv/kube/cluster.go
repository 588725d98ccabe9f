// Package kube gives tests a real Kubernetes control plane on loopback. There
// is no kubelet: a test does a kubelet's work with AddNode, RunPod and EndPod.
package kube

import (
	"path/filepath"
	"sync"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/taskwire/taskwire/internal/embedded/child"
	"github.com/taskwire/taskwire/internal/testenv"
)

// These are the parts of a control plane, for Flags, StopPart and StartPart.
const (
	Etcd        = "etcd"
	APIServer   = "apiserver"
	Scheduler   = "scheduler"
	Controllers = "controllers"
)

// Cluster is a running control plane. Its exported fields give an administrator's access to it.
type Cluster struct {
	// Kubeconfig is the path of a kubeconfig file.
	Kubeconfig string
	// Config has a rate limit that tests do not reach.
	Config *rest.Config
	// Client is made from Config.
	Client kubernetes.Interface

	t   testing.TB
	dir string
	// initialParts are the parts that Start starts, in order.
	initialParts []string
	// extraFlags has the flags from the option Flags, by part.
	extraFlags map[string][]string

	apiAddr      string
	etcdAddr     string
	etcdPeerAddr string
	// certPEM is the API server's self-signed certificate.
	certPEM []byte

	mu sync.Mutex
	// running has the process of each part that has been started and not stopped.
	running map[string]*child.Process
	// stopRenewing has a function for each node, which stops the renewal of its Lease.
	stopRenewing map[string]func()
}

// Option changes what Start starts.
type Option func(*Cluster)

// APIOnly starts only etcd and the API server, so that nothing but the test
// changes objects. StartPart can add the others later.
func APIOnly() Option {
	return func(c *Cluster) { c.initialParts = []string{Etcd, APIServer} }
}

// Flags adds flags to a part's command line, after the usual ones.
func Flags(part string, flags ...string) Option {
	return func(c *Cluster) { c.extraFlags[part] = append(c.extraFlags[part], flags...) }
}

// Start starts a control plane that lasts as long as the test. It takes some
// seconds, so subtests may want to share one, each with its own Namespace.
func Start(t testing.TB, opts ...Option) *Cluster {
	t.Helper()
	c := &Cluster{
		t:            t,
		dir:          t.TempDir(),
		initialParts: []string{Etcd, APIServer, Scheduler, Controllers},
		extraFlags:   map[string][]string{},
		apiAddr:      testenv.FreeAddr(t),
		etcdAddr:     testenv.FreeAddr(t),
		etcdPeerAddr: testenv.FreeAddr(t),
		running:      map[string]*child.Process{},
		stopRenewing: map[string]func(){},
	}
	for _, opt := range opts {
		opt(c)
	}
	for part := range c.extraFlags {
		c.checkPart(part)
	}

	c.setUpAdminAccess()
	t.Cleanup(c.stop)
	for _, part := range c.initialParts {
		c.StartPart(part)
	}
	c.Namespace(t, "default")
	return c
}

// setUpAdminAccess writes the cluster's credentials, and fills in the exported fields.
func (c *Cluster) setUpAdminAccess() {
	c.t.Helper()
	token, err := c.writeCredentials()
	must(c.t, "write the cluster's credentials", err)
	c.Kubeconfig = c.path("kubeconfig")
	must(c.t, "write the kubeconfig", c.writeKubeconfig(c.Kubeconfig, token))

	c.Config, err = clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	must(c.t, "read the kubeconfig", err)
	c.Config.QPS = 2000
	c.Config.Burst = 4000
	c.Client, err = kubernetes.NewForConfig(c.Config)
	must(c.t, "make a client", err)
}

// stop stops every part. It fails the test if one of them has exited by itself.
func (c *Cluster) stop() {
	for _, part := range []string{Controllers, Scheduler, APIServer, Etcd} {
		if proc := c.process(part); proc != nil && hasExited(proc) {
			c.t.Error(c.exitError(part, proc))
		}
		c.StopPart(part)
	}
}

// path returns the path of a file in the cluster's directory.
func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

// must ends the test if err is not nil.
func must(t testing.TB, what string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
}
