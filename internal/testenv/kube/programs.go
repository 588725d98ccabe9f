package kube

// This file says which program each part of the control plane is, and how it is run.

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/taskwire/taskwire/internal/embedded/tooldir"
)

var programByPart = map[string]string{
	Etcd:        "etcd",
	APIServer:   "kube-apiserver",
	Scheduler:   "kube-scheduler",
	Controllers: "kube-controller-manager",
}

// locate returns the path of a program. It looks in the same places, in the same order, as locate in scripts/lib.sh.
func locate(program string) (path string, err error) {
	candidates := []string{
		filepath.Join(tooldir.Path(), "bin", program),
		filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), program),
		program, // A bare name is looked up on PATH.
		filepath.Join("/usr/local/kubebuilder/bin", program),
	}
	for _, candidate := range candidates {
		path, err = exec.LookPath(candidate)
		if err == nil {
			return path, nil
		}
	}
	return "", err
}

// usualFlags returns a part's flags, without those that the test has added.
func (c *Cluster) usualFlags(part string) []string {
	switch part {
	case Etcd:
		return c.etcdFlags()
	case APIServer:
		return c.apiServerFlags()
	case Scheduler:
		return c.schedulerFlags()
	default:
		return c.controllerManagerFlags()
	}
}

func (c *Cluster) etcdFlags() []string {
	clientURL := "http://" + c.etcdAddr
	peerURL := "http://" + c.etcdPeerAddr
	return []string{
		"--data-dir=" + c.path("etcd"),
		"--unsafe-no-fsync",
		"--log-level=warn",
		"--listen-client-urls=" + clientURL,
		"--advertise-client-urls=" + clientURL,
		"--listen-peer-urls=" + peerURL,
		"--initial-advertise-peer-urls=" + peerURL,
		"--initial-cluster=default=" + peerURL,
	}
}

func (c *Cluster) apiServerFlags() []string {
	host, port, _ := net.SplitHostPort(c.apiAddr)
	return []string{
		"--etcd-servers=http://" + c.etcdAddr,
		"--bind-address=" + host,
		"--advertise-address=" + host,
		"--secure-port=" + port,
		"--tls-cert-file=" + c.path(certFile),
		"--tls-private-key-file=" + c.path(keyFile),
		"--token-auth-file=" + c.path(tokenFile),
		"--authorization-mode=Node,RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.path(keyFile),
		"--service-account-signing-key-file=" + c.path(keyFile),
		"--service-cluster-ip-range=10.96.0.0/16",
		"--endpoint-reconciler-type=none",
		"--allow-privileged",
	}
}

func (c *Cluster) schedulerFlags() []string {
	return []string{
		"--kubeconfig=" + c.Kubeconfig,
		"--leader-elect=false",
		"--secure-port=0",
	}
}

func (c *Cluster) controllerManagerFlags() []string {
	return []string{
		"--kubeconfig=" + c.Kubeconfig,
		"--leader-elect=false",
		"--secure-port=0",
		"--service-account-private-key-file=" + c.path(keyFile),
		"--root-ca-file=" + c.path(certFile),
		"--kube-api-qps=200",
		"--kube-api-burst=400",
		"--flex-volume-plugin-dir=" + c.path("plugins"), // By default it creates this directory under /usr.
	}
}
