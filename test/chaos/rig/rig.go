// Package rig runs Taskwire as it is deployed: two replicas of each service, a
// NATS cluster, Postgres and an API server, each a process that can be killed.
// Every replica reaches every server through a fault proxy of its own.
package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/test/chaos/workload"
)

// Options are what a scenario chooses.
type Options struct {
	Seed uint64
	// Binary is a taskwire to run in place of one built from this source.
	Binary string
}

// Rig is a running deployment, and what watches it.
type Rig struct {
	Kube     *kube.Cluster
	NATS     *NATS
	Postgres *Postgres
	Webhook  *Webhook
	Tap      *Tap
	Driver   *workload.Driver

	Watchers, Notifiers, Archivers Service

	// HistoryLost and Interruptions are for faults to fill in: see check.Evidence.
	HistoryLost, Interruptions Spans

	t      *testing.T
	binary string
	logs   string
}

// Start returns once every replica is ready.
func Start(t *testing.T, opts Options) *Rig {
	t.Helper()
	r := &Rig{t: t, binary: opts.Binary, logs: keptOnFailure(t)}
	if r.binary == "" {
		r.binary = testenv.Binary(t)
	}
	r.NATS = startNATS(t, r.logs)
	r.Postgres = startPostgres(t)
	r.Webhook = startWebhook(t)
	r.Kube = kube.Start(t, kube.APIOnly(), kube.Flags(kube.APIServer, r.auditFlags()...),
		// Otherwise open watches hold a shutdown up for a minute.
		kube.Flags(kube.APIServer, "--shutdown-send-retry-after", "--shutdown-watch-termination-grace-period=1s"))
	r.Kube.Namespace(t, workload.Namespace)
	for i := range workload.Nodes {
		r.Kube.AddNode(t, workload.Node(i), nil)
		r.Kube.CutNode(workload.Node(i)) // With no controller to notice, it stays Ready at no cost.
	}
	var err error
	r.Driver, err = workload.New(r.Kube.Config, opts.Seed)
	must(t, err)

	for i := range 2 {
		r.Watchers = append(r.Watchers, r.newWatcher(i))
		r.Notifiers = append(r.Notifiers, r.newReplica("notifier", i, "--webhook-url", r.Webhook.url))
		r.Archivers = append(r.Archivers, r.newArchiver(i))
	}
	for _, replica := range r.replicas() {
		replica.Start()
	}
	r.AwaitHealth()
	r.Tap = startTap(t, r.NATS)
	return r
}

func (r *Rig) replicas() Service {
	return append(append(append(Service{}, r.Watchers...), r.Notifiers...), r.Archivers...)
}

// AwaitHealth waits for the NATS cluster to be whole and every replica ready.
func (r *Rig) AwaitHealth() {
	r.t.Helper()
	r.Await("all to be well", r.replicas().Ready)
	r.Await("the NATS cluster to be whole", r.NATS.Whole)
}

// Await polls until cond returns nil. It is slower and more patient than
// testenv.Eventually, since other faults may keep the condition false for long.
func (r *Rig) Await(what string, cond func() error) {
	r.t.Helper()
	const patience = 3 * time.Minute
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		err := cond()
		if err == nil {
			return
		}
		if time.Since(began) > patience {
			r.t.Fatalf("gave up after %s waiting for %s: %v", patience, what, err)
		}
	}
}

// Note adds a line to the run's diary, which is kept with the logs.
func (r *Rig) Note(format string, args ...any) {
	diary := openLog(r.t, r.logs, "diary")
	defer diary.Close()
	_, _ = fmt.Fprintln(diary, time.Now().UTC().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

// keptOnFailure returns a directory that is removed only if the test passes.
func keptOnFailure(t *testing.T) string {
	dir, err := os.MkdirTemp("", "taskwire-chaos-")
	must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the logs, the diary of faults and the evidence are in %s", dir)
		} else {
			_ = os.RemoveAll(dir)
		}
	})
	return dir
}

func openLog(t *testing.T, dir, name string) *os.File {
	file, err := os.OpenFile(filepath.Join(dir, name+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(t, err)
	return file
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
