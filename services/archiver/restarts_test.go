package archiver_test

// This file tests archivers that stop, start again, and take over from each other.

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
)

func TestARestartGoesOnWhereItStopped(t *testing.T) {
	h := newHarness(t)
	stopped := h.start()
	h.publishPods("train", 0, 20)
	h.awaitArchived()
	stopped.stop()
	// An archiver that read the stream from its start again would undo this.
	h.sql(`UPDATE taskwire.pod_records SET node = 'untouched'`)

	h.publishPods("train", 20, 30)
	restarted := h.start()
	h.awaitArchived()
	h.wantRows(selectTotals, "30|30|30")
	h.wantRows(`SELECT count(*) FROM taskwire.pods WHERE node = 'untouched'`, "20")
	restarted.awaitMetric("events_written_total", 10)
	restarted.awaitMetric("lag_messages", 0)
}

func TestReplicasShareTheWorkAndTakeOver(t *testing.T) {
	h := newHarness(t)
	replicas := []*replica{h.start(), h.start(), h.start()}
	h.publishPods("train", 0, 600)
	h.publishRaw("taskwire.prod.ml.pod.running", "poison")
	h.awaitArchived()

	migrations := 0
	for _, r := range replicas {
		r.awaitReady()
		r.awaitMetric("lag_messages", 0)
		migrations += r.log.count("migrated the database")
		if r.log.count("waiting for") > 0 {
			t.Error("a replica met an error")
		}
	}
	if migrations != 1 {
		t.Errorf("%d replicas migrated", migrations)
	}

	// The poison message was the last, so the replica that set it aside is the one that wrote last.
	for _, r := range replicas {
		if r.metric("set_aside_total") == 1 {
			r.stop()
		}
	}
	h.publishPods("train", 600, 700)
	h.awaitArchived()
	h.wantRows(selectTotals, "700|700|700")
	testenv.Eventually(t, "the replicas' counts to add up", func() error {
		written := sumMetric(replicas, "events_written_total")
		setAside := sumMetric(replicas, "set_aside_total")
		if written != 700 || setAside != 1 {
			return fmt.Errorf("%v written, %v set aside", written, setAside)
		}
		return nil
	})
}

func TestShutdownDoesNotWaitForAHungDatabase(t *testing.T) {
	h := newHarness(t)
	proxy := h.startPostgresProxy()
	r := h.startOn(proxy.url)
	r.awaitReady()

	proxy.dropAllReplies.Store(true)
	testenv.Eventually(t, "a query to hang", func() error {
		if proxy.droppedReplies.Load() == 0 {
			return errors.New("the proxy has dropped no reply")
		}
		return nil
	})
	r.wantPromptStop()
}

func TestShutdownDoesNotWaitForAHungNATS(t *testing.T) {
	h := newHarness(t)
	proxy := testenv.NewProxy(t, strings.TrimPrefix(h.natsURL, "nats://"))
	proxy.Set(testenv.Hang)
	h.natsURL = "nats://" + proxy.Address
	r := h.start()

	// The archiver connects to NATS right after it has migrated.
	r.awaitLog("migrated the database")
	r.wantPromptStop()
}

// wantPromptStop stops the archiver, and checks that this takes at most two seconds.
func (r *replica) wantPromptStop() {
	r.t.Helper()
	began := time.Now()
	r.stop()
	if took := time.Since(began); took > 2*time.Second {
		r.t.Errorf("stopping took %s", took)
	}
}
