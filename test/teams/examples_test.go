package teams

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestAModuleOutsideTheCheckoutReceivesEvents(t *testing.T) {
	t.Parallel()
	c := startServerWithStream(t)
	c.failPods("a")

	process := c.startExample(events.Archive{}, buildExample(t, "failures"))
	awaitText(t, "its output", "ml/a Container trainer ran out of memory (limit 64Gi).\n", process.Stdout)
}

// billingExample is one of the two billing programs, which must behave alike.
type billingExample struct {
	command    []string
	ledgerPath string
	// killAndRewind kills the program so that the next process gets every event again.
	killAndRewind func(*testenv.Process)
}

func TestBillingInGo(t *testing.T) {
	t.Parallel()
	c := startServerWithStream(t)
	ledgerPath := filepath.Join(t.TempDir(), "ledger.jsonl")

	testBilling(t, c, billingExample{
		command:       []string{buildExample(t, "billing"), "-ledger", ledgerPath},
		ledgerPath:    ledgerPath,
		killAndRewind: func(process *testenv.Process) { c.killAndRewind(process, "billing") },
	})
}

func TestBillingInNode(t *testing.T) {
	t.Parallel()
	dir := copyExample(t, "billing-node")
	runIn(t, dir, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline")
	runIn(t, dir, "npm", "run", "check")
	ledgerPath := filepath.Join(dir, "ledger.jsonl")

	// This program keeps its position in a file beside the ledger, not on the server.
	positionPath := ledgerPath + ".place"
	killAndRewind := func(process *testenv.Process) {
		testenv.Eventually(t, "its position to be saved", func() error {
			_, err := os.Stat(positionPath)
			return err
		})
		process.Kill()
		position := must(os.ReadFile(positionPath))(t)
		rewound := regexp.MustCompile(`"sequence":\d+`).ReplaceAll(position, []byte(`"sequence":0`))
		check(t, os.WriteFile(positionPath, rewound, 0o600))
	}

	testBilling(t, startServerWithStream(t), billingExample{
		command:       []string{"node", filepath.Join(dir, "billing.js"), ledgerPath},
		ledgerPath:    ledgerPath,
		killAndRewind: killAndRewind,
	})
}

// testBilling checks that every pod is billed once, through repeated events, a
// crash and lost events. Each pod has held 8 GPUs for an hour.
func testBilling(t *testing.T, c *client, example billingExample) {
	awaitCharges := func(want string) {
		t.Helper()
		awaitText(t, "the ledger", want, func() string { return readCharges(example.ledgerPath) })
	}

	t.Log("a pod failed before the program's first start")
	c.failPods("a")
	archive := c.startArchiver()
	process := c.startExample(archive.Archive, example.command...)
	awaitCharges("a=8")

	t.Log("one pod is still running, and another vanishes, which is published twice")
	vanished := sampleEvent("c", events.PodDeleted, "ml")
	vanished.Data.Pod.State = events.StateUnknown
	c.publish(sampleEvent("running", events.PodRunning, "ml"), vanished, vanished)
	awaitCharges("a=8 c=8")

	t.Log("the vanished pod is seen again, and ends half an hour later")
	seenAgain := sampleEvent("c-again", events.PodSucceeded, "ml")
	seenAgain.Data.Pod.UID = vanished.Data.Pod.UID
	seenAgain.Data.Pod.FinishedAt = vanished.Data.Pod.FinishedAt.Add(30 * time.Minute)
	c.publish(seenAgain)
	awaitCharges("a=8 c-again=4 c=8")

	t.Log("the program is killed in the middle of a line, and gets every event again")
	example.killAndRewind(process)
	ledger := must(os.ReadFile(example.ledgerPath))(t)
	check(t, os.WriteFile(example.ledgerPath, append(ledger, `{"uid":"hal`...), 0o600))
	c.failPods("d")
	process = c.startExample(archive.Archive, example.command...)
	awaitCharges("a=8 c-again=4 c=8 d=8")

	t.Log("the program is stopped until retention has removed an event")
	process.Stop()
	c.failPods("e")
	archive.awaitCaughtUp()
	c.expireAllMessages()
	c.startExample(archive.Archive, example.command...)
	awaitCharges("a=8 c-again=4 c=8 d=8 e=8")
	c.failPods("f")
	awaitCharges("a=8 c-again=4 c=8 d=8 e=8 f=8")
}

// readCharges returns a ledger's lines as sorted words of the form pod=GPU-hours.
func readCharges(ledgerPath string) string {
	text, _ := os.ReadFile(ledgerPath) // It may not exist yet.
	var charges []string
	for line := range strings.Lines(string(text)) {
		var charge struct {
			Pod      string
			GPUHours float64
		}
		if err := json.Unmarshal([]byte(line), &charge); err != nil {
			return err.Error()
		}
		charges = append(charges, fmt.Sprintf("%s=%v", charge.Pod, charge.GPUHours))
	}
	slices.Sort(charges)
	return strings.Join(charges, " ")
}

// requeueScript is the program that TestRequeue has requeue run. It appends
// name.attempt to the file "log" in the directory $0, but fails the first time
// that it gets the task "b".
const requeueScript = `
cd "$0"
if [ "$TASK_NAME" = b ] && mkdir refused 2>/dev/null; then
	exit 1
fi
echo "$TASK_NAME.$TASK_ATTEMPT" >>log
`

// taskOnLostNode returns the event of a task that failed through a fault of the infrastructure.
func taskOnLostNode(name string) events.Event {
	event := sampleEvent(name, events.TaskFailed, "ml")
	event.Data.Cause = &events.Cause{Code: events.CauseNodeLost, Fault: events.FaultInfrastructure}
	return event
}

func TestRequeue(t *testing.T) {
	t.Parallel()
	c := startServerWithStream(t)
	dir := t.TempDir()
	command := []string{buildExample(t, "requeue"), "-state", dir, "sh", "-c", requeueScript, dir}
	awaitRequeued := func(want string) {
		t.Helper()
		awaitText(t, "the requeued tasks", want, func() string {
			text, _ := os.ReadFile(filepath.Join(dir, "log")) // It may not exist yet.
			return strings.Join(strings.Fields(string(text)), " ")
		})
	}

	t.Log("a task failed before the first start, and is never requeued")
	old := taskOnLostNode("last-week")
	old.Data.Task.FinishedAt = time.Now().AddDate(0, 0, -6)
	c.publish(old)
	archive := c.startArchiver()
	process := c.startExample(archive.Archive, command...)
	c.awaitIdle("requeue")

	t.Log("one task fails by its own fault, a is published twice, and b's cause comes in an update")
	taskA := taskOnLostNode("a")
	taskB := taskOnLostNode("b")
	taskB.Type = events.TaskUpdated
	c.publish(sampleEvent("own-fault", events.TaskFailed, "ml"), taskA, taskA, taskB)
	awaitRequeued("a.1 b.1")
	if _, err := os.Stat(filepath.Join(dir, "refused")); err != nil {
		t.Fatalf("the script never refused b, so the retry was not tested: %v", err)
	}

	t.Log("requeue is killed and gets every event again, and a's second attempt fails")
	c.killAndRewind(process, "requeue")
	taskA.ID = "a-again"
	taskA.Data.Task.Attempt = 2
	c.publish(taskA)
	process = c.startExample(archive.Archive, command...)
	awaitRequeued("a.1 b.1 a.2")
	c.awaitIdle("requeue")

	t.Log("requeue is stopped until retention has removed an event")
	process.Stop()
	c.publish(taskOnLostNode("c"))
	archive.awaitCaughtUp()
	c.expireAllMessages()
	c.startExample(archive.Archive, command...)
	awaitRequeued("a.1 b.1 a.2 c.1")
	c.publish(taskOnLostNode("d"))
	awaitRequeued("a.1 b.1 a.2 c.1 d.1")
}
