package normalize

import (
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

const terminating = "metadata: {deletionTimestamp: T+30, deletionGracePeriodSeconds: 30}"

func (s *scene) neverSeen(before time.Time) []KnownObject {
	return s.live.UnseenOwners(before, func(KnownObject) bool { return true })
}

// passBy says that the owners' watches are complete up to now.
func (s *scene) passBy() *scene {
	s.t.Helper()
	for _, k := range s.neverSeen(s.now) {
		s.take(s.live.MarkGone(k, s.now))
	}
	return s
}

func TestAnOrphanEndsAndIsDeletedThoughAPodRemains(t *testing.T) {
	for _, tc := range []struct{ name, a, b, want, verbs string }{
		{"succeeded", succeededAt(9), succeededAt(9), "succeeded", "created running succeeded deleted"},
		{"failed", failedAt(9), succeededAt(9), "failed exit_code user", "created running failed deleted"},
		{"stopped", terminating + ", " + failedAt(9), terminating + ", " + failedAt(9), "stopped", "created running stopped deleted"},
		{"failed beside one that terminates for good", failedAt(9), terminating, "failed exit_code user", "created running failed deleted"},
		{"terminating for good", succeededAt(9), terminating, "unknown", "created running deleted"},
	} {
		// The watch can pass by while the pods run, in the quiet period, or after it.
		for _, second := range []int{5, 20, 100} {
			t.Run(tc.name, func(t *testing.T) {
				s := newScene(t).podOf(job, "a", running).podOf(job, "b", running)
				if second < 10 {
					s.at(second).passBy()
				}
				s.at(10).want(theTask, "j", "running")
				s.pod("a", tc.a).pod("b", tc.b).at(max(second, 10)).passBy().at(200)
				s.want(theTask, "j", tc.want)
				s.wantVerbs(theTask, "j", tc.verbs)
				equal(t, len(s.neverSeen(s.now)), 0)

				s.delete("v1 Pod a").delete("v1 Pod b").podOf(job, "late", succeededAt(9)).delete("v1 Pod late").at(300)
				s.wantVerbs(theTask, "j", tc.verbs)
				s.at(2*3600).pod("other", "")
				equal(t, s.live.tasks.get("j") == nil, true)
			})
		}
	}
}

func TestAnOrphansPodThatStopsInTimeGivesTheOutcome(t *testing.T) {
	s := newScene(t).podOf(job, "a", running).pod("a", terminating).at(10).passBy().at(30).delete("v1 Pod a").at(100)
	s.wantVerbs(theTask, "j", "created running stopped deleted")
}

func TestOnlyAnOwnerNamedBeforeTheWatchsTimeAndNeverSeenIsGone(t *testing.T) {
	const set, deployment = "apps/v1 ReplicaSet set", "apps/v1 Deployment d"
	s := newScene(t).pod("bare", running).apply("batch/v1 Job seen", "").podOf("batch/v1 Job seen", "a", running)
	s.at(10).apply(set, "metadata: {"+ownedBy(deployment)+"}").podOf(set, "b", running).at(20).podOf(job, "c", running)
	equal(t, len(s.neverSeen(t0.Add(10*time.Second))), 0)
	found := s.neverSeen(t0.Add(15 * time.Second))
	if len(found) != 1 || found[0].UID != "d" || found[0].Kind.String() != "Deployment.apps" || found[0].Namespace != "ml" {
		t.Fatalf("%+v", found)
	}

	s.apply(deployment, "") // It has come after all.
	if records := s.live.MarkGone(found[0], s.now); len(records) > 0 {
		t.Errorf("%+v", records)
	}
}

func TestAnOrphansOwnerCanComeBackWithARestoredCluster(t *testing.T) {
	s := newScene(t).podOf(job, "a", succeededAt(9)).at(50).passBy().apply(job, "")
	s.wantVerbs(theTask, "j", "created running succeeded deleted created")
	s.podOf(job, "b", running).at(200)
	d := s.want(theTask, "j", "running")
	equal(t, []any{d.Task.Attempt, d.Task.DeletedAt.IsZero()}, "[2 true]")
}

func TestAnOrphanThatAFirstStartFindsIsOldNews(t *testing.T) {
	s := newScene(t)
	s.origin = Origin{Initial: true}
	s.pod("a", "metadata: {"+ownedBy(job)+"}, "+failedAt(2)).at(10).passBy().at(100)
	s.wantVerbs(theTask, "j", "created running failed deleted")
	for _, e := range s.about(events.KindTask, "j") {
		equal(t, []any{e.Type, e.Data.Initial}, []any{e.Type, true})
	}
}
