package normalize

// These tests are about pods that are taken away with no DisruptionTarget, or with one that says little.

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/taskwire/taskwire/pkg/events"
)

// normalEvent is a Normal Event that occurred at second 10.
func normalEvent(reporter, reason, message string) string {
	return fmt.Sprintf("type: Normal, source: {component: %s}, reason: %s, message: %q, lastTimestamp: T+10",
		reporter, reason, message)
}

func TestAnEventTellsARemovalFromAPlainDeletion(t *testing.T) {
	const (
		preempted = "failed preempted infrastructure"
		evicted   = "failed evicted infrastructure"
	)
	ofPodGroup := func(message string) string {
		return normalEvent("kai-scheduler", "Evict", message) +
			", involvedObject: {apiVersion: scheduling.run.ai/v2alpha2, kind: PodGroup, name: g, uid: g}"
	}

	for _, test := range []struct{ name, event, want string }{
		{"Volcano reclaims", normalEvent("volcano", "Evict", "Pod is evicted, because of reclaim"), preempted},
		{"Volcano shuffles", normalEvent("volcano", "Evict", "Pod is evicted, because of shuffle"), evicted},
		{"KAI", ofPodGroup("Pod ml/p was preempted by higher priority workload ml/urgent"), preempted},
		{"KAI, of another pod", ofPodGroup("Pod ml/p2 was preempted by workload ml/urgent."), "stopped"},
		{"YuniKorn", normalEvent("yunikorn", "Informational", "Preempted by a from application b in c"), preempted},
		{"an older scheduler", normalEvent("default-scheduler", "Preempted", "by ml/urgent on node n1"), preempted},
		{"the autoscaler", normalEvent("cluster-autoscaler", "ScaleDown", "deleting pod for node scale down"), evicted},
		{"a refused eviction", normalEvent("descheduler", "EvictionFailed", "the budget allows none"), "stopped"},
		{"the kubelet", normalEvent("kubelet", "Killing", "Stopping container main"), "stopped"},
	} {
		for _, eventComesFirst := range []bool{false, true} {
			t.Run(fmt.Sprint(test.name, ", before the pod: ", eventComesFirst), func(t *testing.T) {
				c := newFakeCluster(t)
				if eventComesFirst {
					c.applyEvent("e", "p", test.event)
				}
				c.applyPod("p", running)
				c.applyPod("p", deleting)
				c.applyEvent("e", "p", test.event)
				c.applyPod("p", sigtermAt(12))
				c.wantPod("p", test.want)
			})
		}
	}
}

func TestAnOldEvictionEventDoesNotExplainADeletion(t *testing.T) {
	c := newFakeCluster(t)
	c.applyPod("p", running)
	c.applyEvent("e", "p", normalEvent("volcano", "Evict", "Pod is evicted, because of preempt"))
	c.advanceTo(600)
	c.wantPod("p", "running")

	c.applyPod("p", deletionDue(630, 30))
	c.applyPod("p", sigtermAt(602))
	c.wantPod("p", "stopped")
}

func TestVolcanosConditionIsEnoughThoughTheKubeletOverwritesIt(t *testing.T) {
	c := newFakeCluster(t)
	c.apply(volcanoJob, "status: {state: {phase: Running}}")
	c.applyPodOf(volcanoJob, "p", running)
	c.applyPod("p", conditions("Ready=False:Evict:Pod is evicted, because of preempt"))
	c.applyPod("p", deletionDue(50, 30), conditions("Ready"))
	c.applyPod("p", succeededAt(22), conditions("Ready=False:PodCompleted"))

	equal(t, c.wantPod("p", "failed preempted infrastructure").Cause.Retrying, true)
}

func TestALateEventSaysWhoAskedForAnEviction(t *testing.T) {
	c := newFakeCluster(t)
	c.applyPod("p", running)
	c.applyPod("p", deleting, conditions("DisruptionTarget:EvictionByEvictionAPI"))
	c.applyPod("p", sigtermAt(22))
	c.applyEvent("e", "p", normalEvent("karpenter", "Evicted", "Evicted pod: Drifted"))

	cause := c.wantTask("p", "failed evicted infrastructure").Cause
	equal(t, cause.Summary, "The pod was evicted from n1 by karpenter: Drifted.")
	equal(t, cause.Reason, "EvictionByEvictionAPI")
}

func TestAPodThatLeavesTheSelectorAndReturnsRepeatsNoID(t *testing.T) {
	for name, secondsAway := range map[string]int{"while it is remembered": 5, "after it is forgotten": 7200} {
		t.Run(name, func(t *testing.T) {
			c := newFakeClusterWith(t, Config{Selector: labels.SelectorFromSet(labels.Set{"team": "a"})})
			c.apply(job)
			c.applyPod("p", ownedBy(job))
			c.deletePod("p")
			c.advanceTo(secondsAway)
			c.applyPod("p", ownedBy(job))
			c.applyPod("p", deleting)
			c.deletePod("p")

			ids := map[events.Type]map[string]bool{events.PodScheduled: {}, events.PodDeleted: {}}
			for _, event := range c.eventsAbout(events.KindPod, "p") {
				if ofType := ids[event.Type]; ofType != nil {
					ofType[event.ID] = true
				}
			}
			equal(t, len(ids[events.PodDeleted]), 2)
			if atSecond(secondsAway).Sub(t0) < podTombstoneLife {
				equal(t, len(ids[events.PodScheduled]), 2)
			}
		})
	}
}
