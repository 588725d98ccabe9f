package rig

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/taskwire/taskwire/internal/testenv"
)

// Replica is one process of a service.
type Replica struct {
	*Process
	// ToNATS has a proxy for each server. ToAPI is a watcher's, ToPostgres an archiver's.
	ToNATS, ToAPI, ToPostgres Link
	// User is a watcher's name in the API server's audit log.
	User string

	listen string
}

// Link is a replica's way to one kind of server.
type Link []*testenv.Proxy

// Set changes the fault on the whole link.
func (l Link) Set(fault testenv.Fault) {
	for _, proxy := range l {
		proxy.Set(fault)
	}
}

// Lost counts the answers that the link has dropped.
func (l Link) Lost() (n int) {
	for _, proxy := range l {
		n += proxy.Lost()
	}
	return n
}

// Service is a service's replicas.
type Service []*Replica

func (r *Rig) newReplica(service string, i int, args ...string) *Replica {
	replica := &Replica{listen: testenv.FreeAddr(r.t)}
	var urls []string
	for _, address := range r.NATS.addresses {
		proxy := testenv.NewProxy(r.t, address)
		replica.ToNATS, urls = append(replica.ToNATS, proxy), append(urls, "nats://"+proxy.Address)
	}
	command := []string{r.binary, service, "--nats-url", strings.Join(urls, ","), "--nats-replicas", "3", "--listen", replica.listen}
	replica.Process = newProcess(r.t, r.logs, fmt.Sprintf("%s-%d", service, i), append(command, args...)...)
	return replica
}

func (r *Rig) newArchiver(i int) *Replica {
	proxy := testenv.NewProxy(r.t, r.Postgres.socket())
	replica := r.newReplica("archiver", i, "--database-url", "postgres://taskwire@"+proxy.Address+"/taskwire?sslmode=disable")
	replica.ToPostgres = Link{proxy}
	return replica
}

// newWatcher gives each replica an account of its own, which tells their requests apart.
func (r *Rig) newWatcher(i int) *Replica {
	path := r.Kube.KubeconfigFor(r.t,
		rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list", "watch"}},
		rbacv1.PolicyRule{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: []string{"create", "update"}})
	direct, err := clientcmd.BuildConfigFromFlags("", path)
	must(r.t, err)
	self, err := kubernetes.NewForConfigOrDie(direct).AuthenticationV1().SelfSubjectReviews().
		Create(r.t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	must(r.t, err)

	proxy := testenv.NewProxy(r.t, strings.TrimPrefix(direct.Host, "https://"))
	config, err := clientcmd.LoadFromFile(path)
	must(r.t, err)
	for _, cluster := range config.Clusters {
		cluster.Server = "https://" + proxy.Address
	}
	must(r.t, clientcmd.WriteToFile(*config, path))

	replica := r.newReplica("watcher", i, "--kubeconfig", path, "--cluster", "chaos", "--lease-namespace", "default")
	replica.ToAPI, replica.User = Link{proxy}, self.Status.UserInfo.Username
	return replica
}

var (
	prober = http.Client{Timeout: 2 * time.Second}
	leads  = regexp.MustCompile(`(?m)^taskwire_(watcher|notifier)_leader(\{.*\})? 1$`)
)

func (p *Replica) get(path string) ([]byte, error) {
	response, err := prober.Get("http://" + p.listen + path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.Name, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", p.Name, body)
	}
	return body, err
}

// Leads returns nil if the replica says that it is the leader.
func (p *Replica) Leads() error {
	metrics, err := p.get("/metrics")
	if err == nil && !leads.Match(metrics) {
		err = fmt.Errorf("%s does not lead", p.Name)
	}
	return err
}

// Ready returns nil if every replica says that it is.
func (s Service) Ready() error {
	for _, replica := range s {
		if _, err := replica.get("/readyz"); err != nil {
			return err
		}
	}
	return nil
}

// Roles waits until both replicas are ready and just one leads.
func (r *Rig) Roles(s Service) (leader, standby *Replica) {
	r.t.Helper()
	r.Await("one leader and one standby", func() error {
		if err := s.Ready(); err != nil {
			return err
		}
		switch first, second := s[0].Leads(), s[1].Leads(); {
		case first == nil && second == nil:
			return fmt.Errorf("%s and %s both lead", s[0].Name, s[1].Name)
		case first == nil:
			leader, standby = s[0], s[1]
		case second == nil:
			leader, standby = s[1], s[0]
		default:
			return errors.Join(first, second)
		}
		return nil
	})
	return leader, standby
}
