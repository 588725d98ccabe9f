package web

import (
	"fmt"
	"testing"

	"github.com/taskwire/taskwire/internal/testenv"
)

func TestATaskWithFiftyInterruptionsStaysReadable(t *testing.T) {
	t.Parallel()
	server := testenv.NATS(t)
	gang := newGang(t, server.URL())
	for range 50 {
		gang.interrupt()
	}

	b, origin := startArchiverAndBrowser(t, server.URL())
	b.open(origin + "/tasks")
	b.waitForText("thead", "Interruptions")
	b.waitUntil("document.querySelector('tbody tr').innerText.match(/\\s8\\s+50\\s/) !== null")
	b.activate("tbody a", gangName)

	readTheSummaryAndTheTimeline(b)
	openAnEarlierInterruption(b, gang)
	followItsFirstPod(b)

	// A number that the task does not have opens nothing, and is no error.
	b.open(fmt.Sprintf("%s/tasks/%s?interruption=999&interruptionPage=999", origin, gangName))
	b.waitForText("[aria-label='Interruptions'] header", "#1 to #1 of 51")
	b.waitForCount(".pod", 0)

	followASuspectToItsTasks(b, origin, gang)
}

func readTheSummaryAndTheTimeline(b *browser) {
	b.waitForText(".verdict", "50 times")
	b.waitForText(".verdict", `checkpoint-every: "often" is ignored`)
	b.waitForText(".tally", "25 Node lost, down for 2 h 5 min")
	b.waitForCount("a.interruption", 10)

	// The 408 pods share a lane for each rank, and no old failure is flagged as the task's.
	b.waitForCount("a.lane", gangSize)
	b.waitForCount(".downtime", 50)
	b.waitForCount(".flag, .lane.first, [aria-label='Last lines']", 0)

	b.activate(".verdict a", "50 times")
	b.waitUntil("scrollY > 0")
}

func openAnEarlierInterruption(b *browser, gang *gang) {
	const ownLine = "the last line of run 31 " + hostileMessage
	b.activate("[aria-label='Interruptions'] a", "Earlier")
	b.activate("a.interruption", "#31")
	b.waitForText(".interruptions .pod", "llm-7, rank 7, on gpu-7")
	b.waitForText(".interruptions .log", ownLine)
	b.waitForCount("main :is(script, img)", 0)
	b.waitForCount(".downtime.chosen", 1)

	// A new interruption pushes the open one to the next page. It stays open, and keeps the focus.
	gang.interrupt()
	b.waitForText(".verdict", "51 times")
	b.waitForText(".interruptions .log", ownLine)
	b.waitUntil("document.activeElement.innerText.startsWith('#31')")
}

func followItsFirstPod(b *browser) {
	b.activate(".interruptions .pod a", "llm-7")
	b.waitForText(".timeline .pod .log", "the last line of run 31")
	b.activate(".timeline .pod a", "Later pod")
	b.waitForText(".timeline .pod", "Stopped")

	b.activate("a.interruption", "#31")
	b.waitForCount(".interruptions .pod", 0)
}
