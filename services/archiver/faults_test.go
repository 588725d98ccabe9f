package archiver_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestARestartGoesOnWhereItStopped(t *testing.T) {
	r := newRig(t)
	first := r.start()
	r.publishPods("train", 0, 20)
	r.settle()
	first.stop()
	// Reading from the start again would undo this.
	r.sql(`UPDATE taskwire.pod_records SET node = 'untouched'`)

	r.publishPods("train", 20, 30)
	second := r.start()
	r.settle()
	r.want(totals, "30|30|30")
	r.want(`SELECT count(*) FROM taskwire.pods WHERE node = 'untouched'`, "20")
	second.awaitMetric("events_written_total", 10)
	second.awaitMetric("lag_messages", 0)
}

func TestAnEmptiedDatabaseRefillsWhileRunning(t *testing.T) {
	t.Parallel()
	for name, empty := range map[string]func(*rig){
		"tables truncated": func(r *rig) {
			r.sql(`TRUNCATE taskwire.read_position, taskwire.task_records, taskwire.pod_records, taskwire.event_ids, taskwire.event_log`)
		},
		"schema dropped": func(r *rig) { r.sql(`DROP SCHEMA taskwire CASCADE`) },
		"database dropped": func(r *rig) {
			r.admin(`DROP DATABASE ` + r.config().Database + ` WITH (FORCE)`)
			r.admin(`CREATE DATABASE ` + r.config().Database)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.start()
			r.publishPods("train", 0, 20)
			r.settle()
			empty(r)
			r.await(totals, "20|20|20")
			r.await(gaps, "database|the database was emptied")
		})
	}
}

func TestADatabaseThatGoesMissingIsWaitedFor(t *testing.T) {
	r := newRig(t)
	a := r.start()
	r.publishPods("train", 0, 3)
	r.settle()
	r.admin(`DROP DATABASE ` + r.config().Database + ` WITH (FORCE)`)
	a.awaitReady(false)
	r.publishPods("train", 3, 5)
	a.awaitMetric("lag_messages", 2)
	r.admin(`CREATE DATABASE ` + r.config().Database)
	r.await(totals, "5|5|5")
}

func TestReplicasShareTheWorkAndTakeOver(t *testing.T) {
	r := newRig(t)
	replicas := []*replica{r.start(), r.start(), r.start()}
	r.publishPods("train", 0, 600)
	r.publishRaw("taskwire.prod.ml.pod.running", "poison")
	r.settle()
	migrations := 0
	for _, a := range replicas {
		a.awaitReady(true)
		a.awaitMetric("lag_messages", 0)
		migrations += a.logged("migrated the database")
		if a.logged("waiting for") > 0 {
			t.Error("a replica met an error")
		}
	}
	if migrations != 1 {
		t.Errorf("%d replicas migrated", migrations)
	}

	for _, a := range replicas {
		if a.metric("set_aside_total") == 1 { // It wrote last.
			a.stop()
		}
	}
	r.publishPods("train", 600, 700)
	r.settle()
	r.want(totals, "700|700|700")
	testenv.Eventually(t, "the replicas' counts to add up", func() error {
		var written, setAside float64
		for _, a := range replicas {
			written, setAside = written+a.metric("events_written_total"), setAside+a.metric("set_aside_total")
		}
		if written != 700 || setAside != 1 {
			return fmt.Errorf("%v written, %v set aside", written, setAside)
		}
		return nil
	})
}

func TestALostAnswerToACommitDoublesNothing(t *testing.T) {
	r := newRig(t)
	link := r.newRelay()
	link.up()
	a := r.startOn(link.url)
	a.awaitReady(true)
	link.loseCommit.Store(true)
	r.publishPods("train", 0, 5)
	r.settle()
	r.publishPods("train", 5, 10)
	r.settle()
	r.want(totals, "10|10|10")
	if link.loseCommit.Load() || a.logged("waiting for Postgres") != 1 {
		t.Error("the archiver did not lose an answer")
	}
}

