//go:build chaos

package chaos

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/taskwire/taskwire/test/chaos/rig"
)

var (
	pods   = flag.Int("pods", 10_000, "TestFailover: running pods")
	trials = flag.Int("trials", 5, "TestFailover: failovers for each signal")
)

func TestFailover(t *testing.T) {
	r := start(t)
	if err := r.Driver.Populate(t.Context(), *pods); err != nil {
		t.Fatal(err)
	}
	awaitEvents(r, "taskwire.pod.running", *pods)
	r.AwaitArchive()
	finish := work(t, r, 50) // So that there is always something to publish.

	var requests tally
	for _, signal := range []struct {
		name   string
		send   func(*rig.Replica)
		target time.Duration
	}{
		{"SIGTERM", (*rig.Replica).Terminate, time.Second},
		{"kill -9", (*rig.Replica).Kill, (15 + 3) * time.Second},
	} {
		var took []time.Duration
		for range *trials {
			took = append(took, failOver(t, r, signal.send, &requests).Round(time.Millisecond))
		}
		fmt.Printf("%s:  with %d pods, publishing resumed after %v (target %s)\n", signal.name, *pods, took, signal.target)
		if worst := slices.Max(took); worst > signal.target {
			t.Errorf("after %s, publishing took %s to resume, want at most %s", signal.name, worst, signal.target)
		}
	}
	finish()
	fmt.Printf("requests: successors made %d watches and %d lists; standbys made %d for the Lease and %d others\n",
		requests.watches, requests.lists, requests.leases, requests.others)
	r.Judge(true)
}

// tally counts requests to the API server.
type tally struct{ watches, lists, leases, others int }

// failOver ends the leader, and returns how long it was until the successor's
// first pod event was stored.
func failOver(t *testing.T, r *rig.Rig, end func(*rig.Replica), requests *tally) time.Duration {
	leader, standby := r.Roles(r.Watchers)
	standingBy := time.Now()
	r.CatchUp()
	const heartbeat = "taskwire.watcher.heartbeat" // Some seconds in which to hear the standby.
	awaitEvents(r, heartbeat, count(r.Tap.Messages(), heartbeat)+2)
	for _, q := range r.Requests(standby, standingBy) {
		if q.ObjectRef.Resource == "leases" {
			requests.leases++
		} else {
			requests.others++
			t.Errorf("a standby asked for %s %s", q.Verb, q.URI)
		}
	}

	known, ended := len(r.Tap.Messages()), time.Now()
	end(leader)
	var resumed time.Time
	r.Await("the successor to publish", func() error {
		elected := false
		for _, m := range r.Tap.Messages()[known:] {
			if m.Event == nil {
				continue
			}
			if elected = elected || m.Event.Type == "taskwire.watcher.elected"; elected && m.Event.Kind() == "pod" {
				resumed = m.Stored
				return nil
			}
		}
		return errors.New("it has not")
	})

	leader.Start()
	r.Roles(r.Watchers)
	before := requests.watches
	for _, q := range r.Requests(standby, ended) {
		switch {
		case q.ObjectRef.Resource == "leases":
		case q.Lists():
			requests.lists++
			t.Errorf("the successor asked for %s %s", q.Verb, q.URI)
		case q.Verb == "watch":
			requests.watches++
		}
	}
	if requests.watches == before {
		t.Error("the audit log shows no watch by the successor, so it would show no list either")
	}
	return resumed.Sub(ended)
}
