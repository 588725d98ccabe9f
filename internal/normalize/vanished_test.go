package normalize

// These tests are about Jobs whose end fell into a gap, and whose pods the next list still finds.

import (
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

const createdAfterTheFailure = `metadata: {creationTimestamp: T+9}`

// newVanishedJob has seen a Job with retries to spare, and then a list without it.
func newVanishedJob(t *testing.T) *fakeCluster {
	c := newFakeCluster(t)
	c.apply(job, "spec: {backoffLimit: 5}")
	c.applyPodOf(job, "a", running)
	c.advanceTo(20)
	c.origin = Origin{Reconstructed: true}
	c.markGone(c.live.FindAmong(groupKind("batch/v1", "Job"), nil, anyObject)...)
	return c
}

func TestAVanishedTaskGetsTheCauseOfAFailureThatNothingFollowed(t *testing.T) {
	c := newVanishedJob(t)
	c.applyPod("a", failedAt(9))
	c.advanceTo(45)
	c.wantTask("j", "unknown")

	c.advanceTo(55)
	equal(t, c.wantTask("j", "unknown exit_code user").Cause.Retrying, false)
	c.wantVerbs(events.KindTask, "j", "created running deleted")
}

func TestAVanishedTaskGetsNoCauseIfItsFailedPodWasReplaced(t *testing.T) {
	c := newVanishedJob(t)
	c.applyPod("a", failedAt(9))
	c.applyPod("b", ownedBy(job), createdAfterTheFailure, running)
	c.advanceTo(200)
	c.wantTask("j", "unknown")
}

func TestAVanishedTaskGetsNoCauseIfAReplacementMayHaveVanishedToo(t *testing.T) {
	c := newFakeCluster(t)
	c.apply(job, "spec: {backoffLimit: 5}")
	c.advanceTo(10)
	c.applyPodOf(job, "a", failedAt(9))
	c.advanceTo(20)

	c.markGone(c.live.FindAmong(groupKind("batch/v1", "Job"), nil, anyObject)...)
	c.markGone(c.live.FindAmong(podKind, nil, anyObject)...)
	c.advanceTo(200)
	c.wantTask("j", "unknown")
}

func TestAJobThatCameAndWentHasFailedOnlyIfItsFailedPodWasNotReplaced(t *testing.T) {
	for want, replacement := range map[string][]string{
		"failed exit_code user": nil,
		"stopped":               {createdAfterTheFailure, terminating, failedAt(15)},
		"succeeded":             {createdAfterTheFailure, succeededAt(15)},
		"unknown":               {createdAfterTheFailure, running, terminating},
	} {
		t.Run(want, func(t *testing.T) {
			c := newFakeCluster(t)
			c.advanceTo(20)
			c.origin = Origin{Reconstructed: true}
			c.applyPod("a", ownedBy(job), "metadata: {creationTimestamp: T+0}", failedAt(9))
			equal(t, c.latest(events.KindPod, "a").Cause.Retrying, true)
			if replacement != nil {
				c.applyPod("b", append(replacement, ownedBy(job))...)
			}

			c.advanceTo(30)
			c.markOrphans()
			c.advanceTo(100)
			c.wantTask("j", want)
		})
	}
}

// failureEvent returns a patch that gives an Event a reason, and makes it about the Job with this UID.
func failureEvent(uid, reason string) string {
	return `reason: ` + reason + `, involvedObject: {apiVersion: batch/v1, kind: Job, name: j, uid: ` + uid + `}`
}

func TestAVanishedJobHasFailedIfAnEventSaysSo(t *testing.T) {
	tests := []struct{ name, event, want string }{
		{"out of retries", failureEvent("j", "BackoffLimitExceeded"), "failed backoff_limit unknown"},
		{"by its policy", failureEvent("j", "PodFailurePolicy"), "failed backoff_limit unknown"},
		{"too many indexes", failureEvent("j", "MaxFailedIndexesExceeded"), "failed backoff_limit unknown"},
		{"out of time", failureEvent("j", "DeadlineExceeded"), "failed deadline_exceeded user"},
		{"a warning that ends no Job", failureEvent("j", "FailedCreate"), "unknown"},
		{"an earlier Job of the same name", failureEvent("earlier", "BackoffLimitExceeded"), "unknown"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			// The Job survives pod a's failure, and a gap hides pod b's. Pod a must not be named as the cause.
			c := newFakeCluster(t)
			c.apply(job, "spec: {backoffLimit: 1}")
			c.applyPodOf(job, "a", running)
			c.advanceTo(10)
			c.applyPod("a", failedAt(9))
			c.applyPodOf(job, "b", createdAfterTheFailure, running)

			c.advanceTo(200)
			c.origin = Origin{Reconstructed: true}
			c.applyEvent("e", "j", test.event, "lastTimestamp: T+150")
			c.markGone(c.live.FindAmong(groupKind("batch/v1", "Job"), nil, anyObject)...)
			c.markGone(c.live.FindAmong(podKind, nil, anyObject)...)
			c.advanceTo(300)
			c.wantTask("j", test.want)
		})
	}
}
