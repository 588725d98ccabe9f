package monitor_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/monitor"
)

var errBacklog = errors.New("3 messages wait")

// fixture runs a watchdog on the fake clock of testing/synctest.
type fixture struct {
	t        *testing.T
	watchdog *monitor.Watchdog
	status   *monitor.Status
	metrics  *prometheus.Registry

	mu      sync.Mutex
	logged  strings.Builder
	steps   uint64
	pending error
}

// withFixture runs a test with a service that is ready, and has one kind of work, "ingest", with nothing pending.
func withFixture(t *testing.T, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, status: monitor.NewStatus(), metrics: prometheus.NewRegistry()}
		f.status.Use(func() error { return nil })
		gauge := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "stalled"}, []string{"work"})
		f.metrics.MustRegister(gauge)

		f.watchdog = monitor.NewWatchdog(monitor.Env{Log: zerolog.New(f)}, gauge, f.status.Check)
		f.watchdog.Watch("ingest", f.progress)
		go f.watchdog.Run(t.Context())
		test(t, f)
	})
}

func (f *fixture) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.logged.Write(line)
}

func (f *fixture) progress() (uint64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.steps, f.pending
}

// holdFor reports some progress, and lets time pass.
func (f *fixture) holdFor(d time.Duration, steps uint64, pending error) {
	f.mu.Lock()
	f.steps = steps
	f.pending = pending
	f.mu.Unlock()
	time.Sleep(d)
	synctest.Wait()
}

// want checks the readiness check's answer, and which work the gauge shows as stalled.
func (f *fixture) want(readiness, stalledWork string) {
	f.t.Helper()
	if got := fmt.Sprint(f.watchdog.Ready()); got != readiness {
		f.t.Errorf("the readiness check gives %q, want %q", got, readiness)
	}

	families, err := f.metrics.Gather()
	if err != nil {
		f.t.Fatal(err)
	}
	var stalled []string
	for _, series := range families[0].Metric {
		if series.GetGauge().GetValue() == 1 {
			stalled = append(stalled, series.Label[0].GetValue())
		}
	}
	if got := strings.Join(stalled, ", "); got != stalledWork {
		f.t.Errorf("the gauge shows %q as stalled, want %q", got, stalledWork)
	}
}

func (f *fixture) log() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.logged.String()
}

// ready is how want writes a readiness check that passes.
const ready = "<nil>"

func TestWorkThatIsIdleOrSlowIsNotStalled(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.holdFor(time.Hour, 0, nil)
		for steps := range uint64(10) {
			f.holdFor(57*time.Second, steps, errBacklog)
		}

		f.want(ready, "")
		if f.log() != "" {
			t.Errorf("it logged:\n%s", f.log())
		}
	})
}

func TestAStallIsReportedEveryMinuteUntilItEnds(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.holdFor(63*time.Second, 0, errBacklog)
		f.want("ingest is stalled, with no progress for 1m0s: 3 messages wait", "ingest")
		f.holdFor(90*time.Second, 0, errBacklog)
		f.holdFor(3*time.Second, 1, errBacklog)
		f.want(ready, "")

		const want = `
{"level":"error","error":"3 messages wait","message":"ingest is stalled, with no progress for 1m0s"}
{"level":"error","error":"3 messages wait","message":"ingest is stalled, with no progress for 2m0s"}
{"level":"info","message":"ingest is no longer stalled"}
`
		if "\n"+f.log() != want {
			t.Errorf("it logged:\n%s", f.log())
		}
	})
}

func TestAStallCanLeaveTheServiceReady(t *testing.T) {
	withFixture(t, func(_ *testing.T, f *fixture) {
		f.holdFor(2*time.Minute, 0, monitor.StayReady(errBacklog))
		f.want(ready, "ingest")
	})
}

func TestWorkThatIsNoLongerWatchedIsNotStalled(t *testing.T) {
	withFixture(t, func(_ *testing.T, f *fixture) {
		stop := f.watchdog.Watch("store", func() (uint64, error) { return 0, errBacklog })
		f.holdFor(2*time.Minute, 0, nil)
		stop()
		f.want(ready, "")
	})
}

func TestFiveMinutesWithoutReadinessAreAStall(t *testing.T) {
	withFixture(t, func(_ *testing.T, f *fixture) {
		f.status.Waiting("waiting for NATS")
		f.holdFor(4*time.Minute, 0, nil)
		f.want("waiting for NATS", "")
		f.holdFor(2*time.Minute, 0, nil)
		f.want("waiting for NATS", "readiness")
	})
}

func TestManyLongStallsGiveAShortReport(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		long := errors.New(strings.Repeat("long\n", 1000))
		for i := range 100 {
			f.watchdog.Watch(fmt.Sprint("watch ", i), func() (uint64, error) { return 0, long })
		}
		f.holdFor(90*time.Second, 0, nil)

		for _, report := range []string{f.log(), f.watchdog.Ready().Error() + "\n"} {
			if lines := strings.Count(report, "\n"); lines != 10 || len(report) > 7000 {
				t.Errorf("the report has %d lines and %d bytes", lines, len(report))
			}
		}
	})
}
