package normalize

// These tests are about orphans: tasks whose owner had gone before it could be seen.
// See Core.UnseenOwners.

import (
	"fmt"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// terminating is a deletion that was asked for at second 0.
var terminating = deletionDue(30, 30)

func (c *fakeCluster) unseenOwners(before time.Time) []KnownObject {
	return c.live.UnseenOwners(before, anyObject)
}

// markOrphans does what the watcher does once the owners' watches have caught up to now.
func (c *fakeCluster) markOrphans() {
	c.t.Helper()
	c.markGone(c.unseenOwners(c.now)...)
}

func TestAnOrphanEndsAndIsDeletedThoughAPodRemains(t *testing.T) {
	const podsChangeAt = 10
	for _, test := range []struct {
		name            string
		podA, podB      []string
		want, wantVerbs string
	}{
		{
			name:      "both pods succeed",
			podA:      []string{succeededAt(9)},
			podB:      []string{succeededAt(9)},
			want:      "succeeded",
			wantVerbs: "created running succeeded deleted",
		},
		{
			name:      "one pod fails",
			podA:      []string{failedAt(9)},
			podB:      []string{succeededAt(9)},
			want:      "failed exit_code user",
			wantVerbs: "created running failed deleted",
		},
		{
			name:      "both pods are stopped",
			podA:      []string{terminating, failedAt(9)},
			podB:      []string{terminating, failedAt(9)},
			want:      "stopped",
			wantVerbs: "created running stopped deleted",
		},
		{
			name:      "one pod fails and the other never finishes terminating",
			podA:      []string{failedAt(9)},
			podB:      []string{terminating},
			want:      "failed exit_code user",
			wantVerbs: "created running failed deleted",
		},
		{
			name:      "one pod succeeds and the other never finishes terminating",
			podA:      []string{succeededAt(9)},
			podB:      []string{terminating},
			want:      "unknown",
			wantVerbs: "created running deleted",
		},
	} {
		// The watch can catch up while the pods run, in the quiet period, or after it.
		for _, caughtUpAt := range []int{5, 20, 100} {
			t.Run(fmt.Sprintf("%s, caught up at second %d", test.name, caughtUpAt), func(t *testing.T) {
				c := newFakeCluster(t)
				c.applyPodOf(job, "a", running)
				c.applyPodOf(job, "b", running)
				if caughtUpAt < podsChangeAt {
					c.advanceTo(caughtUpAt)
					c.markOrphans()
				}
				c.advanceTo(podsChangeAt)
				c.wantTask("j", "running")

				c.applyPod("a", test.podA...)
				c.applyPod("b", test.podB...)
				c.advanceTo(max(caughtUpAt, podsChangeAt))
				c.markOrphans()
				c.advanceTo(200)
				c.wantTask("j", test.want)
				c.wantVerbs(events.KindTask, "j", test.wantVerbs)
				equal(t, len(c.unseenOwners(c.now)), 0)

				// Neither the pods' deletion nor a pod that arrives late starts it again.
				c.deletePod("a")
				c.deletePod("b")
				c.applyPodOf(job, "late", succeededAt(9))
				c.deletePod("late")
				c.advanceTo(300)
				c.wantVerbs(events.KindTask, "j", test.wantVerbs)

				// Two hours on, the next step forgets the task.
				c.advanceTo(2 * 3600)
				c.applyPod("other")
				equal(t, c.live.tasks.has("j"), false)
			})
		}
	}
}

func TestAnOrphansPodThatStopsInTimeGivesTheOutcome(t *testing.T) {
	c := newFakeCluster(t)
	c.applyPodOf(job, "a", running)
	c.applyPod("a", terminating)
	c.advanceTo(10)
	c.markOrphans()

	c.advanceTo(30)
	c.deletePod("a")
	c.advanceTo(100)
	c.wantVerbs(events.KindTask, "j", "created running stopped deleted")
}

func TestOnlyAnOwnerNamedBeforeTheWatchsTimeAndNeverSeenIsGone(t *testing.T) {
	const (
		seenJob    = "batch/v1 Job seen"
		replicaSet = "apps/v1 ReplicaSet set"
		deployment = "apps/v1 Deployment d"
	)
	c := newFakeCluster(t)
	c.applyPod("bare", running)
	c.apply(seenJob)
	c.applyPodOf(seenJob, "a", running)

	// The Deployment is first named at second 10, and the Job j at second 20.
	c.advanceTo(10)
	c.apply(replicaSet, ownedBy(deployment))
	c.applyPodOf(replicaSet, "b", running)
	c.advanceTo(20)
	c.applyPodOf(job, "c", running)

	equal(t, len(c.unseenOwners(atSecond(10))), 0)
	unseen := c.unseenOwners(atSecond(15))
	if len(unseen) != 1 {
		t.Fatalf("got the unseen owners %+v, want one", unseen)
	}
	equal(t, unseen[0].UID, "d")
	equal(t, unseen[0].Kind, "Deployment.apps")
	equal(t, unseen[0].Namespace, "ml")

	// The Deployment arrives between the caller's question and its call to MarkGone.
	c.apply(deployment)
	if records := c.live.MarkGone(unseen[0], c.now); len(records) > 0 {
		t.Errorf("MarkGone wrote %+v, want nothing", records)
	}
}

func TestAnOrphansOwnerCanComeBackWithARestoredCluster(t *testing.T) {
	c := newFakeCluster(t)
	c.applyPodOf(job, "a", succeededAt(9))
	c.advanceTo(50)
	c.markOrphans()
	c.apply(job)
	c.wantVerbs(events.KindTask, "j", "created running succeeded deleted created")

	c.applyPodOf(job, "b", running)
	c.advanceTo(200)
	task := c.wantTask("j", "running").Task
	equal(t, task.Attempt, 2)
	equal(t, task.DeletedAt.IsZero(), true)
}

func TestEveryEventOfAnOrphanThatTheFirstListFoundIsMarkedInitial(t *testing.T) {
	c := newFakeCluster(t)
	c.origin = Origin{Initial: true}
	c.applyPod("a", ownedBy(job), failedAt(2))
	c.advanceTo(10)
	c.markOrphans()
	c.advanceTo(100)

	c.wantVerbs(events.KindTask, "j", "created running failed deleted")
	for _, event := range c.eventsAbout(events.KindTask, "j") {
		if !event.Data.Initial {
			t.Errorf("%s is not marked initial", event.Type)
		}
	}
}
