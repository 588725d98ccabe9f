package alerts

import (
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

// waitForRetention waits until retention has removed all that the stream holds now, and the message after that.
func (r *rig) waitForRetention() {
	end := r.streamState().LastSeq
	waitFor(r.t, "retention", func() bool { return r.streamState().FirstSeq > end+1 })
}

func TestOnlyASinkThatIsDownPastRetentionIsAGapAndSnapshotsOutliveIt(t *testing.T) {
	r := newRig(t, "--retention", "12s", "--stuck-grace", "0s")
	healthy, healthyYAML := r.webhookSink("team")
	away, awayYAML := r.webhookSink("away")
	r.writeRules("sinks:" + healthyYAML + awayYAML)
	n := r.startNotifier()
	r.podGetsStuck("ml/a")
	healthy.wantAlerts("opened ml/a")
	away.wantAlerts("opened ml/a")

	// The alert's records expire. A new leader can resolve it only because it is in a snapshot.
	r.waitForRetention()
	n.Stop()
	n = r.startNotifier()
	away.setDown(true)
	r.podRuns("ml/a")
	healthy.wantAlerts("opened ml/a", "resolved ml/a")
	if gaps := n.metric("breaks_total"); gaps != 0 {
		t.Errorf("a time with no alerts made %v gaps", gaps)
	}

	// This time retention passes the cursor of the sink that is down.
	r.waitForRetention()
	if lag := n.metric(sinkLag("away")); lag < 10 {
		t.Errorf("the lag of the sink that is down is only %v seconds", lag)
	}
	away.setDown(false)
	healthy.waitForText("Sink away may have missed alerts")
}

func TestAStreamThatIsCreatedAgainIsAGap(t *testing.T) {
	r := newRig(t, "--stuck-grace", "0s")
	webhook := startFakeService(t, "webhook")
	n := r.startNotifier("--webhook-url", webhook.url)
	r.podGetsStuck("ml/a")
	webhook.wantAlerts("opened ml/a")
	n.Stop()
	n = r.startNotifier("--webhook-url", webhook.url)
	n.waitForCursor("webhook")

	noError(t, r.js.DeleteStream(t.Context(), events.Stream))
	webhook.waitForText("the stream was deleted and created again")
	n.waitForMetric("breaks_total", 1)
}

func TestASilentWatcherAlertsButAnOutageOfNATSOnlyStopsTheDeadMansSwitch(t *testing.T) {
	r := newRig(t, "--silent-after", "7s", "--dead-man-every", "200ms")
	webhook := startFakeService(t, "webhook")
	leadersSwitch := startFakeService(t, "webhook")
	standbysSwitch := startFakeService(t, "webhook")
	leader := r.startNotifier("--webhook-url", webhook.url, "--dead-man-url", leadersSwitch.url)
	standby := r.startNotifier("--webhook-url", webhook.url, "--dead-man-url", standbysSwitch.url)
	heartbeat := func() {
		r.publish(events.WatcherHeartbeat, events.Data{Cluster: "prod", Watcher: &events.Watcher{Name: "w"}})
	}

	// Only the leader pings.
	heartbeat()
	waitFor(t, "pings", func() bool { return len(leadersSwitch.received()) > 3 })
	standby.Stop()
	if len(standbysSwitch.received()) > 0 {
		t.Error("a standby pinged its dead man's switch")
	}

	// NATS is down for longer than --silent-after, and the pings stop.
	r.nats.Stop()
	waitFor(t, "the leader to notice the outage", func() bool { return leader.metric("leader") == 0 })
	pingsBefore := len(leadersSwitch.received())
	leader.waitForMetric("lag_seconds", 11)
	if len(leadersSwitch.received()) != pingsBefore {
		t.Error("the dead man's switch was pinged while NATS was down")
	}
	r.nats.Start()
	waitFor(t, "the pings to resume", func() bool { return len(leadersSwitch.received()) > pingsBefore })

	// The outage was not held against the watcher: its alert comes only after it really falls silent.
	heartbeat()
	r.podFails("ml/a")
	webhook.wantAlerts("opened ml/a", "opened prod")
	heartbeat()
	webhook.wantAlerts("opened ml/a", "opened prod", "resolved prod")
}
