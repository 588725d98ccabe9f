package archiver_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver"
)

// startScraped starts an archiver that expects to be scraped often.
func (h *harness) startScraped(databaseURL string) *replica {
	return h.startWith(archiver.Config{DatabaseURL: databaseURL, ScrapeInterval: 2 * time.Second})
}

// sumFleetMetrics scrapes the replicas, and adds up each of the fleet's series. It names them as
// [replica.metric] does, and leaves out those that are 0, and the time at which a watcher was last heard.
func sumFleetMetrics(t *testing.T, replicas ...*replica) map[string]float64 {
	sums := map[string]float64{}
	for _, r := range replicas {
		families, err := r.metrics.Gather()
		must(t, err)
		for _, family := range families {
			name, isFleet := strings.CutPrefix(family.GetName(), "taskwire_fleet_")
			if !isFleet || name == "last_heard_timestamp_seconds" {
				continue
			}
			for _, series := range family.Metric {
				fullName := name
				for _, label := range series.Label {
					fullName += " " + label.GetValue()
				}
				if value := series.GetCounter().GetValue() + series.GetGauge().GetValue(); value != 0 {
					sums[strings.TrimSpace(fullName)] += value
				}
			}
		}
	}
	return sums
}

func awaitFleetMetrics(t *testing.T, want map[string]float64, replicas ...*replica) {
	t.Helper()
	testenv.Eventually(t, "the fleet's metrics", func() error {
		got := sumFleetMetrics(t, replicas...)
		if got["reporter"] > 1 {
			t.Errorf("%v archivers report the gauges", got["reporter"])
		}
		if diff := cmp.Diff(want, got); diff != "" {
			return fmt.Errorf("they differ:\n%s", diff)
		}
		return nil
	})
}

// failedJustNow says that a task has just failed with an exit code, by someone's fault.
func failedJustNow(id string, fault events.Fault) events.Event {
	return failedTaskEvent(id, second(0), time.Now(), &events.Cause{Code: events.CauseExitCode, Fault: fault})
}

func TestTheFleetsGaugesComeFromOneArchiverAndGoWithPostgres(t *testing.T) {
	h := newHarness(t)
	cordoned := gpuNodeEvent("cordoned", second(1), nil)
	cordoned.Data.Node.Cordoned = true
	shortOfDevices := gpuNodeEvent("short", second(2), nil)
	shortOfDevices.Data.Node.Accelerators[0].Count = 7
	pending := podEvent("queued", "queued-0", events.StatePending)
	pending.Data.Pod.Requests = podRequests(16, 1)
	h.publish(
		gpuNodeEvent("busy", second(1), nil),
		gpuNodeEvent("short", second(1), nil),
		shortOfDevices,
		cordoned,
		gpuNodeEvent("down", second(1), &events.Cause{Code: events.CauseNodeLost, At: time.Now()}),
		taskEvent("train", events.StateRunning),
		gpuPod{task: "train", uid: "train-0", node: "busy", gpus: 6, from: second(5)}.running(),
		taskEvent("queued", events.StateSuspended),
		pending,
		failedTaskEvent("long-ago", second(0), hour(1), outOfMemory),
	)
	want := map[string]float64{
		"reporter":                    1,
		"tasks prod running":          1,
		"tasks prod suspended":        1,
		"nodes prod ready":            2,
		"nodes prod cordoned":         1,
		"nodes prod notready":         1,
		"suspect_nodes prod":          1,
		"accelerators_capacity prod":  32,
		"accelerators_requested prod": 6,
		"accelerators_available prod": 2 + 7,
		"accelerators_lost prod":      8 + 1,
		"accelerators_pending prod":   16,
	}

	first := h.startScraped(h.databaseURL)
	awaitFleetMetrics(t, want, first)
	proxy := h.startPostgresProxy()
	successor := h.startScraped(proxy.url)
	successor.awaitReady()
	awaitFleetMetrics(t, want, first, successor)

	// The first one's metrics can still be read, as Prometheus keeps those of its last scrape.
	first.stop()
	testenv.Eventually(t, "the successor to report", func() error {
		if sumFleetMetrics(t, successor)["reporter"] == 0 {
			return fmt.Errorf("only %v", sumFleetMetrics(t, first))
		}
		return nil
	})
	if left := sumFleetMetrics(t, first); len(left) > 0 {
		t.Errorf("the first archiver still reports %v", left)
	}
	awaitFleetMetrics(t, want, successor)

	proxy.stop()
	awaitFleetMetrics(t, map[string]float64{}, successor)
}

func TestEachFailureIsCountedOnceUnderItsCorrectedFault(t *testing.T) {
	h := newHarness(t)
	interrupted := taskEvent("sft", events.StateRunning)
	interrupted.Data.Interruption = &events.Interruption{
		Number: 1,
		At:     time.Now(),
		Cause:  &events.Cause{Code: "not_yet_invented", Fault: events.FaultInfrastructure},
	}
	h.publish(failedJustNow("a", events.FaultUser), interrupted)
	first, other := h.startScraped(h.databaseURL), h.startScraped(h.databaseURL)
	h.awaitArchived()
	// Nothing is counted before a scrape, so this correction is in time however slow the machine is.
	h.publish(failedJustNow("a", events.FaultInfrastructure))
	h.awaitArchived()

	want := map[string]float64{
		"reporter":           1,
		"tasks prod running": 1,
		"tasks prod failed":  1,
		"task_failures_total exit_code prod infrastructure": 1,
		"interruptions_total unknown prod infrastructure":   1,
	}
	awaitFleetMetrics(t, want, first, other)

	// A later event of the same failure adds nothing, and a failure while no archiver ran is not lost.
	first.stop()
	other.stop()
	h.publish(failedJustNow("a", events.FaultInfrastructure), failedJustNow("b", events.FaultUser))
	want["tasks prod failed"] = 2
	want["task_failures_total exit_code prod user"] = 1
	awaitFleetMetrics(t, want, first, other, h.startScraped(h.databaseURL))
	h.wantRows(`SELECT count(*) FROM taskwire.uncounted`, "0")
}
