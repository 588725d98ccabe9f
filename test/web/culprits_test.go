package web

import (
	"slices"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestThePageBlamesTheCulpritAndNoVictim(t *testing.T) {
	t.Parallel()
	server := testenv.NATS(t)
	gang := newGang(t, server.URL())
	b, origin := startArchiverAndBrowser(t, server.URL())

	// At first only victims are known.
	const culpritRank = 5
	failedAt := gang.task.CreatedAt.Add(runInterval)
	gang.failAsVictimsOf(culpritRank, failedAt)
	gang.failBy(gang.pods[0], events.Cause{Summary: "Only victims have ended.", Victim: true, At: failedAt})

	b.open(origin + "/tasks/" + gangName)
	b.waitForText(".verdict", "A victim")
	b.waitForText("a.lane", "Victim")
	b.waitForCount(".lane.first", 0)
	b.waitUntil("!/rank \\d|gpu-\\d|First to fail/.test(document.querySelector('.verdict').innerText)")
	b.waitUntil("!/rank|llm/.test(document.querySelector('.flag').innerText)")

	// Then the log of the rank that still runs gives it away, far from its end.
	culprit := gang.pods[culpritRank]
	const errorLine = "KeyError: 'label'"
	steps := slices.Repeat([]string{"training"}, 20)
	aftermath := slices.Repeat([]string{"uploading"}, 30)
	gang.publish(events.LogCaptured, failedAt.Add(time.Second), events.Data{Log: &events.Log{
		Name:      culprit.Name,
		PodUID:    culprit.UID,
		Container: "main",
		Run:       1,
		Lines:     slices.Concat(steps, []string{errorLine, "[… 300 lines left out …]"}, aftermath),
		Signature: &events.Signature{Line: errorLine},
	}})
	cause := events.Cause{Summary: "Python raised it.", Node: culprit.Node, Rank: culprit.Rank, At: failedAt}
	gang.failBy(culprit, cause)

	b.waitForText(".verdict", "Culprit")
	b.waitForText(".verdict", "llm-5, rank 5, on gpu-5")
	b.waitForText(".verdict", "7 other pods failed as victims")
	b.waitForText(".lane.first", "rank 5")
	b.waitForText(".lane.first", "culprit")

	const markIsWithinItsBox = `((mark) => {
		const [line, box] = [mark, mark.closest('pre')].map((element) => element.getBoundingClientRect());
		return line.top >= box.top && line.bottom <= box.bottom;
	})(document.querySelector('.log mark'))`
	b.waitUntil(markIsWithinItsBox)
}

// failAsVictimsOf has all the ranks but one fail.
func (g *gang) failAsVictimsOf(culpritRank int, at time.Time) {
	for rank, pod := range g.pods {
		if rank == culpritRank {
			continue
		}
		pod.State = events.StateFailed
		pod.FinishedAt = at
		cause := &events.Cause{Code: events.CauseExitCode, Fault: events.FaultUnknown, Victim: true, At: at}
		g.publish(events.PodFailed, at, events.Data{Pod: &pod, Cause: cause})
	}
}

// failBy gives the failed task a cause that comes from a pod's log.
func (g *gang) failBy(pod events.Pod, cause events.Cause) {
	cause.Code = events.CauseExitCode
	cause.Signature = "python_exception"
	cause.Pod = pod.Name
	cause.Container = "main"

	g.task.State = events.StateFailed
	g.task.FinishedAt = cause.At.Add(time.Minute)
	g.task.FirstFailure = &events.Failure{UID: pod.UID, Pod: pod.Name, Node: cause.Node, Rank: cause.Rank, At: cause.At}
	g.publish(events.TaskUpdated, cause.At, events.Data{Cause: &cause})
}