func TestServersThatAreAwayAreWaitedFor(t *testing.T) {
	r := newRig(t)
	link := r.newRelay()
	r.publishPods("train", 0, 3)
	r.nats.Stop()
	a := r.startOn(link.url)
	wantUnavailable := func() {
		t.Helper()
		a.awaitReady(false)
		for _, path := range []string{api.TasksPath, api.TasksPath + "/train"} {
			if status := a.get(path, new(api.Error)); status != http.StatusServiceUnavailable {
				t.Errorf("GET %s without Postgres gave %d", path, status)
			}
		}
	}
	wantUnavailable()
	a.awaitLog("waiting for Postgres")
	link.up()
	a.awaitLog("waiting for NATS")
	a.awaitReady(false)
	r.nats.Start()
	r.settle()
	a.awaitReady(true)

	link.down()
	wantUnavailable()
	r.publishPods("train", 3, 8)
	a.awaitMetric("lag_messages", 5)
	link.up()
	r.await(totals, "8|8|8")
	a.awaitReady(true)
	if n := a.logged("waiting for Postgres"); n != 2 {
		t.Errorf("two outages were reported %d times", n)
	}

	r.nats.Stop()
	a.awaitReady(false)
	if status := a.get(api.TasksPath, new(api.List[api.Task])); status != http.StatusOK {
		t.Errorf("the list without NATS gave %d", status)
	}
	r.nats.Start()
	a.awaitReady(true)
	r.publishPods("train", 8, 9)
	r.await(totals, "9|9|9")
}

func (a *replica) awaitLog(prefix string) {
	a.t.Helper()
	testenv.Eventually(a.t, "the log to say "+prefix, func() error {
		if a.logged(prefix) == 0 {
			return errors.New("it has not")
		}
		return nil
	})
}

func TestShutdownDoesNotWaitForAHungDatabase(t *testing.T) {
	r := newRig(t)
	link := r.newRelay()
	link.up()
	a := r.startOn(link.url)
	a.awaitReady(true)
	link.silent.Store(true)
	testenv.Eventually(t, "a query to hang", func() error {
		if link.swallowed.Load() == 0 {
			return errors.New("none has")
		}
		return nil
	})
	began := time.Now()
	a.stop()
	if took := time.Since(began); took > 2*time.Second {
		t.Errorf("stopping took %s", took)
	}
}

func TestARecreatedStreamRepeatsNoEvent(t *testing.T) {
	r := newRig(t)
	a := r.start()
	again := podEvent("train", "p", events.StateRunning)
	r.publish(again, again)
	r.publishPods("train", 0, 3)
	r.settle()

	must(t, r.js.DeleteStream(t.Context(), events.Stream))
	r.createStream()
	again.Time = time.Now() // In another partition.
	r.publish(again, podEvent("train", "p", events.StateFailed))
	r.settle()
	r.want(totals, "5|4|4")
	r.want(`SELECT state FROM taskwire.pods WHERE uid = 'p'`, "failed")
	a.awaitMetric("gaps_total stream", 1)
	r.await(gaps, "stream|"+string(journal.Replaced))
	a.awaitLog("the archive may lack events: the stream was deleted")
}

func TestRetentionThatOvertakesTheArchiveIsReported(t *testing.T) {
	r := newRig(t)
	first := r.start()
	r.publishPods("train", 0, 2)
	r.settle()
	first.stop()
	r.publishPods("train", 2, 6)
	stream, err := r.js.Stream(t.Context(), events.Stream)
	must(t, err)
	must(t, stream.Purge(t.Context(), jetstream.WithPurgeKeep(1)))

	second := r.start()
	r.settle()
	r.want(totals, "3|3|3")
	second.awaitMetric("gaps_total stream", 1)
}

func TestTheLagIsToldWithoutPostgres(t *testing.T) {
	r := newRig(t)
	link := r.newRelay()
	r.publishPods("train", 0, 5)
	a := r.startOn(link.url)
	a.awaitMetric("lag_messages", 5)
	link.up()
	a.awaitMetric("lag_messages", 0)

	link.down()
	a.awaitReady(false)
	must(t, r.js.DeleteStream(t.Context(), events.Stream))
	r.createStream()
	r.publishPods("train", 5, 7)
	a.awaitMetric("lag_messages", 2)
}

func TestShutdownDoesNotWaitForAHungNATS(t *testing.T) {
	r := newRig(t)
	proxy := testenv.NewProxy(t, strings.TrimPrefix(r.natsURL, "nats://"))
	proxy.Set(testenv.Hang)
	r.natsURL = "nats://" + proxy.Address
	a := r.start()
	a.awaitLog("migrated the database")
	began := time.Now()
	a.stop()
	if took := time.Since(began); took > 2*time.Second {
		t.Errorf("stopping took %s", took)
	}
}
