package teams

import (
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

const root = "../.."

func runIn(t *testing.T, dir string, args ...string) {
	t.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", args, err, out)
	}
}

// copyExample copies an example's own files out of the checkout.
func copyExample(t *testing.T, name string) (dir string) {
	t.Helper()
	dir, from := t.TempDir(), filepath.Join(root, "examples", name)
	for _, file := range must(os.ReadDir(from))(t) {
		if !file.IsDir() {
			must(0, os.WriteFile(filepath.Join(dir, file.Name()), must(os.ReadFile(filepath.Join(from, file.Name())))(t), 0o600))(t)
		}
	}
	return dir
}

// buildOutside builds an example as a module of its own, and holds that it needs only the NATS client.
func buildOutside(t *testing.T, name string) (binary string) {
	t.Helper()
	dir := copyExample(t, name)
	must(0, os.WriteFile(filepath.Join(dir, "go.sum"), must(os.ReadFile(root+"/go.sum"))(t), 0o600))(t)
	runIn(t, dir, "go", "mod", "init", "example.com/"+name)
	runIn(t, dir, "go", "mod", "edit", "-require", "github.com/taskwire/taskwire@v0.0.0",
		"-replace", "github.com/taskwire/taskwire="+must(filepath.Abs(root))(t))
	runIn(t, dir, "go", "build", "-mod=mod", "-o", name)
	binary = filepath.Join(dir, name)
	allowed := regexp.MustCompile(`^(github.com/(taskwire/taskwire|nats-io/(nats.go|nkeys|nuid)|klauspost/compress)|golang.org/x/(crypto|sys))$`)
	for _, module := range must(buildinfo.ReadFile(binary))(t).Deps {
		if !allowed.MatchString(module.Path) {
			t.Errorf("pkg/events brings %s into its importers", module.Path)
		}
	}
	return binary
}

func (l *login) startJob(a archive, args ...string) *testenv.Process {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "NATS_URL="+l.url, "TASKWIRE_SERVER="+a.URL, "TASKWIRE_TOKEN="+a.Token)
	return testenv.StartCmd(l.t, cmd)
}

// killAndRewind has the server deliver all of a job's events again.
func (l *login) killAndRewind(job *testenv.Process, name string) {
	l.t.Helper()
	l.awaitIdle(name)
	job.Kill()
	stream := l.stream()
	start := must(stream.Consumer(l.t.Context(), name))(l.t).CachedInfo().Config.OptStartSeq
	must(stream.ResetConsumerToSequence(l.t.Context(), name, start))(l.t)
}

func TestAModuleOutsideTheCheckoutReceivesEvents(t *testing.T) {
	t.Parallel()
	l := newStream(t)
	l.fail("a")
	await(t, "its output", "ml/a Container trainer ran out of memory (limit 64Gi).\n", l.startJob(archive{}, buildOutside(t, "failures")).Stdout)
}

func TestBillingInGo(t *testing.T) {
	t.Parallel()
	l, ledger := newStream(t), filepath.Join(t.TempDir(), "ledger.jsonl")
	testBilling(l, ledger, func(job *testenv.Process) { l.killAndRewind(job, "billing") }, buildOutside(t, "billing"), "-ledger", ledger)
}

