// Package kube gives tests a real Kubernetes control plane on loopback. There
// is no kubelet: a test plays its part with AddNode, RunPod and EndPod.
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

// The parts of a control plane, for Flags, StopPart and StartPart.
const (
	Etcd        = "etcd"
	APIServer   = "apiserver"
	Scheduler   = "scheduler"
	Controllers = "controllers"
)

// Cluster is a running control plane. Its fields are an administrator's.
type Cluster struct {
	// Kubeconfig is the path of a kubeconfig file.
	Kubeconfig string
	// Config has a rate limit that tests do not reach.
	Config *rest.Config
	// Client is made from Config.
	Client kubernetes.Interface

	t     testing.TB
	dir   string
	parts []string
	flags map[string][]string

	apiAddr, etcdAddr, peerAddr string
	cert                        []byte

	mu       sync.Mutex
	running  map[string]*child.Process
	renewals map[string]func() // by node: stops the renewal of its Lease
}

// Option changes what Start starts.
type Option func(*Cluster)

// APIOnly starts only etcd and the API server, so that nothing but the test
// changes objects. StartPart can add the others later.
func APIOnly() Option {
	return func(c *Cluster) { c.parts = []string{Etcd, APIServer} }
}

// Flags adds flags to a part's command line, after the usual ones.
func Flags(part string, flags ...string) Option {
	return func(c *Cluster) { c.flags[part] = append(c.flags[part], flags...) }
}

// Start starts a control plane that lasts as long as the test. It takes some
// seconds, so subtests may want to share one, each with its own Namespace.
func Start(t testing.TB, opts ...Option) *Cluster {
	t.Helper()
	c := &Cluster{
		t:        t,
		dir:      t.TempDir(),
		parts:    []string{Etcd, APIServer, Scheduler, Controllers},
		flags:    map[string][]string{},
		apiAddr:  testenv.FreeAddr(t),
		etcdAddr: testenv.FreeAddr(t),
		peerAddr: testenv.FreeAddr(t),
		running:  map[string]*child.Process{},
		renewals: map[string]func(){},
	}
	for _, opt := range opts {
		opt(c)
	}
	for part := range c.flags {
		c.checkPart(part)
	}

	token, err := c.writeCredentials()
	must(t, "write the cluster's credentials", err)
	c.Kubeconfig = c.path("kubeconfig")
	must(t, "write the kubeconfig", c.writeKubeconfig(c.Kubeconfig, token))
	c.Config, err = clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	must(t, "read the kubeconfig", err)
	c.Config.QPS, c.Config.Burst = 2000, 4000
	c.Client, err = kubernetes.NewForConfig(c.Config)
	must(t, "make a client", err)

	t.Cleanup(c.stop)
	for _, part := range c.parts {
		c.StartPart(part)
	}
	c.Namespace(t, "default")
	return c
}

func (c *Cluster) stop() {
	for _, part := range []string{Controllers, Scheduler, APIServer, Etcd} {
		if proc := c.process(part); proc != nil && exited(proc) {
			c.t.Error(c.exitError(part, proc))
		}
		c.StopPart(part)
	}
}

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

func must(t testing.TB, what string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
}
