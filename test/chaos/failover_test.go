//go:build chaos

package chaos

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/taskwire/taskwire/test/chaos/deployment"
)

var (
	pods   = flag.Int("pods", 10_000, "TestFailover: running pods")
	trials = flag.Int("trials", 5, "TestFailover: failovers for each signal")
)

// TestFailover stops the leading watcher of a large cluster again and again, and measures how soon its successor
// publishes. The successor must resume the watches without listing, and a standby may ask only for the Lease.
func TestFailover(t *testing.T) {
	const changesPerSecond = 50
	// A watch of Kubernetes Events gets no bookmarks, and the workload makes Events only when a Job fails. While there
	// are none, etcd's routine compaction could pass that watch's position, and force a list that no failover caused.
	d := startDeployment(t, "--etcd-compaction-interval=0")
	if err := d.Driver.AddRunningPods(t.Context(), *pods); err != nil {
		t.Fatal(err)
	}
	awaitEvents(d, "taskwire.pod.running", *pods)
	d.AwaitArchive()
	// The workload makes sure that a successor always has something to publish.
	finishWorkload := startWorkload(t, d, changesPerSecond)

	signals := []struct {
		name     string
		send     func(*deployment.Replica)
		maxDelay time.Duration
	}{
		{"SIGTERM", (*deployment.Replica).Terminate, time.Second},
		// A killed leader cannot release its Lease, so the standby first waits 15 seconds for that to expire.
		{"kill -9", (*deployment.Replica).Kill, (15 + 3) * time.Second},
	}
	var requests requestCounts
	for _, signal := range signals {
		var delays []time.Duration
		for range *trials {
			delay := failOver(t, d, signal.send, &requests)
			delays = append(delays, delay.Round(time.Millisecond))
		}
		fmt.Printf("%s:  with %d pods, publishing resumed after %v (target %s)\n",
			signal.name, *pods, delays, signal.maxDelay)
		if worst := slices.Max(delays); worst > signal.maxDelay {
			t.Errorf("after %s, publishing took %s to resume, want at most %s", signal.name, worst, signal.maxDelay)
		}
	}
	finishWorkload()

	fmt.Printf("requests: successors made %d watches and %d lists; standbys made %d for the Lease and %d others\n",
		requests.successorWatches, requests.successorLists, requests.standbyLeases, requests.standbyOthers)
	d.Verify(deployment.AllowNoLoss)
}

// requestCounts adds up the watchers' requests to the API server over all failovers.
type requestCounts struct {
	successorWatches, successorLists int
	standbyLeases, standbyOthers     int
}

// failOver stops the leading watcher, and starts it again once the standby has taken over. It returns the time from
// the signal until the successor's first pod event was stored.
func failOver(
	t *testing.T, d *deployment.Deployment, stop func(*deployment.Replica), counts *requestCounts,
) time.Duration {
	leader, standby := d.AwaitLeader(d.Watchers)
	checkStandbyRequests(t, observeStandby(d, standby), counts)

	messagesBefore := len(d.Recorder.Messages())
	stoppedAt := time.Now()
	stop(leader)
	resumedAt := awaitSuccessorPodEvent(d, messagesBefore)

	leader.Start()
	d.AwaitLeader(d.Watchers)
	checkSuccessorRequests(t, d.APIRequests(standby, stoppedAt), counts)
	return resumedAt.Sub(stoppedAt)
}

// observeStandby returns the requests that the standby makes in the few seconds that two heartbeats take.
func observeStandby(d *deployment.Deployment, standby *deployment.Replica) []deployment.APIRequest {
	const heartbeat = "taskwire.watcher.heartbeat"
	began := time.Now()
	d.AwaitRecorder()
	awaitEvents(d, heartbeat, countEvents(d, heartbeat)+2)
	return d.APIRequests(standby, began)
}

// awaitSuccessorPodEvent waits for a watcher to be elected and then publish a pod event, and returns when that event
// was stored. It ignores the first skip messages of the stream.
func awaitSuccessorPodEvent(d *deployment.Deployment, skip int) time.Time {
	var storedAt time.Time
	d.Await("the successor to publish", func() error {
		elected := false
		for _, m := range d.Recorder.Messages()[skip:] {
			if m.HasType("taskwire.watcher.elected") {
				elected = true
			}
			if elected && m.HasKind("pod") {
				storedAt = m.Stored
				return nil
			}
		}
		return errors.New("it has not")
	})
	return storedAt
}

// checkStandbyRequests checks that a standby asked for nothing but the Lease.
func checkStandbyRequests(t *testing.T, requests []deployment.APIRequest, counts *requestCounts) {
	for _, request := range requests {
		if request.IsForLease() {
			counts.standbyLeases++
			continue
		}
		counts.standbyOthers++
		t.Errorf("a standby asked for %s %s", request.Verb, request.URI)
	}
}

// checkSuccessorRequests checks that a successor resumed the watches, and listed nothing.
func checkSuccessorRequests(t *testing.T, requests []deployment.APIRequest, counts *requestCounts) {
	watches := 0
	for _, request := range requests {
		if request.IsForLease() {
			continue
		}
		if request.IsList() {
			counts.successorLists++
			t.Errorf("the successor asked for %s %s", request.Verb, request.URI)
		} else if request.Verb == "watch" {
			watches++
		}
	}
	counts.successorWatches += watches
	if watches == 0 {
		t.Error("the audit log shows no watch by the successor, so it would show no list either")
	}
}
