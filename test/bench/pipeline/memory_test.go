//go:build bench

package pipeline

import (
	"flag"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
)

var churnFor = flag.Duration("churn", 30*time.Minute, "how long TestChurn lasts")

// clusterOf is a real API server with running pods, in Jobs of 50 and 30 to a node.
func clusterOf(t *testing.T, pods int) *kube.Cluster {
	c := kube.Start(t, kube.APIOnly(), kube.Flags(kube.Etcd, "--quota-backend-bytes=8000000000"))
	r := record(t, c)
	c.Plant(t, func(yield func(string, []byte) bool) {
		for i := range pods {
			if i%30 == 0 {
				node := r.nodeNumber(i / 30)
				node.ResourceVersion = ""
				yield("minions/"+node.Name, encode("v1", "Node", node))
			}
			if i%50 == 0 {
				job := r.jobNumber(i/50, 50)
				job.ResourceVersion = ""
				yield("jobs/ml/"+job.Name, encode("batch/v1", "Job", job))
			}
			pod := r.pod(r.running, i, 50)
			pod.ResourceVersion = ""
			yield("pods/ml/"+pod.Name, encode("v1", "Pod", pod))
		}
	})
	waitFor(t, "the API server's cache", func() bool {
		_, err := c.Client.CoreV1().Pods("ml").Get(t.Context(), r.pod(r.running, pods-1, 50).Name, metav1.GetOptions{ResourceVersion: "0"})
		return err == nil
	})
	return c
}

// firstStart starts a watcher on an empty stream, and waits for its first snapshot too.
func firstStart(t *testing.T, c *kube.Cluster, b *bus, pods int) (watcher *process, ready time.Duration) {
	watcher = b.watcher(t, c.Kubeconfig)
	ready = watcher.waitUntilReady(t)
	waitFor(t, "a snapshot", func() bool {
		store, err := b.ObjectStore(t.Context(), journal.SnapshotBucket)
		if err == nil {
			_, err = store.List(t.Context())
		}
		return err == nil
	})
	if stored := b.count(t, "taskwire.default.ml.pod.running"); stored != pods {
		t.Fatalf("of %d pods, %d are on the stream", pods, stored)
	}
	return watcher, ready
}

func TestStart(t *testing.T) {
	const pods = 10_000
	c := clusterOf(t, pods)
	inRounds(t, *rounds, func(t *testing.T, f *figures) {
		informer := baseline(t, "informer", c.Kubeconfig)
		synced, held := informer.waitToPrint(t, "done"), informer.megabytes("VmHWM")
		private := informer.peakPrivate()
		informer.Kill()
		b := startNATS(t)
		watcher, ready := firstStart(t, c, b, pods)
		f.compare("peak MB", watcher.megabytes("VmHWM"), "stock informer", held)
		f.compare("peak MB less the program's own file", watcher.peakPrivate(), "stock informer", private)
		f.compare("seconds to ready", ready.Seconds(), "stock informer", synced.Seconds())
		f.add("CPU-seconds of the watcher", watcher.cpu())
		f.add("CPU-seconds of nats-server", b.cpu())
	})
}

func TestLargest(t *testing.T) {
	const pods = 150_000
	c := clusterOf(t, pods)
	inRounds(t, min(*rounds, 2), func(t *testing.T, f *figures) {
		b := startNATS(t)
		watcher, ready := firstStart(t, c, b, pods)
		f.add("peak MB", watcher.megabytes("VmHWM"))
		f.add("seconds to ready", ready.Seconds())
		standby := b.watcher(t, c.Kubeconfig)
		f.add("a standby's seconds to ready", standby.waitUntilReady(t).Seconds())
		f.add("a standby's peak MB", standby.megabytes("VmHWM"))
	})
}

// TestChurn compares the last fifth of a run with its middle one, by when the
// first deleted pods have been forgotten. It leaves out the binary's pages: the
// kernel can take those back, which would hide a leak.
func TestChurn(t *testing.T) {
	c := kube.Start(t, kube.APIOnly())
	s := script{recording: record(t, c), perWave: 500, perJob: 50, failEvery: 10, perSecond: 100}
	s.pods = int(churnFor.Seconds()*s.perSecond)/stepsInLife/s.perWave*s.perWave + s.perWave
	inRounds(t, 1, func(t *testing.T, f *figures) {
		b, p := startNATS(t), play(t, c, s)
		names := []string{"watcher", "notifier", "archiver"}
		services := []*process{b.watcher(t, p.kubeconfig), b.service(t, "notifier"), b.service(t, "archiver", "--database-url", testenv.Postgres(t))}
		for _, service := range services {
			service.waitUntilReady(t)
		}
		p.begin()
		const samples = 300
		sizes := make([][]float64, len(services))
		for range samples {
			time.Sleep(*churnFor / samples)
			for i, service := range services {
				sizes[i] = append(sizes[i], service.megabytes("RssAnon"))
			}
		}
		f.add("pod events", float64(b.count(t, "taskwire.default.ml.pod.*")))
		for i, name := range names {
			f.compare(name+", MB at the end", quantile(sizes[i][samples*4/5:], 0.5), "in the middle", quantile(sizes[i][samples*2/5:samples*3/5], 0.5))
			f.add(name+", cores", services[i].cpu()/churnFor.Seconds())
		}
	})
}
