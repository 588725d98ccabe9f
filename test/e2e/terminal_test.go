package e2e

import (
	"encoding/csv"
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

	"github.com/nats-io/nats.go/jetstream"
	"sigs.k8s.io/yaml"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	operatorToken, teamToken = "s3cret-of-the-operators", "s3cret-of-the-vision-team"
	// hostile would be a formula in a spreadsheet, and would retitle and clear a terminal.
	hostile = "=1+1\x1b]0;title\a\x1b[2J, \"quoted\"\nsecond line"
	// manyTasks is more than a page.
	manyTasks = api.MaxLimit + 5
)

// terminal is a user of an archiver that asks for tokens.
type terminal struct {
	env   []string
	began time.Time
}

// newTerminal fills an archive. From ten hours ago, ml/llm held 4 GPUs of gpu-1
// for two hours, and failed. vision/serve has held 1 for the last half hour, and
// pods in batch held more on each of three days, weeks ago.
func newTerminal(t *testing.T) terminal {
	server, tokens := testenv.NATS(t), filepath.Join(t.TempDir(), "tokens.yaml")
	must(0, os.WriteFile(tokens, []byte("tokens: [{name: vision, secret: "+teamToken+", namespaces: [vision]}]"), 0o600))(t)
	database := testenv.Postgres(t)
	archiver := start(t, "archiver", "--nats-url", server.URL(), "--database-url", database, "--api-token", operatorToken, "--api-tokens-file", tokens)
	env := []string{"TASKWIRE_SERVER=" + archiver.address, "TASKWIRE_TOKEN=" + operatorToken, "TASKWIRE_NATS_URL=" + server.URL(), "TZ=UTC"}
	term := terminal{env, time.Now().UTC().Truncate(time.Second).Add(-10 * time.Hour)}
	js, n := must(jetstream.New(connect(t, server.URL())))(t), 0
	publish := func(at time.Time, namespace string, typ events.Type, data events.Data) {
		data.Cluster, data.Namespace, data.ObservedAt = "prod", namespace, at
		n++
		e := events.New(fmt.Sprint("event-", n), typ, at, data)
		must(js.Publish(t.Context(), e.NATSSubject(), must(json.Marshal(e))(t)))(t)
	}
	task := func(kind, name, user string, at time.Time) *events.Task {
		ref := events.TaskRef{ID: "id-" + name, Kind: kind, Name: name, Attempt: 1, User: user}
		return &events.Task{TaskRef: ref, State: events.StateRunning, CreatedAt: at, StartedAt: at, Labels: map[string]string{"app": name}}
	}
	pod := func(name string, gpus float64, at time.Time) *events.Pod {
		return &events.Pod{UID: name, Name: name, State: events.StateRunning, Node: "gpu-1", Requests: map[string]float64{"nvidia.com/gpu": gpus}, CreatedAt: at, ScheduledAt: at}
	}
	began, ended, lately := term.began, term.began.Add(2*time.Hour), time.Now().Add(-30*time.Minute)
	for i := range manyTasks {
		filler := task("Job", fmt.Sprint("filler-", i), "", began)
		filler.State, filler.FinishedAt = events.StateSucceeded, began
		publish(began, "batch", events.TaskSucceeded, events.Data{Task: filler})
	}
	publish(began, "", events.WatcherElected, events.Data{Watcher: &events.Watcher{Name: "w"}})
	publish(began, "", events.NodeAdded, events.Data{Node: &events.Node{
		UID: "n", Name: "gpu-1", Ready: true, CreatedAt: began, Accelerators: []events.Accelerator{{Resource: "nvidia.com/gpu", Count: 8}},
	}})
	for i := range 3 {
		from := began.AddDate(0, 0, i-20)
		old := pod(fmt.Sprint("old-", i), float64(i+1), from)
		old.State, old.Node, old.FinishedAt = events.StateSucceeded, "gone", from.Add(time.Minute)
		publish(old.FinishedAt, "batch", events.PodSucceeded, events.Data{Pod: old})
	}
	llm, worker := task("PyTorchJob", "llm", "ann", began.Add(time.Second)), pod("llm-0", 4, began)
	publish(began, "ml", events.PodRunning, events.Data{Task: llm, Pod: worker})
	publish(ended, "ml", events.EventWarning, events.Data{Task: llm, Event: &events.KubeEvent{UID: "a", Reason: "FailedMount", Message: hostile, Object: events.ObjectRef{Kind: "Pod", Name: "llm-0"}}})
	cause := &events.Cause{Code: events.CauseOOMKilled, Fault: events.FaultUser, Summary: hostile, Pod: "llm-0", Container: "main"}
	worker.State, worker.FinishedAt, llm.State, llm.FinishedAt = events.StateFailed, ended, events.StateFailed, ended
	publish(ended, "ml", events.PodFailed, events.Data{Task: llm, Pod: worker, Cause: cause})
	publish(ended, "ml", events.LogCaptured, events.Data{Task: llm, Log: &events.Log{Name: "llm-0", PodUID: "llm-0", Container: "main", Run: 1, Lines: []string{hostile, "Killed"}}})
	publish(ended, "ml", events.TaskFailed, events.Data{Task: llm, Cause: cause})
	publish(ended, "ml", events.AlertOpened, events.Data{Task: llm, Cause: cause, Alert: &events.Alert{ID: "a", Name: "llm", Severity: "warning", Title: hostile, OpenedAt: ended}})
	serve := task("Deployment", "serve", hostile, lately)
	publish(lately, "vision", events.TaskRunning, events.Data{Task: serve})
	publish(lately, "vision", events.EventWarning, events.Data{Task: serve, Event: &events.KubeEvent{UID: "b", Reason: "Unhealthy", Message: "Probe failed", Object: events.ObjectRef{Kind: "Pod", Name: "serve-0"}}})
	publish(lately, "vision", events.PodRunning, events.Data{Task: serve, Pod: pod("serve-0", 1, lately)})
	awaitRow(t, database, `SELECT count(*)::text FROM taskwire.pods`, "5")
	return term
}

