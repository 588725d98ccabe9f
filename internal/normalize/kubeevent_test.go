package normalize

// These tests are about Kubernetes Events.

import (
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestAnEventsTimeAndCountComeFromWhicheverFieldsItHas(t *testing.T) {
	const observedAt = 30
	for _, test := range []struct {
		patch                 string
		wantSecond, wantCount int
	}{
		{patch: "count: 3, firstTimestamp: T+1, lastTimestamp: T+9", wantSecond: 9, wantCount: 3},
		{patch: "eventTime: T+4u, firstTimestamp: null, reportingComponent: scheduler", wantSecond: 4, wantCount: 1},
		{patch: "eventTime: T+4u, series: {count: 2, lastObservedTime: T+7u}", wantSecond: 7, wantCount: 2},
		{patch: "firstTimestamp: T+2", wantSecond: 2, wantCount: 1},
		{patch: "metadata: {creationTimestamp: T+1}", wantSecond: 1, wantCount: 1},
		{patch: "apiVersion: events.k8s.io/v1, deprecatedCount: 5, eventTime: T+6u", wantSecond: 6, wantCount: 5},
		{patch: "message: no time at all", wantSecond: observedAt, wantCount: 1},
	} {
		t.Run(test.patch, func(t *testing.T) {
			c := newFakeCluster(t)
			c.applyPod("p")
			c.advanceTo(observedAt)
			c.applyEvent("e", "p", test.patch)

			event := c.eventsAbout(events.KindEvent, "e")[0]
			equal(t, event.Time, atSecond(test.wantSecond))
			equal(t, event.Data.Event.Count, test.wantCount)
		})
	}
}

func TestOnlyAHigherCountIsANewOccurrence(t *testing.T) {
	c := newFakeCluster(t)
	c.applyPod("p")
	c.applyEvent("e", "p", "count: 1")
	c.applyEvent("e", "p", "count: 9")
	c.applyEvent("e", "p", "count: 9, message: relisted")
	c.applyEvent("e", "p", "count: 4")

	// The Event expires, which is not published, and its source creates it again.
	c.delete("v1 Event e")
	c.applyEvent("e", "p",
		"count: 10, metadata: {uid: made-again}, message: '(combined from similar events): the latest'")

	var counts []int
	for _, event := range c.eventsAbout(events.KindEvent, "e") {
		counts = append(counts, event.Data.Event.Count)
	}
	equal(t, counts, []int{1, 9, 10})

	latest := c.latest(events.KindEvent, "e").Event
	equal(t, latest.Combined, true)
	equal(t, latest.Message, "the latest")
}

func TestAnEventFindsItsTaskBeforeItsPodArrivesAndAfterItHasGone(t *testing.T) {
	c := newFakeCluster(t)
	c.applyEvent("early", "p", "reason: FailedCreatePodSandBox, message: no addresses")
	c.apply(job)
	c.applyPodOf(job, "p")
	c.advanceTo(5)
	c.wantPod("p", "stuck sandbox infrastructure")

	c.deletePod("p")
	c.advanceTo(300)
	c.applyEvent("late", "p", "reason: FailedKillPod")
	equal(t, c.latest(events.KindEvent, "early").Task.Name, "j")
	equal(t, c.latest(events.KindEvent, "late").Task.Name, "j")
}

func TestAnEventAboutANodeIsClusterWideAndFindsItByName(t *testing.T) {
	c := newFakeCluster(t)
	for _, uid := range []string{"n1", "null"} {
		name := "e" + uid
		c.applyEvent(name, "n1",
			"metadata: {namespace: default}, type: Normal, reason: NodeNotReady",
			"involvedObject: {kind: Node, namespace: null, uid: "+uid+"}")

		event := c.eventsAbout(events.KindEvent, name)[0]
		equal(t, event.NATSSubject(), "taskwire.test._.event.normal")
		equal(t, event.Data.Event.Node, "n1")
	}
}

func TestWarningsAndAFewNormalEventsArePublished(t *testing.T) {
	c := newFakeCluster(t)
	c.applyPod("p")
	c.apply(job)

	c.applyEvent("pulled", "p", "type: Normal, reason: Pulled")
	c.applyEvent("preempted", "p", "type: Normal, reason: Preempted")
	c.applyEvent("scale", "p", "type: Normal, reason: TriggeredScaleUp")
	c.applyEvent("backoff", "p", `
		reason: BackOff, message: Back-off restarting failed container,
		involvedObject: {fieldPath: 'spec.initContainers{init}'}`)
	c.applyEvent("quota", "j", `
		reason: FailedCreate, message: 'Error creating: pods "j-x" is forbidden: exceeded quota',
		involvedObject: {apiVersion: batch/v1, kind: Job}`)

	c.wantVerbs(events.KindEvent, "pulled", "")
	c.wantVerbs(events.KindEvent, "preempted", "normal")
	c.wantVerbs(events.KindEvent, "scale", "normal")
	equal(t, c.latest(events.KindEvent, "backoff").Event.Container, "init")
	c.wantTask("j", "pending create_failed user")
}

func TestEveryNormalEventIsPublishedOnRequest(t *testing.T) {
	c := newFakeClusterWith(t, Config{NormalEvents: true})
	c.applyPod("p")
	c.applyEvent("pulled", "p", "type: Normal, reason: Pulled")
	c.wantVerbs(events.KindEvent, "pulled", "normal")
}
