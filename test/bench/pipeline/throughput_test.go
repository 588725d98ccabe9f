//go:build bench

package pipeline

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/embedded/postgres"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/test/bench/internal/target"
)

// TestThroughput compares the watcher with a client that only watches, and with one that only publishes.
func TestThroughput(t *testing.T) {
	cluster := kube.Start(t, kube.APIOnly())
	load := script{recording: record(t, cluster), pods: 20_000, podsPerWave: 5000, podsPerJob: 50}
	changes := float64(load.podChanges())

	runRounds(t, *rounds, func(t *testing.T, report *results) {
		// A shared machine's speed changes within seconds, so the bare watch runs before the watcher and after it.
		server := startNATS(t)
		bareBefore := measureBareWatch(t, cluster, load)
		watcher := measureWatcher(t, cluster, server, load)
		bareAfter := measureBareWatch(t, cluster, load)
		bareCPU := (bareBefore.cpu + bareAfter.cpu) / 2
		barePublishRate := measureBarePublish(t, server, int(watcher.bytes/watcher.messages))

		wantRatio := target.AtLeast(0.8)
		report.compare("changes per CPU-second", changes/watcher.cpu, "bare watch", changes/bareCPU, wantRatio)
		report.compare("messages stored a second", watcher.messages/watcher.seconds, "bare publish", barePublishRate)
		report.add("changes per CPU-second of nats-server", changes/watcher.natsCPU)
		report.add("messages per change", watcher.messages/changes)
		report.add("bytes per change, before compression", watcher.bytes/changes)
	})
}

// TestNotifier compares how fast a notifier with a hundred rules reads a backlog with how fast the watcher wrote it.
func TestNotifier(t *testing.T) {
	cluster := kube.Start(t, kube.APIOnly())
	load := script{recording: record(t, cluster), pods: 20_000, podsPerWave: 5000, podsPerJob: 50, failEvery: 10}
	changes := float64(load.podChanges())
	failedJobs := load.pods / load.podsPerJob / load.failEvery

	runRounds(t, *rounds, func(t *testing.T, report *results) {
		server := startNATS(t)
		watcher := measureWatcher(t, cluster, server, load)

		notifier := server.startService(t, "notifier", "--rules", writeHundredRules(t))
		waitFor(t, "the notifier to catch up", func() bool {
			time.Sleep(30 * time.Millisecond) // Scrape seldom, because each scrape costs the notifier a millisecond.
			metrics, _ := notifier.get("/metrics")
			hasNoLag := strings.Contains(metrics, "\ntaskwire_notifier_lag_messages 0\n")
			hasOpenedAlerts := strings.Contains(metrics, `{verb="opened"}`)
			return hasNoLag && hasOpenedAlerts
		})
		seconds := time.Since(notifier.startedAt).Seconds()
		report.compare("changes a second", changes/seconds, "the watcher's", changes/watcher.seconds, target.AtLeast(1))
		report.compare("changes per CPU-second", changes/notifier.cpuSeconds(), "the watcher's", changes/watcher.cpu)

		waitFor(t, "an alert for each Job that failed", func() bool {
			return server.countMessages(t, "taskwire.default.ml.alert.opened") == failedJobs
		})
		report.add("peak MB", notifier.megabytes(peakResident))
	})
}

// TestArchiver compares how fast an archiver stores a backlog with how fast the watcher wrote it.
func TestArchiver(t *testing.T) {
	cluster := kube.Start(t, kube.APIOnly())
	load := script{recording: record(t, cluster), pods: 20_000, podsPerWave: 5000, podsPerJob: 50, failEvery: 10}
	changes := float64(load.podChanges())

	runRounds(t, min(*rounds, 3), func(t *testing.T, report *results) {
		// Unlike the tests' shared server, this one syncs its commits.
		database := must(postgres.Start(t.Context(), postgres.Config{Dir: t.TempDir(), Log: zerolog.Nop()}))
		defer database.Stop()
		server := startNATS(t)

		// An archiver that has fallen behind has its tables already, so making them is not timed.
		firstArchiver := server.startService(t, "archiver", "--database-url", database.URL())
		firstArchiver.waitUntilReady(t)
		firstArchiver.Stop()

		watcher := measureWatcher(t, cluster, server, load)
		archiver := server.startService(t, "archiver", "--database-url", database.URL())
		defer archiver.Stop()
		archiver.waitUntilReady(t)
		waitFor(t, "the archiver to catch up", func() bool {
			time.Sleep(100 * time.Millisecond) // Scrape seldom, as for the notifier.
			metrics, _ := archiver.get("/metrics")
			return strings.Contains(metrics, "\ntaskwire_archiver_lag_messages 0\n")
		})

		seconds := time.Since(archiver.startedAt).Seconds()
		wantRatio := target.AtLeast(1).DocumentedAsMissed(0.7)
		report.compare("changes a second", changes/seconds, "the watcher's", changes/watcher.seconds, wantRatio)
		report.add("changes per CPU-second", changes/archiver.cpuSeconds())
		report.add("peak MB", archiver.megabytes(peakResident))

		conn := must(pgx.Connect(t.Context(), database.URL()))
		defer conn.Close(t.Context())
		var stored int
		panicOn(conn.QueryRow(t.Context(), `SELECT count(*) FROM taskwire.events`).Scan(&stored))
		if stored < load.podChanges() {
			t.Fatalf("of %d changes, %d are in the archive", load.podChanges(), stored)
		}
	})
}

