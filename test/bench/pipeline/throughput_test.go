//go:build bench

package pipeline

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
)

// cost is what it took to read a script, and what that left on the stream.
type cost struct {
	seconds, cpu, natsCPU float64
	bytes, messages       float64
}

func watcherCost(t *testing.T, c *kube.Cluster, b *bus, s script) cost {
	p := play(t, c, s)
	watcher := b.watcher(t, p.kubeconfig)
	defer watcher.Stop()
	watcher.waitUntilReady(t)
	stream := must(b.Stream(t.Context(), events.Stream))
	cpu, natsCPU := watcher.cpu(), b.cpu()
	p.begin()
	waitFor(t, "the last pod", func() bool {
		_, err := stream.GetLastMsgForSubject(t.Context(), "taskwire.default.end.pod.created")
		return err == nil
	})
	took := cost{seconds: time.Since(p.began).Seconds(), cpu: watcher.cpu() - cpu, natsCPU: b.cpu() - natsCPU}
	if stored := b.count(t, "taskwire.default.ml.pod.*"); stored != s.changes() {
		t.Fatalf("%d changes made %d pod events", s.changes(), stored)
	}
	state := must(stream.Info(t.Context())).State
	took.bytes, took.messages = float64(state.Bytes), float64(state.Msgs)
	return took
}

func bareWatchCost(t *testing.T, c *kube.Cluster, s script) cost {
	p := play(t, c, s)
	bare := baseline(t, "watch", p.kubeconfig)
	defer bare.Kill()
	bare.waitToPrint(t, "watching")
	cpu := bare.cpu()
	p.begin()
	bare.waitToPrint(t, "done")
	return cost{seconds: time.Since(p.began).Seconds(), cpu: bare.cpu() - cpu}
}

// barePublish is messages a second, pipelined into a stream like ours.
func barePublish(t *testing.T, b *bus, size int) float64 {
	const n = 3000
	must(b.CreateStream(t.Context(), jetstream.StreamConfig{Name: "BARE", Subjects: []string{"bare"}, Compression: jetstream.S2Compression}))
	began, acks := time.Now(), make([]jetstream.PubAckFuture, n)
	for i := range acks {
		acks[i] = must(b.PublishAsync("bare", make([]byte, size)))
	}
	for _, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			t.Fatal(err)
		}
	}
	return n / time.Since(began).Seconds()
}

func TestThroughput(t *testing.T) {
	c := kube.Start(t, kube.APIOnly())
	s := script{recording: record(t, c), pods: 20_000, perWave: 5000, perJob: 50}
	n := float64(s.changes())
	inRounds(t, *rounds, func(t *testing.T, f *figures) {
		b := startNATS(t)
		ours, bare := watcherCost(t, c, b, s), bareWatchCost(t, c, s)
		f.compare("changes per CPU-second", n/ours.cpu, "bare watch", n/bare.cpu)
		f.compare("messages stored a second", ours.messages/ours.seconds, "bare publish", barePublish(t, b, int(ours.bytes/ours.messages)))
		f.add("changes per CPU-second of nats-server", n/ours.natsCPU)
		f.add("messages per change", ours.messages/n)
		f.add("bytes per change, before compression", ours.bytes/n)
	})
}

// hundredRules are tried on every pod event, and none matches.
func hundredRules(t *testing.T) string {
	conditions := []string{
		`namespace == "team-%d" && pod.restarts > 3`,
		`cause.code == "oom_killed" && task.user == "user-%d"`,
		`labels["team"] == "team-%d" && verb == "failed"`,
		`task.name.startsWith("nightly-%d-") && pod.state == "stuck"`,
	}
	text := "rules:\n"
	for i := range 100 {
		text += fmt.Sprintf("  - {name: rule-%d, on: [pod], match: '"+conditions[i%len(conditions)]+"'}\n", i, i)
	}
	path := filepath.Join(t.TempDir(), "rules.yaml")
	check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestNotifier(t *testing.T) {
	c := kube.Start(t, kube.APIOnly())
	s := script{recording: record(t, c), pods: 20_000, perWave: 5000, perJob: 50, failEvery: 10}
	n := float64(s.changes())
	inRounds(t, *rounds, func(t *testing.T, f *figures) {
		b := startNATS(t)
		watcher := watcherCost(t, c, b, s)
		notifier := b.service(t, "notifier", "--rules", hundredRules(t))
		waitFor(t, "the notifier to catch up", func() bool {
			time.Sleep(30 * time.Millisecond) // Each scrape costs it a millisecond.
			metrics, _ := notifier.get("/metrics")
			return strings.Contains(metrics, "\ntaskwire_notifier_lag_messages 0\n") && strings.Contains(metrics, `{verb="opened"}`)
		})
		f.compare("changes a second", n/time.Since(notifier.began).Seconds(), "the watcher's", n/watcher.seconds)
		f.compare("changes per CPU-second", n/notifier.cpu(), "the watcher's", n/watcher.cpu)
		waitFor(t, "an alert for each Job that failed", func() bool { return b.count(t, "taskwire.default.ml.alert.opened") == s.pods/s.perJob/s.failEvery })
		f.add("peak MB", notifier.megabytes("VmHWM"))
	})
}

func TestScaling(t *testing.T) {
	c := kube.Start(t, kube.APIOnly())
	r := record(t, c)
	inRounds(t, min(*rounds, 3), func(t *testing.T, f *figures) {
		tenfold := func(name string, of func(pods int) script) {
			small, large := watcherCost(t, c, startNATS(t), of(2000)), watcherCost(t, c, startNATS(t), of(20_000))
			f.add(name+": times the seconds", large.seconds/small.seconds)
			f.add(name+": times the CPU", large.cpu/small.cpu)
			f.add(name+": times the bytes", large.bytes/small.bytes)
		}
		tenfold("ten times the pods", func(pods int) script {
			return script{recording: r, pods: pods, perWave: pods, perJob: 50, failEvery: 10}
		})
		tenfold("ten times the pods in one failing task", func(pods int) script {
			return script{recording: r, pods: pods, perWave: pods, perJob: pods, failEvery: 1}
		})
	})
}
