// Package deployment runs Taskwire as it runs in production: two replicas of each service, a NATS cluster, Postgres and
// an API server. Each is a process on this machine that a test can kill. Every replica reaches each of those servers
// through a fault proxy of its own, so a test can also break any one connection.
//
// A deployment records what Taskwire produces, and [Deployment.Verify] gives that to the checker.
package deployment

import (
	"slices"
	"testing"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/test/chaos/check"
	"github.com/taskwire/taskwire/test/chaos/workload"
)

const replicasPerService = 2

// Options configure a deployment.
type Options struct {
	// Seed is the workload's seed.
	Seed uint64
	// Binary is the path of the taskwire binary to test. If it is empty, one is built from this source tree.
	Binary string
	// APIServerFlags are added to the usual ones.
	APIServerFlags []string
}

// Deployment is a running Taskwire, with its servers, its workload and the records of what it has produced.
type Deployment struct {
	Kube       *kube.Cluster
	NATS       *NATS
	Postgres   *Postgres
	Webhook    *Webhook
	Conversion *Conversion
	Recorder   *Recorder
	Driver     *workload.Driver

	Watchers, Notifiers, Archivers Service

	// Code that injects a fault must record it here if it can cause a gap or a repeated webhook call. Otherwise the
	// checker reports those as problems. See the fields of the same names in check.Evidence.
	HistoryLost, NotifierInterrupted Spans
	// republications needs no lock, because the faults that add to it have one target.
	republications []check.Republication

	t      *testing.T
	binary string
	logDir string
}

// Start returns once every replica is ready. Everything is stopped when the test ends.
func Start(t *testing.T, opts Options) *Deployment {
	t.Helper()
	d := &Deployment{t: t, binary: opts.Binary, logDir: newLogDir(t)}
	if d.binary == "" {
		d.binary = testenv.Binary(t)
	}
	d.NATS = startNATS(t, d.logDir)
	d.Postgres = startPostgres(t, d.logDir)
	d.Webhook = startWebhook(t)
	d.Kube = d.startKubernetes(opts.APIServerFlags)
	d.Conversion = startConversion(t, d.Kube)

	driver, err := workload.New(d.Kube.Config, opts.Seed)
	must(t, err)
	d.Driver = driver

	for i := range replicasPerService {
		d.Watchers = append(d.Watchers, d.newWatcher(i))
		d.Notifiers = append(d.Notifiers, d.newNotifier(i))
		d.Archivers = append(d.Archivers, d.newArchiver(i))
	}
	for _, replica := range d.allReplicas() {
		replica.Start()
	}
	d.AwaitHealthy()
	d.Recorder = startRecorder(t, d.NATS)
	return d
}

// startKubernetes starts etcd and an API server with no controllers, and creates the workload's namespace and nodes.
func (d *Deployment) startKubernetes(apiServerFlags []string) *kube.Cluster {
	// Without these flags, open watches delay a graceful shutdown by a minute.
	shutdownFlags := []string{"--shutdown-send-retry-after", "--shutdown-watch-termination-grace-period=1s"}
	cluster := kube.Start(d.t,
		kube.APIOnly(),
		kube.Flags(kube.APIServer, d.auditFlags()...),
		kube.Flags(kube.APIServer, shutdownFlags...),
		kube.Flags(kube.APIServer, apiServerFlags...))

	cluster.Namespace(d.t, workload.Namespace)
	for i := range workload.NodeCount {
		name := workload.NodeName(i)
		cluster.AddNode(d.t, name, nil)
		// This saves the cost of renewing the node's Lease. The node stays Ready, since no controller is watching.
		cluster.CutNode(name)
	}
	return cluster
}

func (d *Deployment) allReplicas() Service {
	return slices.Concat(d.Watchers, d.Notifiers, d.Archivers)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
