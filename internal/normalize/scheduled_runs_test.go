package normalize

import (
	"fmt"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestASecondRunForTheSameScheduledTimeIsADuplicate(t *testing.T) {
	const nextDay = 24 * 3600
	for _, test := range []struct{ parent, child, timeAnnotation string }{
		{
			parent:         "batch/v1 CronJob c",
			child:          job,
			timeAnnotation: "batch.kubernetes.io/cronjob-scheduled-timestamp",
		},
		{
			parent:         "apps.kruise.io/v1alpha1 AdvancedCronJob c",
			child:          broadcastJob,
			timeAnnotation: "apps.kruise.io/scheduled-at",
		},
	} {
		t.Run(test.parent, func(t *testing.T) {
			c := newFakeCluster(t)
			// run creates and deletes a child, and returns how often its scheduled time has run.
			run := func(uid string, scheduledAt int, ownerPatch string) int {
				t.Helper()
				metadata := fmt.Sprintf("metadata: {uid: %s, annotations: {%s: T+%d}}",
					uid, test.timeAnnotation, scheduledAt)
				c.apply(test.child, metadata, ownerPatch)
				c.delete(test.child)

				data := c.latest(events.KindTask, "j")
				equal(t, data.Task.ID, uid)
				isDuplicate := data.Task.Duplicate != nil
				if hasCause := data.Cause != nil; hasCause != isDuplicate {
					t.Errorf("%s has the cause %+v, but Duplicate is %+v", uid, data.Cause, data.Task.Duplicate)
				}
				if !isDuplicate {
					return 1
				}
				return data.Task.Duplicate.Runs
			}

			byParent := ownedBy(test.parent)
			equal(t, run("a", 0, byParent), 1)
			equal(t, run("b", 0, byParent), 2)
			equal(t, run("c1", 0, byParent), 3)

			cause := c.latest(events.KindTask, "j").Cause
			equal(t, cause.Code, events.CauseDuplicateRun)
			wantContains(t, cause.Summary, "3 times")
			wantContains(t, cause.Advice, "shorter than the job's TTL")

			// A run for another time is no duplicate, and neither is one with no parent.
			const noOwner = ""
			equal(t, run("next-day", nextDay, byParent), 1)
			equal(t, run("by-hand", 0, noOwner), 1)
			equal(t, run("again", 0, noOwner), 1)
		})
	}
}
