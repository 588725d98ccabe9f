package delivery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

const sinkName = "team"

// fixture is a worker with fakes around it. It runs on the fake clock of testing/synctest, so times are exact.
type fixture struct {
	t       *testing.T
	worker  *Worker
	stream  *fakeStream
	leader  *fakeLeader
	sink    *fakeSink
	metrics *prometheus.Registry
	began   time.Time
}

// withFixture runs a test with a worker that is yet to be started. A "slack" sink gets digests after three messages
// in a minute, and log lines. A "webhook" gets neither.
func withFixture(t *testing.T, sinkType string, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{
			t:       t,
			stream:  &fakeStream{grown: make(chan struct{})},
			leader:  &fakeLeader{state: leaderState{sinkState: map[string]string{}}},
			sink:    &fakeSink{},
			metrics: prometheus.NewRegistry(),
			began:   time.Now(),
		}
		results := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "results_total"}, []string{"result"})
		f.metrics.MustRegister(results)
		settings := &rules.Sink{
			Name:        sinkName,
			Type:        sinkType,
			Resend:      time.Minute,
			DigestAfter: 3,
			DigestEvery: time.Minute,
		}
		f.worker = &Worker{
			Target:      &sink.Target{Sink: f.sink, Settings: settings},
			Leader:      f.leader,
			Stream:      f.stream,
			Log:         zerolog.Nop(),
			Results:     results,
			RateLimiter: &RateLimiter{},
		}
		test(t, f)
	})
}

// start runs the worker from the start of the stream. It returns a function that stops the worker and waits for it.
func (f *fixture) start() (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := f.worker.Run(ctx, f.t.Context(), journal.Cursor{}); !errors.Is(err, context.Canceled) {
			f.t.Errorf("the worker returned %v", err)
		}
	}()
	synctest.Wait()

	stop = func() {
		cancel()
		<-done
	}
	f.t.Cleanup(stop)
	return stop
}

// wait lets time pass, and the worker do all that it can by then.
func (f *fixture) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// alertEvent returns an event that is addressed to the fixture's sink.
func alertEvent(eventType events.Type, alertID string) *events.Event {
	alert := &events.Alert{ID: alertID, Name: alertID, Sinks: []string{sinkName}}
	if eventType == events.AlertResolved {
		alert.Resolution = events.ResolutionRecovered
	}
	return new(events.New(alertID+"-"+eventType.Verb(), eventType, time.Now(), events.Data{
		Cluster:   "prod",
		Namespace: "ml",
		Task:      &events.Task{TaskRef: events.TaskRef{ID: "task/1"}},
		Alert:     alert,
	}))
}

// publish stores an event, and returns its sequence.
func (f *fixture) publish(event *events.Event) uint64 {
	f.t.Helper()
	data, err := json.Marshal(event)
	if err != nil {
		f.t.Fatal(err)
	}
	return f.stream.add(event.NATSSubject(), data)
}

func (f *fixture) openAlerts(alertIDs ...string) {
	for _, id := range alertIDs {
		f.publish(alertEvent(events.AlertOpened, id))
	}
}

func (f *fixture) publishMarker() uint64 {
	return f.stream.add("_taskwire.notifier.marker.test", nil)
}

// wantCalls checks every call to the sink so far. Each is written like "a" or "digest of 3".
func (f *fixture) wantCalls(want ...string) {
	f.t.Helper()
	var got []string
	for _, call := range f.sink.received() {
		got = append(got, call.String())
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("the sink was called with %q, want %q", got, want)
	}
}

// wantCallTimes checks when each call was made, in whole seconds since the test began.
func (f *fixture) wantCallTimes(want ...int) {
	f.t.Helper()
	var got []int
	for _, call := range f.sink.received() {
		got = append(got, int(call.at.Sub(f.began).Seconds()))
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("the sink was called at %v seconds, want %v", got, want)
	}
}

// wantCursor checks that the cursor is at a sequence, and that the worker has waited for it to be stored.
func (f *fixture) wantCursor(want uint64) {
	f.t.Helper()
	if got := f.leader.current(); got.advanced != want || got.synced != want {
		f.t.Fatalf("the cursor is at %d and stored at %d, want %d", got.advanced, got.synced, want)
	}
}

// wantResults checks the counters that are not zero. Each is written like "sent 2", in alphabetical order.
func (f *fixture) wantResults(want ...string) {
	f.t.Helper()
	families, err := f.metrics.Gather()
	if err != nil {
		f.t.Fatal(err)
	}
	var got []string
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if count := metric.GetCounter().GetValue(); count > 0 {
				got = append(got, fmt.Sprint(metric.GetLabel()[0].GetValue(), " ", count))
			}
		}
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("counted %q, want %q", got, want)
	}
}
