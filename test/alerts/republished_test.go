package alerts

import (
	"crypto/rand"
	"encoding/json"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/taskwire/taskwire/pkg/events"
)

// publishAsWatcher stores an event with the header that a real watcher gives it.
func (r *rig) publishAsWatcher(eventType events.Type, data events.Data, observedAt time.Time) {
	r.t.Helper()
	data.Cluster = "default"
	data.ObservedAt = observedAt
	event := events.New(rand.Text(), eventType, time.Now(), data)

	message := nats.NewMsg(event.NATSSubject())
	message.Header.Set("Taskwire-Role", "watcher_default")
	message.Data = must(json.Marshal(event))(r.t)
	must(r.js.PublishMsg(r.t.Context(), message))(r.t)
}

// republish stores the subject and the body of an earlier message again.
func (r *rig) republish(subject string) {
	r.t.Helper()
	stream := must(r.js.Stream(r.t.Context(), events.Stream))(r.t)
	original := must(stream.GetLastMsgForSubject(r.t.Context(), subject))(r.t)
	must(r.js.Publish(r.t.Context(), original.Subject, original.Data))(r.t)
}

func TestRepublishedEventsSendNothing(t *testing.T) {
	r := newRig(t, "--stuck-grace", "0s")
	webhook, sinkYAML := r.webhookSink("team")
	r.writeRules("sinks:" + sinkYAML)
	first := r.startNotifier()

	earlier := time.Now().Add(-time.Minute)
	r.publishAsWatcher(events.PodStuck, podData("ml/a", 0, events.StateStuck, events.CauseVolume), earlier)
	webhook.wantAlerts("opened ml/a")
	r.publishAsWatcher(events.PodRunning, podData("ml/a", 0, events.StateRunning, ""), earlier.Add(time.Second))
	webhook.wantAlerts("opened ml/a", "resolved ml/a")

	// A new leader must know the copies too.
	first.waitForCursor("team")
	first.Stop()
	r.republish("taskwire.default.ml.alert.opened")
	r.republish("taskwire.default.ml.pod.stuck")
	r.startNotifier()

	// These are no copies: one is from a watcher whose clock is slow, and one from another program.
	stuck := podData("ml/b", 0, events.StateStuck, events.CauseVolume)
	r.publishAsWatcher(events.PodStuck, stuck, earlier.Add(-time.Hour))
	r.podGetsStuck("ml/c")
	webhook.wantAlerts("opened ml/a", "resolved ml/a", "opened ml/b", "opened ml/c")
}
