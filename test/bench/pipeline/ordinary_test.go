//go:build bench

package pipeline

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/test/bench/internal/target"
)

// TestOrdinaryDay compares the CPU time of a watcher and a bare watch that follow one real API server at the same
// time. The changes are evenly spaced, so each wakes both programs, and none arrive together.
func TestOrdinaryDay(t *testing.T) {
	cluster := kube.Start(t, kube.APIOnly())
	load := script{recording: record(t, cluster), pods: 1500, podsPerWave: 500, podsPerJob: 50, changesPerSecond: 300}
	changes := float64(load.podChanges())
	plantJobs(t, cluster, load)

	runRounds(t, min(*rounds, 3), func(t *testing.T, report *results) {
		server := startNATS(t)
		watcher := server.startWatcher(t, cluster.Kubeconfig)
		watcher.waitUntilReady(t)
		bareWatch := startBaseline(t, "watch", cluster.Kubeconfig, fromNow)
		bareWatch.waitForOutput(t, "watching")

		watcherBefore, bareBefore, natsBefore := watcher.cpuSeconds(), bareWatch.cpuSeconds(), server.cpuSeconds()
		began := time.Now()
		playIntoEtcd(t, cluster, load)
		waitFor(t, "an event for each change", func() bool {
			return server.countMessages(t, "taskwire.default.ml.pod.*") == load.podChanges()
		})

		microsPerChange := func(p *process, before float64) float64 { return (p.cpuSeconds() - before) * 1e6 / changes }
		report.add("changes a second", changes/time.Since(began).Seconds())
		report.compare("CPU µs for each change", microsPerChange(watcher, watcherBefore),
			"bare watch", microsPerChange(bareWatch, bareBefore), target.AtMost(1.25))
		report.add("CPU µs of nats-server for each change", microsPerChange(server.process, natsBefore))
	})
}

func plantJobs(t *testing.T, cluster *kube.Cluster, load script) {
	cluster.Plant(t, func(yield func(key string, value []byte) bool) {
		for i := range load.pods / load.podsPerJob {
			job := load.copyJob(i, load.podsPerJob)
			job.ResourceVersion = ""
			yield("jobs/ml/"+job.Name, encodeProtobuf("batch/v1", "Job", job))
		}
	})
}

// playIntoEtcd makes a script's pod changes one at a time, at its pace. Through the API they would take most of the
// machine.
func playIntoEtcd(t *testing.T, cluster *kube.Cluster, load script) {
	const podHeader = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": %q, "name": %q}}`

	ticker := time.NewTicker(time.Duration(float64(time.Second) / load.changesPerSecond))
	defer ticker.Stop()
	for i := range load.podChanges() {
		<-ticker.C
		eventType, pod := load.changedPod(i)
		if eventType == watch.Deleted {
			cluster.RemoveObject(t, fmt.Appendf(nil, podHeader, pod.Namespace, pod.Name))
			continue
		}
		pod.ResourceVersion = ""
		cluster.Plant(t, func(yield func(key string, value []byte) bool) {
			yield("pods/ml/"+pod.Name, encodeProtobuf("v1", "Pod", pod))
		})
	}
}
