package alerting

import (
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

func (s *story) gap(cluster string, gap events.Gap) {
	s.event(events.WatcherGap, events.Data{Cluster: cluster, Watcher: &events.Watcher{Gap: &gap}})
}

func (s *story) heartbeat() {
	s.event(events.WatcherHeartbeat, events.Data{Watcher: &events.Watcher{}})
}

// markers lets time pass as it does while the stream moves.
func (s *story) markers(d time.Duration) {
	for range d / (2 * time.Second) {
		s.wait(2 * time.Second)
	}
}

func TestWhichGapsAlert(t *testing.T) {
	for gap, alerts := range map[events.Gap]bool{
		{Resource: "pods", Seconds: 59}:                 false,
		{Resource: "pods", Seconds: 60}:                 true,
		{Resource: "stream"}:                            true,
		{Resource: "database"}:                          true,
		{Resource: "pods", Reason: "etcd was Restored"}: true,
	} {
		s := newStory(t)
		s.gap(events.AllClusters, gap)
		s.want(choose(alerts, []string{"0s opened warning unknown 0", "1h0m0s resolved warning unknown 0 expired"}, nil)...)
	}
}

func TestGapsCloseTogetherAreOneAlert(t *testing.T) {
	s := newStory(t)
	for _, resource := range []string{"pods", "jobs", "nodes"} {
		s.gap("prod", events.Gap{Resource: resource, Seconds: 300})
		s.wait(time.Second)
	}
	s.want("0s opened warning unknown 0", "30s updated warning unknown 0", "1h0m2s resolved warning unknown 0 expired")
	if count := s.alerts[1].Data.Alert.Count; count != 3 {
		t.Errorf("count %d", count)
	}
}

func TestHeartbeatsThatStopAlertUntilTheyReturnOrTheClusterIsRetired(t *testing.T) {
	s := newStory(t)
	s.heartbeat()
	s.markers(2 * time.Minute)
	s.gap("default", events.Gap{Resource: "pods"}) // It is no heartbeat.
	s.markers(time.Minute)
	s.heartbeat()
	s.live.cfg.RemindEvery = 0
	s.markers(time.Minute)
	s.want("1m0s opened critical unknown 0", "3m0s resolved critical unknown 0 recovered",
		"4m0s opened critical unknown 0", "24h4m0s resolved critical unknown 0 expired")
}

func TestAStreamThatStoodStillIsNotASilentWatcher(t *testing.T) {
	s := newStory(t)
	s.heartbeat()
	for range 5 {
		s.markers(50 * time.Second)
		s.wait(time.Hour)
		s.markers(50 * time.Second)
		e := events.New("beat", events.WatcherHeartbeat, s.now, events.Data{Cluster: "default", Watcher: &events.Watcher{}})
		if records := s.live.Handle(&e, s.now); len(records) > 0 {
			t.Errorf("a heartbeat cost %d records", len(records))
		}
	}
	s.want()
}

func TestANewLeaderStillExpectsHeartbeats(t *testing.T) {
	s := newStory(t)
	s.heartbeat()
	s.live = s.restarted()
	s.markers(70 * time.Second)
	s.heartbeat()
	s.want("1m2s opened critical unknown 0", "1m10s resolved critical unknown 0 recovered")
}

func TestAfterMissedEventsOnlyConfirmedTroubleStaysOpen(t *testing.T) {
	s := newStory(t)
	for n := range 2 {
		s.about("ml", n)
		s.pod("a", events.StateStuck, s.cause(events.CauseVolume))
	}
	s.wait(time.Minute)
	s.take(s.live.ExpireAfterGap(s.now))
	s.pod("a", events.StateStuck, s.cause(events.CauseVolume))
	s.wait(2 * time.Hour)
	s.pod("a", events.StateRunning, nil)
	s.want("30s opened warning volume 1", "30s opened warning volume 1", "1h1m0s resolved warning volume 1 expired", "2h1m0s resolved warning volume 1 recovered")
}
