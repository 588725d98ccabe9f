package alerts

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// settle waits until a sink's cursor is stored past all that it has been sent.
func (r *rig) settle(n notifier, sink string) {
	r.t.Helper()
	since := time.Now()
	await(r.t, "the cursor to pass the present", func() bool {
		age := time.Since(since).Seconds()
		lag := n.metric(`sink_lag_seconds{sink="` + sink + `"}`)
		return lag >= 0 && lag < age
	})
}

func TestFailoverRepeatsNothingAndKeepsAlertsTimersAndSilences(t *testing.T) {
	for name, end := range map[string]func(notifier){"stop": func(n notifier) { n.Stop() }, "kill": notifier.Kill} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "--stuck-grace", "0s", "--scheduling-grace", "8s")
			hook, sink := r.hook("team")
			r.rules("sinks:" + sink)
			leader := r.start()
			id := strings.TrimSpace(r.run(0, "silence", "add", `namespace == "quiet"`, "--for", "1h", "--comment", "upgrade"))
			r.stick("ml/open")
			hook.want("opened ml/open")
			r.settle(leader, "team")
			r.publish(events.PodUnschedulable, podOf("ml/waiting", 0, events.StateUnschedulable, events.CauseUnschedulable))
			r.start()
			end(leader)

			hook.want("opened ml/open", "opened ml/waiting")
			r.stick("quiet/a")
			r.mend("ml/open")
			hook.want("opened ml/open", "opened ml/waiting", "resolved ml/open")
			if list := r.run(0, "silence"); !strings.Contains(list, id) || !strings.Contains(list, "upgrade") {
				t.Errorf("silences:\n%s", list)
			}
			r.run(0, "silence", "end", id)
			hook.want("opened ml/open", "opened ml/waiting", "resolved ml/open", "updated quiet/a")
			r.run(2, "silence", "end", id)
		})
	}
}

func TestAPausedLeaderThatWakesSendsNothing(t *testing.T) {
	r := newRig(t)
	old, next := serve(t, "webhook"), serve(t, "webhook")
	old.down = true
	leader := r.start("--webhook-url", old.url)
	r.start("--webhook-url", next.url)
	r.fail("ml/a")
	leader.awaitMetric(`deliveries_total{result="failed",sink="webhook"}`, 5) // By now it sleeps between tries.
	leader.Signal(syscall.SIGSTOP)
	next.want("opened ml/a")
	old.set(func() { old.down = false })
	leader.Signal(syscall.SIGCONT)
	leader.awaitLog("standing by again")
	if len(old.calls()) > 0 || leader.metric("leader") != 0 {
		t.Errorf("it sent %d alerts, and leader is %v", len(old.calls()), leader.metric("leader"))
	}
}

func TestAStopDoesNotWaitForASinkThatHangs(t *testing.T) {
	r := newRig(t)
	called, release := make(chan struct{}, 10), make(chan struct{})
	hangs := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		called <- struct{}{}
		<-release
	}))
	t.Cleanup(hangs.Close)
	defer close(release)
	n := r.start("--webhook-url", hangs.URL)
	r.fail("ml/a")
	await(t, "the call", func() bool { return len(called) > 0 })
	if code := n.Stop(); code != 0 || strings.Contains(n.Stderr(), "waiting for the sink") {
		t.Errorf("exit %d:\n%s", code, n.Stderr())
	}
	hook := serve(t, "webhook")
	r.start("--webhook-url", hook.url)
	hook.want("opened ml/a")
}

func TestOnlyASinkThatIsAwayPastRetentionIsAGapAndSnapshotsOutliveIt(t *testing.T) {
	r := newRig(t, "--retention", "12s", "--stuck-grace", "0s")
	hook, sink := r.hook("team")
	away, other := r.hook("away")
	r.rules("sinks:" + sink + other)
	n := r.start()
	r.stick("ml/a")
	hook.want("opened ml/a")
	away.want("opened ml/a")
	pass := func() { // Until retention has removed all that the stream holds now.
		stream := must(r.js.Stream(t.Context(), events.Stream))(t)
		end := stream.CachedInfo().State.LastSeq
		await(t, "retention", func() bool { return must(stream.Info(t.Context()))(t).State.FirstSeq > end+1 })
	}
	pass()
	n.Stop()
	n = r.start()
	away.set(func() { away.down = true })
	r.mend("ml/a")
	hook.want("opened ml/a", "resolved ml/a")
	if breaks := n.metric("breaks_total"); breaks != 0 {
		t.Errorf("a quiet time made %v gaps", breaks)
	}
	pass()
	if lag := n.metric(`sink_lag_seconds{sink="away"}`); lag < 10 {
		t.Errorf("lag %v", lag)
	}
	away.set(func() { away.down = false })
	hook.await("Sink away may have missed alerts")
}

func TestAStreamThatIsCreatedAgainIsAGap(t *testing.T) {
	r := newRig(t, "--stuck-grace", "0s")
	hook := serve(t, "webhook")
	n := r.start("--webhook-url", hook.url)
	r.stick("ml/a")
	hook.want("opened ml/a")
	n.Stop()
	n = r.start("--webhook-url", hook.url)
	r.settle(n, "webhook")
	must(0, r.js.DeleteStream(t.Context(), events.Stream))(t)
	hook.await("the stream was deleted and created again")
	n.awaitMetric("breaks_total", 1)
}

func TestASilentWatcherAlertsButAnOutageOfNATSOnlyStopsTheDeadMan(t *testing.T) {
	r := newRig(t, "--silent-after", "7s", "--dead-man-every", "200ms")
	hook, deadMan, standbys := serve(t, "webhook"), serve(t, "webhook"), serve(t, "webhook")
	n := r.start("--webhook-url", hook.url, "--dead-man-url", deadMan.url)
	standby := r.start("--webhook-url", hook.url, "--dead-man-url", standbys.url)
	beat := func() {
		r.publish(events.WatcherHeartbeat, events.Data{Cluster: "prod", Watcher: &events.Watcher{Name: "w"}})
	}
	beat()
	await(t, "pings", func() bool { return len(deadMan.calls()) > 3 })
	if standby.Stop(); len(standbys.calls()) > 0 {
		t.Error("a standby called the dead man")
	}

	r.nats.Stop()
	await(t, "the leader to know", func() bool { return n.metric("leader") == 0 })
	pings := len(deadMan.calls())
	n.awaitMetric("lag_seconds", 11)
	if len(deadMan.calls()) != pings {
		t.Error("the dead man was called with NATS away")
	}
	r.nats.Start()
	await(t, "pings again", func() bool { return len(deadMan.calls()) > pings })
	beat()
	r.fail("ml/a")
	hook.want("opened ml/a", "opened prod")
	beat()
	hook.want("opened ml/a", "opened prod", "resolved prod")
}
