//go:build chaos

package chaos

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/test/chaos/check"
	"github.com/taskwire/taskwire/test/chaos/rig"
)

var (
	faults   = flag.Int("faults", 200, "TestStorm: play more faults than this")
	changes  = flag.Int("changes", 100_000, "TestStorm: make more changes than this")
	rate     = flag.Int("rate", 180, "TestStorm: changes a second, at most")
	outage   = flag.Duration("outage", 5*time.Minute, "TestNATSOutage: how long all of NATS is away")
	restarts = flag.Int("restarts", 3, "TestAPIServerRestart: how many")
)

func TestStorm(t *testing.T) {
	r := start(t)
	s := newStorm(t, r, "")
	began, finish := time.Now(), work(t, r, *rate)
	for s.Faults() <= *faults || r.Driver.Writes() <= *changes {
		before := r.Driver.Writes()
		s.Round(false)
		if r.Driver.Writes() == before {
			finish()
			t.Fatal("the workload has stalled")
		}
		fmt.Printf("after %s: %d faults, %d changes\n", time.Since(began).Round(time.Second), s.Faults(), r.Driver.Writes())
	}
	finish()
	printStorm(s, began)
	r.Judge(false)
}

func TestNATSOutage(t *testing.T) {
	const eventsPerSecond = 100
	r := start(t)
	finish := work(t, r, 62) // A change calls for about 1.75 events.
	r.Await("the workload to be in full flow", func() error {
		if n := r.Driver.Writes(); n < 600 {
			return fmt.Errorf("it has made %d changes", n)
		}
		return nil
	})

	interrupted := r.Interruptions.Begin()
	away := check.Span{From: time.Now()}
	for _, server := range r.NATS.Servers {
		server.Kill()
	}
	time.Sleep(*outage)
	away.To = time.Now()
	for _, server := range r.NATS.Servers {
		server.Start()
	}
	r.AwaitHealth()
	interrupted()
	finish()

	owed := 0
	for _, o := range r.Driver.Ledger().Objects {
		for _, c := range o.Changes {
			if c.Write.Overlaps(away) {
				owed++
			}
		}
	}
	perSecond := float64(owed) / outage.Seconds()
	fmt.Printf("outage:   all of NATS killed for %s, while %d events fell due (%.0f a second)\n", *outage, owed, perSecond)
	if perSecond < eventsPerSecond {
		t.Errorf("the workload fell short of %d events a second: is the machine busy?", eventsPerSecond)
	}
	r.Judge(true)
}

// TestAPIServerRestart has pods come and go before the watcher is back, so that
// a list at the present would find no trace of them.
func TestAPIServerRestart(t *testing.T) {
	const pods = 50
	r := start(t)
	toAPI := slices.Concat(r.Watchers[0].ToAPI, r.Watchers[1].ToAPI)
	for i := range *restarts {
		r.Roles(r.Watchers)
		stop := r.Kube.StopPart
		if i%2 == 1 {
			stop = r.Kube.ShutDownPart
		}
		restarted := r.HistoryLost.Begin()
		stop(kube.APIServer)
		toAPI.Set(testenv.Refuse) // Or a watcher might win the race, and prove nothing.
		r.Kube.StartPart(kube.APIServer)
		restarted()
		err := r.Driver.ShortLived(t.Context(), pods)
		toAPI.Set(testenv.Healthy)
		if err != nil {
			t.Fatal(err)
		}
		// What is unread at the next restart is really gone.
		awaitEvents(r, "taskwire.pod.deleted", (i+1)*pods)
	}
	fmt.Printf("restarts: %d of the API server, each followed at once by %d pods that ran, failed and were deleted\n", *restarts, pods)
	r.Judge(true)
}

func awaitEvents(r *rig.Rig, eventType string, want int) {
	r.Await(eventType+" to be published", func() error {
		if n := count(r.Tap.Messages(), eventType); n < want {
			return fmt.Errorf("%d of %d are", n, want)
		}
		return nil
	})
}

func count(messages []check.Message, eventType string) (n int) {
	for _, m := range messages {
		if m.Event != nil && m.Event.Type == eventType {
			n++
		}
	}
	return n
}
