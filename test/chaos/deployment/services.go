package deployment

// This file configures the replicas of each service, with their proxies. It does not start them.

import (
	"fmt"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/taskwire/taskwire/internal/testenv"
)

// watcherRules let a watcher read everything, and hold a Lease.
var watcherRules = []rbacv1.PolicyRule{
	{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list", "watch"}},
	{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: []string{"create", "update"}},
}

// newReplica returns a replica that reaches each NATS server through a new proxy.
func (d *Deployment) newReplica(service string, index int, flags ...string) *Replica {
	replica := &Replica{httpAddress: testenv.FreeAddr(d.t)}
	var natsURLs []string
	for _, address := range d.NATS.addresses {
		proxy := testenv.NewProxy(d.t, address)
		replica.ToNATS = append(replica.ToNATS, proxy)
		natsURLs = append(natsURLs, "nats://"+proxy.Address)
	}

	command := []string{
		d.binary, service,
		"--nats-url", strings.Join(natsURLs, ","),
		"--nats-replicas", "3",
		"--listen", replica.httpAddress,
	}
	command = append(command, flags...)
	replica.Process = newProcess(d.t, d.logDir, fmt.Sprintf("%s-%d", service, index), command...)
	return replica
}

func (d *Deployment) newNotifier(index int) *Replica {
	return d.newReplica("notifier", index, "--webhook-url", d.Webhook.url)
}

func (d *Deployment) newArchiver(index int) *Replica {
	proxy := testenv.NewProxy(d.t, d.Postgres.socketPath())
	databaseURL := "postgres://taskwire@" + proxy.Address + "/taskwire?sslmode=disable"
	replica := d.newReplica("archiver", index, "--database-url", databaseURL)
	replica.ToPostgres = Proxies{proxy}
	return replica
}

// newWatcher gives each watcher a service account of its own, so that the audit log tells their requests apart.
func (d *Deployment) newWatcher(index int) *Replica {
	kubeconfig := d.Kube.KubeconfigFor(d.t, watcherRules...)
	directConfig, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	must(d.t, err)
	username := d.usernameOf(directConfig)

	proxy := testenv.NewProxy(d.t, strings.TrimPrefix(directConfig.Host, "https://"))
	d.setKubeconfigServer(kubeconfig, "https://"+proxy.Address)

	replica := d.newReplica("watcher", index,
		"--kubeconfig", kubeconfig,
		"--cluster", "chaos",
		"--lease-namespace", "default")
	replica.ToAPIServer = Proxies{proxy}
	replica.username = username
	return replica
}

// usernameOf asks the API server whose credentials a configuration has.
func (d *Deployment) usernameOf(config *rest.Config) string {
	reviews := kubernetes.NewForConfigOrDie(config).AuthenticationV1().SelfSubjectReviews()
	review, err := reviews.Create(d.t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	must(d.t, err)
	return review.Status.UserInfo.Username
}

// setKubeconfigServer rewrites a kubeconfig file so that it points at another URL.
func (d *Deployment) setKubeconfigServer(path, serverURL string) {
	config, err := clientcmd.LoadFromFile(path)
	must(d.t, err)
	for _, cluster := range config.Clusters {
		cluster.Server = serverURL
	}
	must(d.t, clientcmd.WriteToFile(*config, path))
}