// run takes the words of a command line, which may start with environment variables.
func (term terminal) run(t *testing.T, line string) (status int, stdout, stderr string) {
	t.Helper()
	env, args := append([]string{}, term.env...), strings.Fields(line)
	for ; strings.HasPrefix(args[0], "TASKWIRE_"); args = args[1:] {
		env = append(env, args[0])
	}
	p := testenv.StartEnv(t, env, args...)
	status = p.Wait()
	if all := p.Stdout() + p.Stderr(); strings.ContainsAny(all, "\x1b\a") || strings.Contains(all, "s3cret") {
		t.Errorf("%s printed an escape or a secret: %q", line, all)
	}
	return status, p.Stdout(), p.Stderr()
}

func (term terminal) output(t *testing.T, line string) string {
	t.Helper()
	status, out, errs := term.run(t, line)
	if status != 0 {
		t.Fatalf("%s: exit %d: %s", line, status, errs)
	}
	return out
}

// matches takes any run of spaces as one.
func matches(pattern, printed string) bool {
	return regexp.MustCompile("^(?:" + pattern + ")$").MatchString(strings.TrimSpace(regexp.MustCompile(" +").ReplaceAllString(printed, " ")))
}

func TestTheTerminalAsksARealArchiver(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	hour := func(n time.Duration) string { return term.began.Add(n * time.Hour).Format("2006-01-02T15:04:05") }

	t.Run("filters", func(t *testing.T) {
		const llm, serve, team = `ml PyTorchJob llm failed 1 0 .*`, `vision Deployment serve running 1 0 .*`, "TASKWIRE_TOKEN=" + teamToken
		for line, want := range map[string]string{
			"tasks -n ml": llm,
			"TASKWIRE_NAMESPACE=ml tasks -A --limit 2": serve + "\n" + llm,
			"tasks --since 2h":                         serve,
			"tasks --since 9h --until 1h":              llm,
			"tasks --state failed,running":             serve + "\n" + llm,
			"tasks -l app=llm":                         llm,
			"TASKWIRE_SELECTOR=app=llm tasks ser":      serve,
			"tasks --user ann --kind pytorchjob":       llm,
			"tasks --cause oom_killed --node gpu-1":    llm,
			"tasks --cluster other":                    "",
			"tasks -n ml -o wide":                      `prod ml PyTorchJob llm failed 1 0 \S+ 119m 1 ann id-llm app=llm .*`,
			team + " tasks":                            serve,
			team + " tasks -n ml":                      "",

			"nodes":                       `gpu-1 ready 1/8 nvidia.com/gpu 1 1 \S+ vision/serve .*`,
			"nodes gpu-1 --at " + hour(1): `gpu-1 ready 4/8 nvidia.com/gpu 1 0 60m ml/llm \(ann\)`,
			"nodes --at 5h":               `gpu-1 ready 0/8 nvidia.com/gpu 0 1 \S+ <none>`,
			"nodes --state notready":      "",

			"alerts --state open --task pytorchjob/llm": `ml llm warning open .*`,
			"alerts --until 9h":                         "",

			"usage --since 1d --until " + hour(1):   `ml 4.00 0.00 4.00 0.00 0.00`,
			"usage -n ml --by user,cause --by kind": `ann oom_killed PyTorchJob 8.00 0.00 8.00 0.00 0.00`,

			"events failedmount llm": `ml .* warning FailedMount pod/llm-0 =1\+1.*`,
			"events --since 2h":      `vision .* Unhealthy pod/serve-0 Probe failed`,
			"events --task serve":    `vision .*`,
			"events --limit 1":       `vision .*`,
		} {
			if got := term.output(t, line+" --no-headers"); !matches(want, got) {
				t.Errorf("%s printed\n%swant\n%s", line, got, want)
			}
		}
		if days := strings.Split(strings.TrimSpace(term.output(t, "usage --by day --no-headers")), "\n"); !slices.IsSorted(days) || len(days) < 3 {
			t.Errorf("usage by day printed %q", days)
		}
		if got := term.output(t, "why pod/llm-0"); !strings.Contains(got, "PyTorchJob prod:ml/llm: failed") || !strings.Contains(got, "| Killed\n") {
			t.Errorf("why printed\n%s", got)
		}
		if got := term.output(t, "why prod:ml/llm"); !strings.Contains(got, "prod:ml/llm: failed") {
			t.Errorf("for the name that it prints, why printed\n%s", got)
		}
	})

	t.Run("every page, once", func(t *testing.T) {
		ids := map[string]bool{}
		for line := range strings.Lines(term.output(t, "tasks -n batch --since 11h -o json")) {
			var task api.Task
			if must(0, json.Unmarshal([]byte(line), &task))(t); ids[task.ID] {
				t.Errorf("%s came twice", task.ID)
			}
			ids[task.ID] = true
		}
		if len(ids) != manyTasks {
			t.Errorf("got %d tasks, want %d", len(ids), manyTasks)
		}
	})

	t.Run("text stays text", func(t *testing.T) {
		for _, line := range []string{"tasks -n ml", "alerts", "events -n ml", "usage -n vision --by user", "nodes"} {
			if table := term.output(t, line+" -o wide --no-headers"); strings.Count(table, "\n") != 1 || !strings.Contains(table, "second line") {
				t.Errorf("%s printed %q", line, table)
			}
			sheet := term.output(t, line+" -o csv")
			records := must(csv.NewReader(strings.NewReader(sheet)).ReadAll())(t)
			if cells := "\n" + strings.Join(records[1], "\n"); len(records) != 2 || strings.Contains(cells, "\n=") || !strings.Contains(cells, `, "quoted" second line`) {
				t.Errorf("%s printed %q", line, sheet)
			}
			for _, form := range []string{"json", "yaml"} {
				var record any
				printed := term.output(t, line+" -o "+form)
				if must(0, yaml.Unmarshal([]byte(printed), &record))(t); !strings.Contains(fmt.Sprint(record), hostile) {
					t.Errorf("%s printed %q", line, printed)
				}
			}
		}
	})

	t.Run("refusals", func(t *testing.T) {
		for line, want := range map[string]string{
			"TASKWIRE_TOKEN= tasks":                    "2 .* needs a token: set TASKWIRE_TOKEN or --token",
			"usage --token s3cret-but-wrong":           "2 .* does not know this token.*",
			"tasks --state broken":                     `2 taskwire: --state must be one of .*\(example: --state failed\)`,
			"tasks -l a=b=c":                           `2 taskwire: --selector .*\(example: --selector .*`,
			"usage --by colour":                        `2 taskwire: --by must be one of .*`,
			"events --since 1h --until 2h":             `2 taskwire: --since must not be later than .*`,
			"nodes --at yesterday":                     `2 taskwire: --at: "yesterday" .* like 2h.*`,
			"alerts -o xml":                            `2 taskwire: --output: "xml" .* csv`,
			"why llm --token " + teamToken:             `1 taskwire: no task or pod in the archive matches "llm".*`,
			"tasks --server " + testenv.FreeAddr(t):    "1 taskwire: cannot reach an archiver .*",
			"archiver --database-url x --listen :0":    "2 taskwire: --listen :0 is not loopback.*",
			"up --demo --listen :0":                    "2 taskwire: --listen :0 is not loopback.*",
			"archiver --database-url x --keep-pods 0":  `2 taskwire: --keep-pods: "0" .* like 36h or 90d`,
			"tasks " + strings.Repeat("long ", 16<<10): "1 .* 431 Request Header Fields Too Large.*",
		} {
			if status, out, errs := term.run(t, line); out != "" || !matches(want, fmt.Sprint(status, " ", errs)) {
				t.Errorf("%.80s: exit %d: %s%s", line, status, out, errs)
			}
		}
		for code, known := range map[string]bool{"oom": false, "sandbox": true} {
			if _, _, errs := term.run(t, "tasks --cause "+code); strings.Contains(errs, "The codes are oom_killed, ") == known {
				t.Errorf("for the cause %s it said %q", code, errs)
			}
		}
	})

	t.Run("completion", func(t *testing.T) {
		for line, want := range map[string]string{
			"why ll": "llm", "why ml/l": "ml/llm", "tasks -n v": "vision", "nodes g": "gpu-1", "alerts --cluster p": "prod",
			"tasks --user a": "ann", "tasks --user =": "", "usage --by user,k": "user,kind", "events -o c": "csv",
			"why --token " + teamToken + " ll": "",
		} {
			if got := term.output(t, "__complete "+line); !matches(want+`\n?:4`, got) {
				t.Errorf("%s offers %q, want %q", line, got, want)
			}
		}
	})

	t.Run("kubectl", func(t *testing.T) {
		kubectl, dir := strings.TrimSpace(string(must(exec.Command("../../scripts/ensure-kubectl").Output())(t))), t.TempDir()
		for _, name := range []string{"kubectl-taskwire", "kubectl_complete-taskwire"} {
			must(0, os.Symlink(testenv.Binary(t), filepath.Join(dir, name)))(t)
		}
		for line, want := range map[string]string{
			"taskwire why llm -n ml":     "ml/llm: failed",
			"taskwire tasks --help":      "  kubectl taskwire tasks -n ml",
			"__complete taskwire why ll": "llm\n",
		} {
			cmd := exec.Command(kubectl, strings.Fields(line)...)
			cmd.Env = append([]string{"PATH=" + dir, "HOME=" + dir}, term.env...)
			if p := testenv.StartCmd(t, cmd); p.Wait() != 0 || !strings.Contains(p.Stdout(), want) {
				t.Errorf("kubectl %s: %s%s", line, p.Stdout(), p.Stderr())
			}
		}
	})
}
