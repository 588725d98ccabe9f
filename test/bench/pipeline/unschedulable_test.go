//go:build bench

package pipeline

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/test/bench/internal/target"
)

// TestUnschedulable measures how the cost of both cores grows from 2,000 pods to 20,000, in a Job that gains an
// unschedulable pod every two seconds. Its alert is evaluated again and again meanwhile, over all the pods so far.
func TestUnschedulable(t *testing.T) {
	const few, many = 2000, 20_000
	fewPath, manyPath := writeGrowingJob(t, few), writeGrowingJob(t, many)

	runRounds(t, min(*rounds, 3), func(t *testing.T, report *results) {
		report.compare("CPU-seconds", replayGrowingJob(t, manyPath, many),
			"a tenth of the pods", replayGrowingJob(t, fewPath, few), target.AtMost(12))
	})
}

// These are changes in a recorded watch. The pods are small, so that reading them hides little of the cores' cost.
const (
	growingJobAdded = `{"type": "ADDED", "object": {"apiVersion": "batch/v1", "kind": "Job",
		"metadata": {"namespace": "ml", "name": "sweep", "uid": "sweep", "creationTimestamp": %q}}}` + "\n"

	unschedulablePodAdded = `{"type": "ADDED", "object": {"apiVersion": "v1", "kind": "Pod",
		"metadata": {"namespace": "ml", "name": "sweep-%[1]d", "uid": %[2]q, "creationTimestamp": %[3]q,
			"ownerReferences": [
				{"apiVersion": "batch/v1", "kind": "Job", "name": "sweep", "uid": "sweep", "controller": true}]},
		"spec": {"restartPolicy": "Never",
			"containers": [{"name": "trainer", "resources": {"requests": {"nvidia.com/gpu": "8"}}}]},
		"status": {"phase": "Pending", "conditions": [{
			"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": %[3]q,
			"message": "0/40 nodes are available: 40 Insufficient nvidia.com/gpu."}]}}}` + "\n"
)

func writeGrowingJob(t *testing.T, pods int) (path string) {
	at := time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
	changes := fmt.Appendf(nil, growingJobAdded, at.Format(time.RFC3339))
	for i := range pods {
		at = at.Add(2 * time.Second)
		changes = fmt.Appendf(changes, unschedulablePodAdded, i, objectUID("pods", i), at.Format(time.RFC3339))
	}

	path = filepath.Join(t.TempDir(), "watch.json")
	panicOn(os.WriteFile(path, changes, 0o600))
	return path
}

func replayGrowingJob(t *testing.T, path string, pods int) (cpuSeconds float64) {
	replay := startProcess(t, servicePackage(), "replay", "--output", "json", path)
	if code := replay.Wait(); code != 0 {
		t.Fatalf("replay exited with %d", code)
	}
	if !strings.Contains(replay.Stdout(), fmt.Sprintf(`"pods":%d`, pods)) {
		t.Fatalf("no alert counts all %d pods", pods)
	}
	return (replay.cmd.ProcessState.UserTime() + replay.cmd.ProcessState.SystemTime()).Seconds()
}
