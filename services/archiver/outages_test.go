package archiver_test

// This file tests an archiver that cannot reach Postgres or NATS for a while.

import (
	"net/http"
	"testing"

	"github.com/taskwire/taskwire/internal/archive/api"
)

func TestUnavailableServersAreWaitedFor(t *testing.T) {
	h := newHarness(t)
	proxy := h.newPostgresProxy()
	h.publishPods("train", 0, 3)

	// Both servers are unavailable when the archiver starts. Postgres comes back first.
	h.nats.Stop()
	r := h.startOn(proxy.url)
	wantAPIUnavailable := func() {
		t.Helper()
		for _, path := range []string{api.TasksPath, api.TasksPath + "/train"} {
			if status := r.get(path, new(api.Error)); status != http.StatusServiceUnavailable {
				t.Errorf("GET %s without Postgres gave %d", path, status)
			}
		}
	}
	r.awaitNotReady()
	wantAPIUnavailable()
	r.awaitLog("waiting for Postgres")
	proxy.start()
	r.awaitLog("waiting for NATS")
	r.awaitNotReady()
	h.nats.Start()
	h.awaitArchived()
	r.awaitReady()

	// While Postgres is unavailable, events wait in the stream.
	proxy.stop()
	r.awaitNotReady()
	wantAPIUnavailable()
	h.publishPods("train", 3, 8)
	r.awaitMetric("lag_messages", 5)
	proxy.start()
	h.awaitRows(selectTotals, "8|8|8")
	r.awaitReady()
	if n := r.log.count("waiting for Postgres"); n != 2 {
		t.Errorf("two outages were reported %d times", n)
	}

	// While NATS is unavailable, the API still answers.
	h.nats.Stop()
	r.awaitNotReady()
	if status := r.get(api.TasksPath, new(api.List[api.Task])); status != http.StatusOK {
		t.Errorf("the list without NATS gave %d", status)
	}
	h.nats.Start()
	h.awaitReconnected()
	r.awaitReady()
	h.publishPods("train", 8, 9)
	h.awaitRows(selectTotals, "9|9|9")
}

func TestADatabaseThatGoesMissingIsWaitedFor(t *testing.T) {
	h := newHarness(t)
	r := h.start()
	h.publishPods("train", 0, 3)
	h.awaitArchived()

	h.dropDatabase()
	r.awaitNotReady()
	h.publishPods("train", 3, 5)
	r.awaitMetric("lag_messages", 2)

	h.createDatabase()
	h.awaitRows(selectTotals, "5|5|5")
}

func TestALostReplyToACommitStoresNothingTwice(t *testing.T) {
	h := newHarness(t)
	proxy := h.startPostgresProxy()
	r := h.startOn(proxy.url)
	r.awaitReady()

	proxy.dropNextCommitReply.Store(true)
	h.publishPods("train", 0, 5)
	h.awaitArchived()
	h.publishPods("train", 5, 10)
	h.awaitArchived()
	h.wantRows(selectTotals, "10|10|10")

	if proxy.dropNextCommitReply.Load() {
		t.Error("the proxy dropped no reply, so nothing was tested")
	}
	if n := r.log.count("waiting for Postgres"); n != 1 {
		t.Errorf("one lost reply was reported %d times", n)
	}
}

func TestTheLagIsReportedWithoutPostgres(t *testing.T) {
	h := newHarness(t)
	proxy := h.newPostgresProxy()
	h.publishPods("train", 0, 5)

	// An archiver that has never reached Postgres counts the whole stream.
	r := h.startOn(proxy.url)
	r.awaitMetric("lag_messages", 5)
	proxy.start()
	r.awaitMetric("lag_messages", 0)

	// The position that it last knew means nothing in a new stream, so again it counts every message.
	proxy.stop()
	r.awaitNotReady()
	h.recreateStream()
	h.publishPods("train", 5, 7)
	r.awaitMetric("lag_messages", 2)
}
