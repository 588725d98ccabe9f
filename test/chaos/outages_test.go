//go:build chaos

package chaos

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/test/chaos/check"
	"github.com/taskwire/taskwire/test/chaos/deployment"
)

var (
	outage   = flag.Duration("outage", 5*time.Minute, "TestNATSOutage: how long all NATS servers are down")
	restarts = flag.Int("restarts", 3, "TestAPIServerRestart: how many times to restart the API server")
)

// TestNATSOutage kills all of the NATS servers for longer than the API server keeps its history. Nothing may be lost,
// so the leading watcher has to hold the events in memory until NATS is back.
func TestNATSOutage(t *testing.T) {
	const (
		minEventsPerSecond = 100
		// A change produces about 1.7 events, so this rate is a little above the minimum.
		changesPerSecond = 62
		warmUpChanges    = 600
	)
	d := startDeployment(t)
	finishWorkload := startWorkload(t, d, changesPerSecond)
	d.Await("the workload to warm up", func() error {
		if writes := d.Driver.Writes(); writes < warmUpChanges {
			return fmt.Errorf("it has made %d changes", writes)
		}
		return nil
	})

	endInterruption := d.NotifierInterrupted.Begin()
	downtime := check.Span{From: time.Now()}
	for _, server := range d.NATS.Servers {
		server.Kill()
	}
	time.Sleep(*outage)
	downtime.To = time.Now()
	for _, server := range d.NATS.Servers {
		server.Start()
	}
	d.AwaitHealthy()
	endInterruption()
	finishWorkload()

	events := countExpectedEvents(d.Driver.Ledger(), downtime)
	eventsPerSecond := float64(events) / outage.Seconds()
	fmt.Printf("outage:   all of NATS killed for %s, while %d events fell due (%.0f a second)\n",
		*outage, events, eventsPerSecond)
	if eventsPerSecond < minEventsPerSecond {
		t.Errorf("the workload fell short of %d events a second: is the machine busy?", minEventsPerSecond)
	}
	d.Verify(deployment.AllowNoLoss)
}

// countExpectedEvents counts the events that the ledger expects of the writes made during a span.
func countExpectedEvents(ledger check.Ledger, during check.Span) int {
	count := 0
	for _, object := range ledger.Objects {
		for _, change := range object.Changes {
			if change.Write.Overlaps(during) {
				count++
			}
		}
		for _, interruption := range object.Interruptions {
			if interruption.Writes[0].Overlaps(during) {
				count++
			}
		}
	}
	return count
}

// TestAPIServerRestart creates and deletes pods after a restart of the API server, before the watcher has reconnected.
// Nothing may be lost, although a list of the cluster's current state would show no trace of those pods.
func TestAPIServerRestart(t *testing.T) {
	const podsPerRestart = 50
	d := startDeployment(t)
	watcherProxies := slices.Concat(d.Watchers[0].ToAPIServer, d.Watchers[1].ToAPIServer)

	for i := range *restarts {
		d.AwaitLeader(d.Watchers)
		// Crashes alternate with graceful shutdowns.
		stop := d.Kube.StopPart
		if i%2 == 1 {
			stop = d.Kube.ShutDownPart
		}

		endHistoryLoss := d.HistoryLost.Begin()
		stop(kube.APIServer)
		// A watcher that reconnected before the pods had come and gone would prove nothing, so keep both away.
		watcherProxies.Set(testenv.Refuse)
		d.Kube.StartPart(kube.APIServer)
		endHistoryLoss()

		err := d.Driver.RunShortLivedPods(t.Context(), podsPerRestart)
		watcherProxies.Set(testenv.Healthy)
		if err != nil {
			t.Fatal(err)
		}
		// The next restart really would destroy any change that the watcher has not read yet.
		awaitEvents(d, "taskwire.pod.deleted", (i+1)*podsPerRestart)
	}

	fmt.Printf("restarts: %d of the API server, each followed at once by %d pods that ran, failed and were deleted\n",
		*restarts, podsPerRestart)
	d.Verify(deployment.AllowNoLoss)
}
