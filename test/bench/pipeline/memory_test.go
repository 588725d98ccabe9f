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
	"github.com/taskwire/taskwire/test/bench/internal/target"
)

var churnDuration = flag.Duration("churn", 30*time.Minute, "how long TestChurn lasts")

// TestStart compares the watcher's first start on a cluster of 10,000 pods with that of client-go's informer.
func TestStart(t *testing.T) {
	const pods = 10_000
	cluster := startFullCluster(t, pods)

	runRounds(t, *rounds, func(t *testing.T, report *results) {
		informer := startBaseline(t, "informer", cluster.Kubeconfig)
		syncedAfter := informer.waitForOutput(t, "done")
		informerPeak := informer.megabytes(peakResident)
		informerPrivate := informer.peakPrivateMegabytes()
		informer.Kill()

		server := startNATS(t)
		watcher, readyAfter := startFirstWatcher(t, cluster, server, pods)

		const baseline = "stock informer"
		report.compare("peak MB", watcher.megabytes(peakResident), baseline, informerPeak, target.AtMost(0.3))
		report.compare("peak MB less the program's own file", watcher.peakPrivateMegabytes(), baseline, informerPrivate)
		report.compare("seconds to ready", readyAfter.Seconds(), baseline, syncedAfter.Seconds(), target.AtMost(1.5))
		report.add("CPU-seconds of the watcher", watcher.cpuSeconds())
		report.add("CPU-seconds of nats-server", server.cpuSeconds())
	})
}

// TestLargest measures a watcher and its standby on the largest cluster that Kubernetes supports.
func TestLargest(t *testing.T) {
	const pods = 150_000
	cluster := startFullCluster(t, pods)

	runRounds(t, min(*rounds, 2), func(t *testing.T, report *results) {
		server := startNATS(t)
		watcher, readyAfter := startFirstWatcher(t, cluster, server, pods)
		report.add("peak MB", watcher.megabytes(peakResident), target.AtMost(300))
		report.add("seconds to ready", readyAfter.Seconds())

		standby := server.startWatcher(t, cluster.Kubeconfig)
		report.add("a standby's seconds to ready", standby.waitUntilReady(t).Seconds())
		report.add("a standby's peak MB", standby.megabytes(peakResident), target.AtMost(300))
	})
}

// TestChurn looks for leaks in all three services while pods come and go. It compares their memory in the last fifth
// of the run with that in the middle fifth, by when the first deleted pods have been forgotten. It leaves out the
// binary's pages: the kernel can take those back, which would hide a leak.
func TestChurn(t *testing.T) {
	t.Parallel() // No other benchmark is parallel, so this longest one runs alone, after them.
	cluster := kube.Start(t, kube.APIOnly())
	load := script{
		recording:        record(t, cluster),
		podsPerWave:      500,
		podsPerJob:       50,
		failEvery:        10,
		changesPerSecond: 100,
	}
	// Play one wave more than fit into the run, so that the load lasts to the end.
	changes := int(churnDuration.Seconds() * load.changesPerSecond)
	waves := changes/stepsPerPod/load.podsPerWave + 1
	load.pods = waves * load.podsPerWave

	runRounds(t, 1, func(t *testing.T, report *results) {
		server := startNATS(t)
		player := startPlayback(t, cluster, load)
		services := []*sampledService{
			{name: "watcher", process: server.startWatcher(t, player.kubeconfig)},
			{name: "notifier", process: server.startService(t, "notifier")},
			{name: "archiver", process: server.startService(t, "archiver", "--database-url", testenv.Postgres(t))},
		}
		for _, service := range services {
			service.waitUntilReady(t)
		}

		player.begin()
		const samples = 300
		for range samples {
			time.Sleep(*churnDuration / samples)
			for _, service := range services {
				service.samples = append(service.samples, service.megabytes(anonResident))
			}
		}

		report.add("pod events", float64(server.countMessages(t, "taskwire.default.ml.pod.*")))
		for _, service := range services {
			const fifth = samples / 5
			middle := median(service.samples[2*fifth : 3*fifth])
			end := median(service.samples[4*fifth:])
			report.compare(service.name+", MB at the end", end, "in the middle", middle, target.AtMost(1.1))
			report.add(service.name+", cores", service.cpuSeconds()/churnDuration.Seconds())
		}
	})
}

// sampledService is a running service, and the samples of its memory in megabytes.
type sampledService struct {
	*process
	name    string
	samples []float64
}

// startFullCluster starts a real API server that holds so many running pods, with their Jobs and nodes. The objects
// are written straight into etcd, which is much faster than creating them.
func startFullCluster(t *testing.T, pods int) *kube.Cluster {
	const podsPerJob = 50
	cluster := kube.Start(t, kube.APIOnly(), kube.Flags(kube.Etcd, "--quota-backend-bytes=8000000000"))
	recorded := record(t, cluster)

	// An object in etcd has no resource version: the API server fills it in from etcd's revision.
	cluster.Plant(t, func(yield func(key string, value []byte) bool) {
		for i := range pods {
			if i%podsPerNode == 0 {
				node := recorded.copyNode(i / podsPerNode)
				node.ResourceVersion = ""
				yield("minions/"+node.Name, encodeProtobuf("v1", "Node", node))
			}
			if i%podsPerJob == 0 {
				job := recorded.copyJob(i/podsPerJob, podsPerJob)
				job.ResourceVersion = ""
				yield("jobs/ml/"+job.Name, encodeProtobuf("batch/v1", "Job", job))
			}
			pod := recorded.copyPod(recorded.running, i, podsPerJob)
			pod.ResourceVersion = ""
			yield("pods/ml/"+pod.Name, encodeProtobuf("v1", "Pod", pod))
		}
	})

	lastPod := recorded.copyPod(recorded.running, pods-1, podsPerJob)
	fromCache := metav1.GetOptions{ResourceVersion: "0"}
	waitFor(t, "the API server's cache", func() bool {
		_, err := cluster.Client.CoreV1().Pods("ml").Get(t.Context(), lastPod.Name, fromCache)
		return err == nil
	})
	return cluster
}

// startFirstWatcher starts a watcher on an empty stream, and returns it with the time that it took to become ready.
// It also waits for the first snapshot, so that the peak of memory includes the writing of one.
func startFirstWatcher(t *testing.T, cluster *kube.Cluster, server *natsServer, pods int) (*process, time.Duration) {
	watcher := server.startWatcher(t, cluster.Kubeconfig)
	readyAfter := watcher.waitUntilReady(t)

	waitFor(t, "a snapshot", func() bool {
		bucket, err := server.js.ObjectStore(t.Context(), journal.SnapshotBucket)
		if err != nil {
			return false
		}
		_, err = bucket.List(t.Context()) // It fails while the bucket is empty.
		return err == nil
	})
	if stored := server.countMessages(t, "taskwire.default.ml.pod.running"); stored != pods {
		t.Fatalf("of %d pods, %d are on the stream", pods, stored)
	}
	return watcher, readyAfter
}
