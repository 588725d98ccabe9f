package web

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

// visit is a browser, and an archiver whose stream the test writes to.
type visit struct {
	*browser
	origin      string
	databaseURL string
	// gang publishes for whichever task it is given.
	gang *gang
}

// The steps share one archiver and one browser. Each publishes the tasks that it looks at.
// Those about one task are in awkward_task_test.go, and those about lists in awkward_lists_test.go.
func TestAwkwardTasksAndLists(t *testing.T) {
	t.Parallel()
	server := testenv.NATS(t)
	address := testenv.FreeAddr(t)
	v := &visit{origin: "http://" + address, databaseURL: testenv.Postgres(t), gang: newGang(t, server.URL())}
	archiver := testenv.Start(t, "archiver",
		"--nats-url", server.URL(), "--database-url", v.databaseURL, "--listen", address, "--api-token", apiToken)
	v.browser = openBrowser(t, v.origin)
	testenv.Eventually(t, "readiness", func() error { return checkReady(v.origin) })

	v.goTo("/tasks/?state=running")
	v.submitText("#token", apiToken)
	v.waitForText("tbody", gangName)
	v.waitUntil("location.pathname + location.search === '/tasks?state=running'")

	v.readAHugeGang()
	v.followLinksToPods()
	v.readACrashLoop()
	v.readRanksBesideLongNodeNames()
	v.readATaskWhosePodIsGone()
	v.findTheLatestFailure()
	v.typeARangeOfDates()
	v.filterAndSearchOnAPhone()
	v.tellResolvedAlertsFromOpenOnes()
	v.followAnEarlyEvent()
	v.readWhatIsMissing()
	v.noticeASilentWatcher()

	// Signing out empties the page, though the archiver cannot say that it wants a token.
	archiver.Stop()
	v.waitForText("[role=alert]", "not answering")
	v.waitForText("main", gangName)
	v.activate("button", "Forget token")
	v.waitUntil("document.querySelector('main').innerText === '' && document.title === 'Taskwire'")
}

func (v *visit) goTo(path string) {
	v.t.Helper()
	v.open(v.origin + path)
}

// waitForTexts waits until the elements that match a selector show exactly these texts, with "|" between them.
func (v *visit) waitForTexts(selector, texts string) {
	v.t.Helper()
	const expression = "[...document.querySelectorAll(%q)].map((e) => e.innerText).join('|') === %q"
	v.waitUntil(fmt.Sprintf(expression, selector, texts))
}

// onAPhone runs some steps on a phone's screen.
func (v *visit) onAPhone(steps func()) {
	v.t.Helper()
	screen := object{"width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": true}
	v.mustCall("Emulation.setDeviceMetricsOverride", screen, nil)
	steps()
	v.waitUntil("document.documentElement.scrollWidth <= 390")
	v.mustCall("Emulation.clearDeviceMetricsOverride", object{}, nil)
}

// pressKeys types one key at a time, as a field for a date needs. "\t" moves on.
func (v *visit) pressKeys(keys string) {
	v.t.Helper()
	const tabKeyCode = 9
	for _, key := range keys {
		event := object{"type": "keyDown", "key": string(key), "text": string(key)}
		if key == '\t' {
			event = object{"type": "keyDown", "key": "Tab", "windowsVirtualKeyCode": tabKeyCode}
		}
		v.mustCall("Input.dispatchKeyEvent", event, nil)
		event["type"] = "keyUp"
		v.mustCall("Input.dispatchKeyEvent", event, nil)
	}
}

func (v *visit) execSQL(statement string) {
	v.t.Helper()
	conn, err := pgx.Connect(v.t.Context(), v.databaseURL)
	if err != nil {
		v.t.Fatal(err)
	}
	defer func() { _ = conn.Close(v.t.Context()) }()
	if _, err := conn.Exec(v.t.Context(), statement); err != nil {
		v.t.Fatal(err)
	}
}

// startJob publishes a running Job whose id is its name. The events that follow are that Job's.
func (v *visit) startJob(name string, createdAt time.Time) {
	v.gang.task = events.Task{
		TaskRef:   events.TaskRef{ID: name, Kind: "Job", Name: name, Attempt: 1},
		State:     events.StateRunning,
		CreatedAt: createdAt,
	}
	v.gang.publish(events.TaskRunning, createdAt, events.Data{})
}

// failJob ends the Job for lack of memory.
func (v *visit) failJob(at time.Time) {
	v.gang.task.State = events.StateFailed
	v.gang.task.FinishedAt = at
	v.gang.publish(events.TaskFailed, at, events.Data{Cause: outOfMemory(at)})
}

// runningPod returns one of the Job's pods, whose UID is "uid-" and its name.
func (v *visit) runningPod(rank int) *events.Pod {
	task := v.gang.task
	name := fmt.Sprint(task.Name, "-", rank)
	return &events.Pod{
		UID:         "uid-" + name,
		Name:        name,
		State:       events.StateRunning,
		Rank:        &rank,
		Node:        fmt.Sprint("gpu-", rank),
		CreatedAt:   task.CreatedAt,
		ScheduledAt: task.CreatedAt,
		StartedAt:   task.CreatedAt.Add(time.Minute),
	}
}

func outOfMemory(at time.Time) *events.Cause {
	const summary = "Container main ran out of memory."
	return &events.Cause{Code: events.CauseOOMKilled, Fault: events.FaultUser, Summary: summary, At: at}
}