func TestBillingInNode(t *testing.T) {
	t.Parallel()
	dir := copyExample(t, "billing-node")
	runIn(t, dir, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline")
	runIn(t, dir, "npm", "run", "check")
	ledger := filepath.Join(dir, "ledger.jsonl")
	killAndRewind := func(job *testenv.Process) {
		testenv.Eventually(t, "its place to be saved", func() error {
			_, err := os.Stat(ledger + ".place")
			return err
		})
		job.Kill()
		place := regexp.MustCompile(`"sequence":\d+`).ReplaceAll(must(os.ReadFile(ledger+".place"))(t), []byte(`"sequence":0`))
		must(0, os.WriteFile(ledger+".place", place, 0o600))(t)
	}
	testBilling(newStream(t), ledger, killAndRewind, "node", filepath.Join(dir, "billing.js"), ledger)
}

// testBilling bills pods that each held 8 GPUs for an hour.
func testBilling(l *login, ledger string, killAndRewind func(*testenv.Process), job ...string) {
	t := l.t
	awaitCharges := func(want string) {
		t.Helper()
		await(t, "the ledger", want, func() string { return charges(ledger) })
	}
	l.fail("a")
	archive := l.startArchiver()
	process := l.startJob(archive, job...)
	awaitCharges("a=8")

	vanished := named("c", events.PodDeleted, "ml")
	vanished.Data.Pod.State = events.StateUnknown
	l.publish(named("running", events.PodRunning, "ml"), vanished, vanished)
	awaitCharges("a=8 c=8")
	seenAgain := named("c-again", events.PodSucceeded, "ml")
	seenAgain.Data.Pod.UID, seenAgain.Data.Pod.FinishedAt = vanished.Data.Pod.UID, vanished.Data.Pod.FinishedAt.Add(30*time.Minute)
	l.publish(seenAgain)
	awaitCharges("a=8 c-again=4 c=8")

	t.Log("it is killed in the middle of a line, and gets every event again")
	killAndRewind(process)
	must(0, os.WriteFile(ledger, append(must(os.ReadFile(ledger))(t), `{"uid":"hal`...), 0o600))(t)
	l.fail("d")
	process = l.startJob(archive, job...)
	awaitCharges("a=8 c-again=4 c=8 d=8")

	t.Log("it stays away until retention has taken an event")
	process.Stop()
	l.fail("e")
	archive.awaitCaughtUp()
	l.expire()
	l.startJob(archive, job...)
	awaitCharges("a=8 c-again=4 c=8 d=8 e=8")
	l.fail("f")
	awaitCharges("a=8 c-again=4 c=8 d=8 e=8 f=8")
}

func charges(ledger string) string {
	text, _ := os.ReadFile(ledger) // It may not be there yet.
	var all []string
	for line := range strings.Lines(string(text)) {
		var charge struct {
			Pod      string
			GPUHours float64
		}
		if err := json.Unmarshal([]byte(line), &charge); err != nil {
			return err.Error()
		}
		all = append(all, fmt.Sprint(charge.Pod, "=", charge.GPUHours))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func TestRequeue(t *testing.T) {
	t.Parallel()
	l, dir := newStream(t), t.TempDir()
	killed := func(name string, typ events.Type) events.Event {
		e := named(name, events.TaskFailed, "ml")
		e.Type, e.Data.Cause = typ, &events.Cause{Code: events.CauseNodeLost, Fault: events.FaultInfrastructure}
		return e
	}
	// The program refuses "b" once.
	job := []string{buildOutside(t, "requeue"), "-state", dir, "sh", "-c",
		`cd "$0"; [ "$TASK_NAME" = b ] && mkdir refused 2>/dev/null && exit 1; echo "$TASK_NAME.$TASK_ATTEMPT" >>log`, dir}
	awaitRequeued := func(want string) {
		t.Helper()
		await(t, "the requeued tasks", want, func() string {
			text, _ := os.ReadFile(filepath.Join(dir, "log")) // It may not be there yet.
			return strings.Join(strings.Fields(string(text)), " ")
		})
	}
	old := killed("last-week", events.TaskFailed)
	old.Data.Task.FinishedAt = time.Now().AddDate(0, 0, -6)
	l.publish(old)
	archive := l.startArchiver()
	process := l.startJob(archive, job...)
	l.awaitIdle("requeue")

	a := killed("a", events.TaskFailed)
	l.publish(named("own-fault", events.TaskFailed, "ml"), a, a, killed("b", events.TaskUpdated))
	awaitRequeued("a.1 b.1")
	must(os.Stat(filepath.Join(dir, "refused")))(t)

	t.Log("it is killed, and gets every event again")
	l.killAndRewind(process, "requeue")
	a.ID, a.Data.Task.Attempt = "a-again", 2
	l.publish(a)
	process = l.startJob(archive, job...)
	awaitRequeued("a.1 b.1 a.2")
	l.awaitIdle("requeue")

	t.Log("it stays away until retention has taken an event")
	process.Stop()
	l.publish(killed("c", events.TaskFailed))
	archive.awaitCaughtUp()
	l.expire()
	l.startJob(archive, job...)
	awaitRequeued("a.1 b.1 a.2 c.1")
	l.publish(killed("d", events.TaskFailed))
	awaitRequeued("a.1 b.1 a.2 c.1 d.1")
}