// TestScaling measures how the watcher's cost grows from 2,000 pods to 20,000: in many Jobs, and in a single one.
func TestScaling(t *testing.T) {
	cluster := kube.Start(t, kube.APIOnly())
	recorded := record(t, cluster)
	manyJobs := func(pods int) script {
		return script{recording: recorded, pods: pods, podsPerWave: pods, podsPerJob: 50, failEvery: 10}
	}
	oneFailingJob := func(pods int) script {
		return script{recording: recorded, pods: pods, podsPerWave: pods, podsPerJob: pods, failEvery: 1}
	}

	runRounds(t, min(*rounds, 3), func(t *testing.T, report *results) {
		reportGrowth := func(name string, loadOf func(pods int) script) {
			small := measureWatcher(t, cluster, startNATS(t), loadOf(2000))
			large := measureWatcher(t, cluster, startNATS(t), loadOf(20_000))
			report.add(name+": times the seconds", large.seconds/small.seconds, target.AtMost(12))
			report.add(name+": times the CPU", large.cpu/small.cpu)
			report.add(name+": times the bytes", large.bytes/small.bytes, target.AtMost(12))
		}
		reportGrowth("ten times the pods", manyJobs)
		reportGrowth("ten times the pods in one failing task", oneFailingJob)
	})
}

// cost is what it took a client to read a script, and what that left on the stream.
type cost struct {
	seconds float64
	// cpu and natsCPU are the CPU-seconds of the client and of nats-server.
	cpu, natsCPU float64
	// bytes and messages are the size of the stream afterwards.
	bytes, messages float64
}

// measureWatcher plays a script to a new watcher. It measures from the first change until the last is on the stream.
func measureWatcher(t *testing.T, cluster *kube.Cluster, server *natsServer, load script) cost {
	player := startPlayback(t, cluster, load)
	watcher := server.startWatcher(t, player.kubeconfig)
	defer watcher.Stop()
	watcher.waitUntilReady(t)
	stream := must(server.js.Stream(t.Context(), events.Stream))

	cpuBefore := watcher.cpuSeconds()
	natsCPUBefore := server.cpuSeconds()
	player.begin()
	waitFor(t, "the last pod", func() bool {
		_, err := stream.GetLastMsgForSubject(t.Context(), "taskwire.default.end.pod.created")
		return err == nil
	})
	measured := cost{
		seconds: time.Since(player.beganAt).Seconds(),
		cpu:     watcher.cpuSeconds() - cpuBefore,
		natsCPU: server.cpuSeconds() - natsCPUBefore,
	}

	if stored := server.countMessages(t, "taskwire.default.ml.pod.*"); stored != load.podChanges() {
		t.Fatalf("%d changes made %d pod events", load.podChanges(), stored)
	}
	state := must(stream.Info(t.Context())).State
	measured.bytes = float64(state.Bytes)
	measured.messages = float64(state.Msgs)
	return measured
}

// measureBareWatch plays a script to a client that decodes each pod and discards it.
func measureBareWatch(t *testing.T, cluster *kube.Cluster, load script) cost {
	player := startPlayback(t, cluster, load)
	client := startBaseline(t, "watch", player.kubeconfig, listVersion)
	defer client.Kill()
	client.waitForOutput(t, "watching")

	cpuBefore := client.cpuSeconds()
	player.begin()
	client.waitForOutput(t, "done")
	return cost{
		seconds: time.Since(player.beganAt).Seconds(),
		cpu:     client.cpuSeconds() - cpuBefore,
	}
}

// measureBarePublish returns how many messages of the given size a stream like Taskwire's stores in a second, when
// the publisher sends them all before it waits for an acknowledgement.
func measureBarePublish(t *testing.T, server *natsServer, size int) float64 {
	const messages = 3000
	must(server.js.CreateStream(t.Context(), jetstream.StreamConfig{
		Name:        "BARE",
		Subjects:    []string{"bare"},
		Compression: jetstream.S2Compression,
	}))

	began := time.Now()
	acks := make([]jetstream.PubAckFuture, messages)
	for i := range acks {
		acks[i] = must(server.js.PublishAsync("bare", make([]byte, size)))
	}
	for _, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			t.Fatal(err)
		}
	}
	return messages / time.Since(began).Seconds()
}

// writeHundredRules writes a rules file and returns its path. Each rule is tried on every pod event, and none matches.
func writeHundredRules(t *testing.T) string {
	conditions := []string{
		`namespace == "team-%d" && pod.restarts > 3`,
		`cause.code == "oom_killed" && task.user == "user-%d"`,
		`labels["team"] == "team-%d" && verb == "failed"`,
		`task.name.startsWith("nightly-%d-") && pod.state == "stuck"`,
	}
	text := []byte("rules:\n")
	for i := range 100 {
		condition := fmt.Sprintf(conditions[i%len(conditions)], i)
		text = fmt.Appendf(text, "  - {name: rule-%d, on: [pod], match: '%s'}\n", i, condition)
	}

	path := filepath.Join(t.TempDir(), "rules.yaml")
	panicOn(os.WriteFile(path, text, 0o600))
	return path
}
