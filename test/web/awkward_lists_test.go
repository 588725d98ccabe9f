package web

import (
	"fmt"
	"strings"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// A job that ran for days fails last, after more newer jobs than one page holds.
func (v *visit) findTheLatestFailure() {
	for i := range 120 {
		v.startJob(fmt.Sprint("short-", i), time.Now().Add(-time.Hour))
		v.failJob(time.Now().Add(-30 * time.Minute))
	}
	v.startJob("long", time.Now().Add(-5*24*time.Hour))
	v.failJob(time.Now())

	v.goTo("/")
	v.waitForTexts("[aria-label='Failed tasks'] li:first-child a", "long")
	v.activate("[aria-label='Failed tasks'] a", "See all")
	v.waitForText("thead", "Ended")
	v.waitForTexts("tbody tr:first-child a", "long")
}

func (v *visit) typeARangeOfDates() {
	for _, day := range []int{5, 15, 25} {
		createdAt := time.Date(2020, time.March, day, 12, 0, 0, 0, time.UTC)
		v.startJob(fmt.Sprint("march-", day), createdAt)
		v.failJob(createdAt.Add(time.Hour))
	}
	const from, until = "input[name=since]", "input[name=until]"

	v.goTo("/tasks?q=march&since=2020-03-01T00:00:00Z&until=2020-03-31T00:00:00Z")
	v.waitForTexts("tbody a", "march-25|march-15|march-5")
	firstRequest := len(v.requestedURLs)

	// The fields are month, day and year. On the way, the end is in the year 2, and on a day before the start.
	v.focus(from, "")
	v.pressKeys("03102020")
	v.waitForTexts("tbody a", "march-25|march-15")
	v.focus(until, "")
	v.pressKeys("03202020")
	v.waitForTexts("tbody a", "march-15")

	// A start that is past the end waits for the end to follow.
	v.focus(from, "")
	v.pressKeys("0322")
	v.waitForCount(from+":invalid", 1)
	v.focus(until, "")
	v.pressKeys("0328")
	v.waitForTexts("tbody a", "march-25")
	v.waitForCount("input:invalid", 0)

	for _, url := range v.requestedURLs[firstRequest:] {
		if strings.Contains(url, "since=0") || strings.Contains(url, "until=0") {
			v.t.Errorf("a year that was half typed was sent: %s", url)
		}
	}
	v.waitUntil("performance.getEntriesByType('resource').every((request) => request.responseStatus < 400)")

	// A period takes the place of the start.
	v.focus("select[name=since]", "")
	v.pressKeys("A")
	v.waitForTexts("tbody a", "march-25|march-15|march-5")
	v.waitUntil(fmt.Sprintf("document.querySelector(%q).value === ''", from))
}

func (v *visit) filterAndSearchOnAPhone() {
	v.onAPhone(func() {
		// The filter is not confirmed with Enter: the user just moves on to the search.
		v.goTo("/tasks")
		v.focus("input[name=node]", "")
		v.pressKeys("gpu-1")
		v.focus("input[name=q]", "")
		v.pressKeys("OOMKilled")
		v.waitUntil("location.search === '?node=gpu-1&q=OOMKilled'")
		v.waitForTexts("tbody a", "huge")
	})

	v.goTo("/tasks?q=looping-1")
	v.waitForTexts("tbody a", "looping")
	v.goTo("/tasks?cause=oom")
	v.waitForText(".empty", "Did you mean oom_killed?")
}

func (v *visit) tellResolvedAlertsFromOpenOnes() {
	openedAt := time.Now().Add(-time.Hour)
	alert := events.Alert{ID: "open", Name: "a", Rule: "failed", Severity: "critical", Title: "A.", OpenedAt: openedAt}
	v.gang.publish(events.AlertOpened, openedAt, events.Data{Alert: &alert})
	alert.ID = "over"
	alert.ResolvedAt = openedAt.Add(12 * time.Minute)
	alert.Resolution = "recovered"
	v.gang.publish(events.AlertResolved, alert.ResolvedAt, events.Data{Alert: &alert})

	v.goTo("/alerts?state=all")
	v.waitForTexts(".rows .badge", "Resolved|Critical")
	v.waitForText("li.muted", "was critical for 12 min, then recovered")
	v.waitForText("li.muted", "ended 48 min ago")
	v.onAPhone(func() { v.waitForText("li.muted", "Resolved") })
}

func (v *visit) followAnEarlyEvent() {
	warning := &events.KubeEvent{
		UID:    "early",
		Name:   "early",
		Reason: "FailedMount",
		Object: events.ObjectRef{Kind: "Pod", Name: "late-0", UID: "uid-late-0"},
	}
	v.gang.publishWithoutTask(events.EventWarning, time.Now(), events.Data{Namespace: namespace, Event: warning})
	v.goTo("/events")
	v.waitForText("tbody", "late-0")

	v.startJob("late", time.Now().Add(-time.Hour))
	v.gang.publish(events.PodRunning, time.Now(), events.Data{Pod: v.runningPod(0)})
	v.activate("tbody a", "late-0")
	v.waitForText(".timeline .pod", "late-0")
}

func (v *visit) readWhatIsMissing() {
	v.goTo("/tasks/absent/")
	v.waitForText("[role=alert]", "There is no such task")

	// A replica that is older than the page may lack one of its routes.
	const askForAnotherRoute = `((send) => {
		window.fetch = (url, options) => send(url.replace('/alerts', '/absent'), options);
		return true;
	})(window.fetch)`
	v.waitUntil(askForAnotherRoute)
	v.activate("nav a", "Alerts")
	v.waitForText("[role=alert]", "Not found. There is no such route.")
}
