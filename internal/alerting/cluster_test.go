package alerting

import (
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

func (s *scenario) sendGap(cluster string, gap events.Gap) {
	s.send(events.WatcherGap, events.Data{Cluster: cluster, Watcher: &events.Watcher{Gap: &gap}})
}

func (s *scenario) sendHeartbeat() {
	s.send(events.WatcherHeartbeat, events.Data{Watcher: &events.Watcher{}})
}

// waitWithMarkers lets time pass as it does on a healthy stream, with a tick for each
// of the notifier's markers. A long plain wait looks like an outage.
func (s *scenario) waitWithMarkers(d time.Duration) {
	const markerInterval = 2 * time.Second
	for range d / markerInterval {
		s.wait(markerInterval)
	}
}

func TestWhichGapsAlert(t *testing.T) {
	tests := []struct {
		name      string
		gap       events.Gap
		wantAlert bool
	}{
		{name: "a short gap in a watch", gap: events.Gap{Resource: "pods", Seconds: 59}, wantAlert: false},
		{name: "a long gap in a watch", gap: events.Gap{Resource: "pods", Seconds: 60}, wantAlert: true},
		{name: "any gap in the stream", gap: events.Gap{Resource: "stream"}, wantAlert: true},
		{name: "any gap in the database", gap: events.Gap{Resource: "database"}, wantAlert: true},
		{name: "a restore", gap: events.Gap{Resource: "pods", Reason: "etcd was Restored"}, wantAlert: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := newScenario(t)
			s.sendGap(events.AllClusters, test.gap)

			if !test.wantAlert {
				s.wantNoAlerts()
				return
			}
			s.wantAlerts(
				"0s opened warning unknown 0",
				"1h0m0s resolved warning unknown 0 expired",
			)
		})
	}
}

func TestGapsCloseTogetherAreOneAlert(t *testing.T) {
	s := newScenario(t)

	for _, resource := range []string{"pods", "jobs", "nodes"} {
		s.sendGap("prod", events.Gap{Resource: resource, Seconds: 300})
		s.wait(time.Second)
	}

	s.wantAlerts(
		"0s opened warning unknown 0",
		"30s updated warning unknown 0",
		"1h0m2s resolved warning unknown 0 expired",
	)
	if count := s.alerts[1].Data.Alert.Count; count != 3 {
		t.Errorf("the update counts %d gaps, want 3", count)
	}
}

func TestMissingHeartbeatsAlertUntilTheyReturnOrADayHasPassed(t *testing.T) {
	s := newScenario(t)

	// Heartbeats stop for three minutes. A gap in between does not count as one.
	s.sendHeartbeat()
	s.waitWithMarkers(2 * time.Minute)
	s.sendGap(defaultCluster, events.Gap{Resource: "pods"})
	s.waitWithMarkers(time.Minute)
	s.sendHeartbeat()

	// Then they stop for good, as when the cluster is retired.
	s.core.cfg.RemindEvery = 0
	s.waitWithMarkers(time.Minute)

	s.wantAlerts(
		"1m0s opened critical unknown 0",
		"3m0s resolved critical unknown 0 recovered",
		"4m0s opened critical unknown 0",
		"24h4m0s resolved critical unknown 0 expired",
	)
}

func TestAnOutageOfTheStreamIsNotASilentWatcher(t *testing.T) {
	s := newScenario(t)
	s.sendHeartbeat()

	for range 5 {
		s.waitWithMarkers(50 * time.Second)
		s.wait(time.Hour) // The outage.
		s.waitWithMarkers(50 * time.Second)

		data := events.Data{Cluster: defaultCluster, Watcher: &events.Watcher{}}
		heartbeat := events.New("beat", events.WatcherHeartbeat, s.now, data)
		if records := s.core.Handle(&heartbeat, s.now); len(records) > 0 {
			t.Errorf("a heartbeat wrote %d records, want none", len(records))
		}
	}

	s.wantNoAlerts()
}

func TestANewLeaderStillExpectsHeartbeats(t *testing.T) {
	s := newScenario(t)

	s.sendHeartbeat()
	s.restart()
	s.waitWithMarkers(70 * time.Second)
	s.sendHeartbeat()

	s.wantAlerts(
		"1m2s opened critical unknown 0",
		"1m10s resolved critical unknown 0 recovered",
	)
}

func TestAfterMissedEventsOnlyConfirmedTroubleStaysOpen(t *testing.T) {
	s := newScenario(t)
	for number := range 2 {
		s.switchTask("ml", number)
		s.podBecomes("a", events.StateStuck, s.cause(events.CauseVolume))
	}
	s.wait(time.Minute)

	// After the gap, only the second task is heard of again.
	s.collect(s.core.ExpireAfterGap(s.now))
	s.podBecomes("a", events.StateStuck, s.cause(events.CauseVolume))
	s.wait(2 * time.Hour)
	s.podBecomes("a", events.StateRunning, nil)

	s.wantAlerts(
		"30s opened warning volume 1",
		"30s opened warning volume 1",
		"1h1m0s resolved warning volume 1 expired",
		"2h1m0s resolved warning volume 1 recovered",
	)
}
