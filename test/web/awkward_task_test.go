package web

import (
	"fmt"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// detailsAreOnScreen is true if the open pod's details start within the window.
const detailsAreOnScreen = `((box) => box.top >= 0 && box.top < innerHeight - 40)(
	document.querySelector('.timeline .pod').getBoundingClientRect())`

// Of 2,100 ranks, 100 succeed. The others fail a second apart, from the highest rank down.
func (v *visit) readAHugeGang() {
	const ranks, succeeding = 2100, 100
	failedAt := time.Now().Add(-2 * time.Hour)
	v.startJob("huge", failedAt.Add(-time.Hour))
	for rank := range ranks {
		pod := v.runningPod(rank)
		pod.State = events.StateFailed
		pod.FinishedAt = failedAt.Add(time.Duration(ranks-1-rank) * time.Second)
		cause := outOfMemory(pod.FinishedAt)
		if rank < succeeding {
			pod.State, cause = events.StateSucceeded, nil
		}
		eventType := events.TypeOf(events.KindPod, string(pod.State))
		v.gang.publish(eventType, pod.FinishedAt, events.Data{Pod: pod, Cause: cause})
	}
	first := v.runningPod(ranks - 1)
	v.gang.task.FirstFailure = &events.Failure{UID: first.UID, Pod: first.Name, Rank: first.Rank, At: failedAt}
	v.failJob(failedAt.Add(time.Hour))

	v.goTo("/tasks/huge")
	v.waitForText(".crowd", "All 2,100 pods")
	v.waitForTexts(".crowd .note > span", "2,000 Out of memory|100 Succeeded")
	v.waitForText(".verdict", "1999 other pods ran out of memory")
	v.waitForText(".verdict", "100 other pods succeeded")
	v.waitForTexts("a.lane:nth-of-type(-n+3) .who", "rank 2099|rank 2098|rank 2097")
}

func (v *visit) followLinksToPods() {
	// This pod is on a later page of the lanes. Closing its details stays on that page.
	v.goTo("/tasks/huge?pod=uid-huge-1000")
	v.waitForText(".timeline .pod", "huge-1000")
	v.waitUntil(detailsAreOnScreen)
	v.activate("a.lane", "rank 1000")
	v.waitForCount(".timeline .pod", 0)
	v.waitForText("a.lane", "rank 1000")

	// This one is not even drawn.
	v.goTo("/tasks/huge?pod=uid-huge-5")
	v.waitForText(".timeline .pod", "Succeeded")
	v.waitUntil(detailsAreOnScreen)

	v.goTo("/tasks/huge?pod=huge-1001")
	v.waitForText(".timeline .pod", "rank 1001")
	v.goTo("/tasks/huge?pod=absent")
	v.waitForText(".timeline .pod", "no such pod")

	// On a phone, the link in the cause is screens away from its pod, which a search has hidden.
	v.onAPhone(func() {
		v.goTo("/tasks/huge?find=rank+300")
		v.activate(".verdict a", "huge-2099")
		v.waitForText(".timeline .pod", "huge-2099")
		v.waitUntil(detailsAreOnScreen)
	})
}

// The pod ran well for a day, with one crash, and has crashed every five minutes for the day since.
func (v *visit) readACrashLoop() {
	const crashes = 288
	lastCrash := time.Now().Add(-time.Minute)
	v.startJob("looping", lastCrash.Add(-48*time.Hour))
	v.gang.publish(events.PodRunning, lastCrash, events.Data{Pod: v.runningPod(1)})

	pod := v.runningPod(0)
	crash := func(at time.Time) {
		pod.Restarts++
		pod.CrashLoop = pod.Restarts > 2
		log := &events.Log{Name: pod.Name, PodUID: pod.UID, Lines: []string{fmt.Sprint("crash ", pod.Restarts)}}
		v.gang.publish(events.LogCaptured, at, events.Data{Log: log})
		v.gang.publish(events.PodRestarted, at, events.Data{Pod: pod, Cause: outOfMemory(at)})
	}
	crash(lastCrash.Add(-40 * time.Hour))
	for earlier := crashes - 1; earlier >= 0; earlier-- {
		crash(lastCrash.Add(-time.Duration(earlier) * 5 * time.Minute))
	}

	v.goTo("/tasks/looping")
	v.waitForText("a.lane", "289 restarts")
	v.waitForTexts("a.lane .alarm", "Crash loop")
	v.waitUntil(`/running 24 h[^,]*, in trouble 23 h/.test(document.querySelector('a.lane').title)`)
	v.activate("a.lane", "rank 0")
	v.waitForText(".pod .log", "crash 289")
}

// Five of the six nodes have trouble, each of them twice.
func (v *visit) readRanksBesideLongNodeNames() {
	createdAt := time.Now().Add(-3 * time.Hour)
	v.startJob("cloud", createdAt)
	for i := range 6 {
		pod := v.runningPod(1000 + i)
		pod.Role = "worker"
		pod.Node = fmt.Sprintf("gke-research-a3-highgpu-8g-pool-3f9c2d1e-x7k%d.us-central1-a.c.acme.internal", i)
		v.gang.publish(events.PodRunning, pod.StartedAt, events.Data{Pod: pod})
		if i == 0 {
			continue
		}
		for _, after := range []time.Duration{time.Hour, 2 * time.Hour} {
			node := &events.Node{UID: pod.Node, Name: pod.Node, Ready: true}
			cause := &events.Cause{Code: events.CauseNodePressure, Summary: "Its disk is full.", Node: pod.Node}
			v.gang.publishWithoutTask(events.NodeUpdated, createdAt.Add(after), events.Data{Node: node, Cause: cause})
		}
	}

	const ranksAreWhole = `[...document.querySelectorAll('a.lane .who')].every((e) => e.scrollWidth <= e.clientWidth)`
	v.goTo("/tasks/cloud")
	v.waitForText(".lane.node", "2 other nodes")
	v.waitForText("a.lane .label", "3f9c2d1e-x7k5")
	v.waitUntil(ranksAreWhole)
	v.onAPhone(func() { v.waitUntil(ranksAreWhole) })
}

func (v *visit) readATaskWhosePodIsGone() {
	v.startJob("pruned", time.Now().Add(-time.Hour))
	v.gang.publish(events.PodRunning, time.Now(), events.Data{Pod: v.runningPod(0)})
	v.goTo("/tasks/pruned")
	v.waitForCount("a.lane", 1)

	v.execSQL(`DELETE FROM taskwire.pod_records WHERE task_id = 'pruned'`)
	v.goTo("/tasks/pruned")
	v.waitForText(".empty", "Its 1 pod has passed its retention.")
}

func (v *visit) noticeASilentWatcher() {
	v.goTo("/tasks/" + gangName)
	v.waitForTexts("#live", "Live")

	v.execSQL(`UPDATE taskwire.feeds SET heard_at = now() - interval '1 hour'`)
	v.waitForTexts("#live", "Not live")
	v.waitForText("[role=alert]", "Nothing has been heard from cluster default")

	// A task that has ended cannot be out of date, but a list with running ones can.
	v.goTo("/tasks/long")
	v.waitForText("h1", "long")
	v.waitForTexts("#live", "Live")
	v.goTo("/tasks?state=running")
	v.waitForText("[role=alert]", "This may be out of date")
}
