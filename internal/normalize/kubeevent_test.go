package normalize

import (
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestAnEventsTimeAndCount(t *testing.T) {
	for patch, want := range map[string]string{
		"count: 3, firstTimestamp: T+1, lastTimestamp: T+9":                    "[9s 3]",
		"eventTime: T+4u, firstTimestamp: null, reportingComponent: scheduler": "[4s 1]",
		"eventTime: T+4u, series: {count: 2, lastObservedTime: T+7u}":          "[7s 2]",
		"firstTimestamp: T+2":                                                      "[2s 1]",
		"metadata: {creationTimestamp: T+1}":                                       "[1s 1]",
		"apiVersion: events.k8s.io/v1, deprecatedCount: 5, eventTime: T+6u":        "[6s 5]",
		"message: there is no time at all, so it is when the watcher learnt of it": "[30s 1]",
	} {
		s := newScene(t).pod("p", "").at(30).event("e", "p", patch)
		e := s.about(events.KindEvent, "e")[0]
		equal(t, []any{e.Time.Sub(t0), e.Data.Event.Count}, want)
	}
}

func TestOnlyAHigherCountIsANewOccurrence(t *testing.T) {
	s := newScene(t).pod("p", "").event("e", "p", "count: 1").event("e", "p", "count: 9").event("e", "p", "count: 9, message: relisted").event("e", "p", "count: 4")
	s.delete("v1 Event e") // Its expiry means nothing.
	s.event("e", "p", "count: 10, metadata: {uid: made-again}, message: '(combined from similar events): the latest'")
	var counts []int
	for _, e := range s.about(events.KindEvent, "e") {
		counts = append(counts, e.Data.Event.Count)
	}
	last := s.last(events.KindEvent, "e").Event
	equal(t, []any{counts, last.Combined, last.Message}, "[[1 9 10] true the latest]")
}

func TestAnEventIsTiedToItsPodBeforeItComesAndAfterItGoes(t *testing.T) {
	s := newScene(t).event("early", "p", "reason: FailedCreatePodSandBox, message: no addresses").apply(job, "").podOf(job, "p", "").at(5)
	s.want(thePod, "p", "stuck sandbox infrastructure")
	s.delete("v1 Pod p").at(300).event("late", "p", "reason: FailedKillPod")
	equal(t, []string{s.last(events.KindEvent, "early").Task.Name, s.last(events.KindEvent, "late").Task.Name}, "[j j]")
}

func TestAnEventAboutANodeIsClusterWideAndJoinsByName(t *testing.T) {
	s := newScene(t)
	for _, uid := range []string{"n1", "null"} {
		s.event("e"+uid, "n1", "metadata: {namespace: default}, type: Normal, reason: NodeNotReady, involvedObject: {kind: Node, namespace: null, uid: "+uid+"}")
		e := s.about(events.KindEvent, "e"+uid)[0]
		equal(t, []string{e.NATSSubject(), e.Data.Event.Node}, "[taskwire.test._.event.normal n1]")
	}
}

func TestWhichEventsArePublished(t *testing.T) {
	s := newScene(t).pod("p", "").apply(job, "")
	s.event("pulled", "p", "type: Normal, reason: Pulled").event("preempted", "p", "type: Normal, reason: Preempted").event("scale", "p", "type: Normal, reason: TriggeredScaleUp")
	s.event("backoff", "p", "reason: BackOff, message: Back-off restarting failed container, involvedObject: {fieldPath: 'spec.initContainers{init}'}")
	s.event("quota", "j", `reason: FailedCreate, message: 'Error creating: pods "j-x" is forbidden: exceeded quota', involvedObject: {apiVersion: batch/v1, kind: Job}`)
	s.wantVerbs(events.KindEvent, "pulled", "")
	s.wantVerbs(events.KindEvent, "preempted", "normal")
	s.wantVerbs(events.KindEvent, "scale", "normal")
	equal(t, s.last(events.KindEvent, "backoff").Event.Container, "init")
	s.want(theTask, "j", "pending create_failed user")

	asked := newScene(t, func(c *Config) { c.NormalEvents = true }).pod("p", "").event("pulled", "p", "type: Normal, reason: Pulled")
	asked.wantVerbs(events.KindEvent, "pulled", "normal")
}
