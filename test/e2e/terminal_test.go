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

	"sigs.k8s.io/yaml"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/testenv"
)

const (
	// operatorToken may read everything, and teamToken only the namespace "vision".
	operatorToken = secret + "-of-the-operators"
	teamToken     = secret + "-of-the-vision-team"
)

// The subtests share one archive. publishHistory says what is in it.
func TestCommandsAgainstARealArchiver(t *testing.T) {
	t.Parallel()
	term := startTerminal(t)

	t.Run("filters", term.testFilters)
	t.Run("why", term.testWhy)
	t.Run("why a node", term.testWhyNode)
	t.Run("every page is listed once", term.testPaging)
	t.Run("hostile text stays text", term.testHostileText)
	t.Run("refusals", term.testRefusals)
	t.Run("an unknown cause gets a hint", term.testCauseHint)
	t.Run("completion", term.testCompletion)
	t.Run("as a kubectl plugin", term.testKubectlPlugin)
}

// terminal is an operator's shell, set up to reach an archiver that asks for tokens.
type terminal struct {
	env []string
	// historyBegan is ten hours ago, when the task ml/llm started.
	historyBegan time.Time
}

func startTerminal(t *testing.T) terminal {
	natsURL := testenv.NATS(t).URL()
	database := testenv.Postgres(t)
	tokensFile := tempFile(t, "tokens.yaml", "tokens: [{name: vision, secret: "+teamToken+", namespaces: [vision]}]")
	archiver := start(t, "archiver",
		"--nats-url", natsURL,
		"--database-url", database,
		"--api-token", operatorToken,
		"--api-tokens-file", tokensFile,
	)

	began := time.Now().UTC().Truncate(time.Second).Add(-10 * time.Hour)
	publishHistory(t, natsURL, began)
	awaitRow(t, database, "select count(*)::text from taskwire.pods", "5")

	return terminal{
		env: []string{
			"TASKWIRE_SERVER=" + archiver.address,
			"TASKWIRE_TOKEN=" + operatorToken,
			"TASKWIRE_NATS_URL=" + natsURL,
			"TZ=UTC",
		},
		historyBegan: began,
	}
}

// run runs a taskwire command, which may start with environment variables as in a shell. It fails the test if the
// command prints a terminal escape or a secret.
func (term terminal) run(t *testing.T, command string) (exitCode int, stdout, stderr string) {
	t.Helper()
	env := slices.Clone(term.env)
	args := strings.Fields(command)
	for strings.HasPrefix(args[0], "TASKWIRE_") {
		env = append(env, args[0])
		args = args[1:]
	}

	process := testenv.StartEnv(t, env, args...)
	exitCode = process.Wait()

	printed := process.Stdout() + process.Stderr()
	if strings.ContainsAny(printed, "\x1b\a") || strings.Contains(printed, secret) {
		t.Errorf("%s printed an escape or a secret: %q", command, printed)
	}
	return exitCode, process.Stdout(), process.Stderr()
}

// output is run for a command that must succeed.
func (term terminal) output(t *testing.T, command string) string {
	t.Helper()
	exitCode, stdout, stderr := term.run(t, command)
	if exitCode != 0 {
		t.Fatalf("%s: exit %d: %s", command, exitCode, stderr)
	}
	return stdout
}

var spaces = regexp.MustCompile(" +")

// matches reports whether a regular expression matches all that was printed. A run of spaces counts as one, so the
// widths of a table's columns do not matter.
func matches(pattern, printed string) bool {
	singleSpaced := strings.TrimSpace(spaces.ReplaceAllString(printed, " "))
	return regexp.MustCompile("^(?:" + pattern + ")$").MatchString(singleSpaced)
}

func (term terminal) testFilters(t *testing.T) {
	const (
		llmRow   = `ml PyTorchJob llm failed 1 0 .*`
		serveRow = `vision Deployment serve running 1 0 .*`
		noRows   = ""
		asTeam   = "TASKWIRE_TOKEN=" + teamToken + " "
	)
	duringTraining := term.historyBegan.Add(time.Hour).Format("2006-01-02T15:04:05")

	tests := []struct{ command, want string }{
		{command: "tasks -n ml", want: llmRow},
		{command: "TASKWIRE_NAMESPACE=ml tasks -A --limit 2", want: serveRow + "\n" + llmRow},
		{command: "tasks --since 2h", want: serveRow},
		{command: "tasks --since 9h --until 1h", want: llmRow},
		{command: "tasks --state failed,running", want: serveRow + "\n" + llmRow},
		{command: "tasks -l app=llm", want: llmRow},
		{command: "TASKWIRE_SELECTOR=app=llm tasks ser", want: serveRow},
		{command: "tasks --user ann --kind pytorchjob", want: llmRow},
		{command: "tasks --cause oom_killed --node gpu-1", want: llmRow},
		{command: "tasks --cluster other", want: noRows},
		{command: "tasks -n ml -o wide", want: `prod ml PyTorchJob llm failed 1 0 \S+ 119m 1 ann id-llm app=llm .*`},
		{command: asTeam + "tasks", want: serveRow},
		{command: asTeam + "tasks -n ml", want: noRows},

		{command: "nodes", want: `gpu-1 ready 1/8 nvidia.com/gpu 1 1 \S+ vision/serve .*`},
		{command: "nodes gpu-1 --at " + duringTraining, want: `gpu-1 ready 4/8 nvidia.com/gpu 1 0 60m ml/llm \(ann\)`},
		{command: "nodes --at 5h", want: `gpu-1 ready 0/8 nvidia.com/gpu 0 1 \S+ <none>`},
		{command: "nodes --state notready", want: noRows},

		{command: "alerts --state open --task pytorchjob/llm", want: `ml llm warning open .*`},
		{command: "alerts --until 9h", want: noRows},

		{command: "usage --since 1d --until " + duringTraining, want: `ml 4.00 0.00 4.00 0.00 0.00 0.0%`},
		{command: "usage -n ml --by user,cause --by kind", want: `ann oom_killed PyTorchJob 8.00 0.00 8.00 .*`},
		{command: "usage --by task --limit 1", want: `ml/llm 8.00 0.00 8.00 0.00 0.00 0.0%`},

		{command: "events failedmount llm", want: `ml .* warning FailedMount pod/llm-0 =1\+1.*`},
		{command: "events --since 2h", want: `vision .* Unhealthy pod/serve-0 Probe failed`},
		{command: "events --task serve", want: `vision .*`},
		{command: "events --limit 1", want: `vision .*`},
	}
	for _, test := range tests {
		if got := term.output(t, test.command+" --no-headers"); !matches(test.want, got) {
			t.Errorf("%s printed\n%swant\n%s", test.command, got, test.want)
		}
	}

	days := strings.Split(strings.TrimSpace(term.output(t, "usage --by day --no-headers")), "\n")
	if len(days) < 3 || !slices.IsSorted(days) {
		t.Errorf("usage by day printed %q, want at least three days in order", days)
	}
}

func (term terminal) testWhy(t *testing.T) {
	byPod := term.output(t, "why pod/llm-0")
	if !strings.Contains(byPod, "PyTorchJob prod:ml/llm: failed") || !strings.Contains(byPod, "| Killed\n") {
		t.Errorf("given a pod, why printed\n%s", byPod)
	}

	byFullName := term.output(t, "why prod:ml/llm")
	if !strings.Contains(byFullName, "prod:ml/llm: failed") {
		t.Errorf("given the name that it prints, why printed\n%s", byFullName)
	}
}

func (term terminal) testPaging(t *testing.T) {
	seen := map[string]bool{}
	for line := range strings.Lines(term.output(t, "tasks -n batch --since 11h -o json")) {
		var task api.Task
		noError(t, json.Unmarshal([]byte(line), &task))
		if seen[task.ID] {
			t.Errorf("%s came twice", task.ID)
		}
		seen[task.ID] = true
	}
	if len(seen) != batchTasks {
		t.Errorf("got %d tasks, want %d", len(seen), batchTasks)
	}
}

// testHostileText runs commands that each print one record with hostileText in it.
func (term terminal) testHostileText(t *testing.T) {
	for _, command := range []string{"tasks -n ml", "alerts", "events -n ml", "usage -n vision --by user", "nodes"} {
		// In a table, the record stays on one line.
		table := term.output(t, command+" -o wide --no-headers")
		if strings.Count(table, "\n") != 1 || !strings.Contains(table, "second line") {
			t.Errorf("%s printed the table %q", command, table)
		}

		// In CSV, no cell starts as a formula does, and the comma and quotes stay inside their cell.
		sheet := term.output(t, command+" -o csv")
		rows := must(csv.NewReader(strings.NewReader(sheet)).ReadAll())(t)
		cells := "\n" + strings.Join(rows[1], "\n")
		hasFormula := strings.Contains(cells, "\n=")
		if len(rows) != 2 || hasFormula || !strings.Contains(cells, `, "quoted" second line`) {
			t.Errorf("%s printed the CSV %q", command, sheet)
		}

		// In JSON and YAML, a parser gets the text back unchanged.
		for _, format := range []string{"json", "yaml"} {
			printed := term.output(t, command+" -o "+format)
			var record any
			noError(t, yaml.Unmarshal([]byte(printed), &record))
			if !strings.Contains(fmt.Sprint(record), hostileText) {
				t.Errorf("%s -o %s printed %q", command, format, printed)
			}
		}
	}
}

func (term terminal) testRefusals(t *testing.T) {
	type refusal struct{ command, wantStderr string }

	usageErrors := []refusal{
		{command: "TASKWIRE_TOKEN= tasks", wantStderr: `.* needs a token: set TASKWIRE_TOKEN or --token`},
		{command: "usage --token " + secret + "-but-wrong", wantStderr: `.* does not know this token.*`},
		{command: "tasks --state broken", wantStderr: `taskwire: --state must be one of .*\(example: --state failed\)`},
		{command: "tasks -l a=b=c", wantStderr: `taskwire: --selector .*\(example: --selector .*`},
		{command: "usage --by colour", wantStderr: `taskwire: --by must be one of .*`},
		{command: "events --since 1h --until 2h", wantStderr: `taskwire: --since must not be later than .*`},
		{command: "nodes --at yesterday", wantStderr: `taskwire: --at: "yesterday" .* like 2h.*`},
		{command: "alerts -o xml", wantStderr: `taskwire: --output: "xml" .* csv`},
		{command: "archiver --database-url x --listen :0", wantStderr: `taskwire: --listen :0 is not loopback.*`},
		{command: "up --demo --listen :0", wantStderr: `taskwire: --listen :0 is not loopback.*`},
		{
			command:    "archiver --database-url x --keep-pods 0",
			wantStderr: `taskwire: --keep-pods: "0" .* like 36h or 90d`,
		},
	}
	failures := []refusal{
		{
			command:    "why llm --token " + teamToken,
			wantStderr: `taskwire: no task or pod in the archive matches "llm".*`,
		},
		{command: "tasks --server " + testenv.FreeAddr(t), wantStderr: `taskwire: cannot reach an archiver .*`},
		{command: "tasks " + strings.Repeat("long ", 16<<10), wantStderr: `taskwire: the request is too long .*`},
	}

	check := func(test refusal, wantExitCode int) {
		exitCode, stdout, stderr := term.run(t, test.command)
		if exitCode != wantExitCode || stdout != "" || !matches(test.wantStderr, stderr) {
			t.Errorf("%.80s: exit %d: %s%s", test.command, exitCode, stdout, stderr)
		}
	}
	for _, test := range usageErrors {
		check(test, exitUsage)
	}
	for _, test := range failures {
		check(test, exitFailure)
	}
}

// testCauseHint asks for two causes that no task has. Only "sandbox" is a real code.
func (term terminal) testCauseHint(t *testing.T) {
	const hint = "No cause has the code"

	const wantForOOM = hint + ` "oom". Did you mean oom_killed?`
	if _, _, stderr := term.run(t, "tasks --cause oom"); !strings.Contains(stderr, wantForOOM) {
		t.Errorf("for an unknown cause, tasks said %q", stderr)
	}
	if _, _, stderr := term.run(t, "tasks --cause sandbox"); strings.Contains(stderr, hint) {
		t.Errorf("for a known cause, tasks said %q", stderr)
	}
}

func (term terminal) testCompletion(t *testing.T) {
	// Cobra ends its answer with a directive, and 4 tells the shell not to offer file names.
	const noFileCompletion = `\n?:4`

	tests := []struct{ typed, want string }{
		{typed: "why ll", want: "llm"},
		{typed: "why ml/l", want: "ml/llm"},
		{typed: "why --token " + teamToken + " ll", want: ""},
		{typed: "tasks -n v", want: "vision"},
		{typed: "tasks --user a", want: "ann"},
		{typed: "tasks --user =", want: ""}, // The hostile user's name is not offered.
		{typed: "nodes g", want: "gpu-1"},
		{typed: "alerts --cluster p", want: "prod"},
		{typed: "usage --by user,k", want: "user,kind"},
		{typed: "events -o c", want: "csv"},
	}
	for _, test := range tests {
		if got := term.output(t, "__complete "+test.typed); !matches(test.want+noFileCompletion, got) {
			t.Errorf("%s offers %q, want %q", test.typed, got, test.want)
		}
	}
}

func (term terminal) testKubectlPlugin(t *testing.T) {
	printedPath := must(exec.Command("../../scripts/ensure-kubectl").Output())(t)
	kubectl := strings.TrimSpace(string(printedPath))

	// kubectl finds a plugin, and the program that completes its arguments, on PATH under these names.
	dir := t.TempDir()
	for _, name := range []string{"kubectl-taskwire", "kubectl_complete-taskwire"} {
		noError(t, os.Symlink(testenv.Binary(t), filepath.Join(dir, name)))
	}

	tests := []struct{ args, want string }{
		{args: "taskwire why llm -n ml", want: "ml/llm: failed"},
		{args: "taskwire tasks --help", want: "  kubectl taskwire tasks -n ml"},
		{args: "__complete taskwire why ll", want: "llm\n"},
	}
	for _, test := range tests {
		cmd := exec.Command(kubectl, strings.Fields(test.args)...)
		cmd.Env = append([]string{"PATH=" + dir, "HOME=" + dir}, term.env...)
		process := testenv.StartCmd(t, cmd)
		if process.Wait() != 0 || !strings.Contains(process.Stdout(), test.want) {
			t.Errorf("kubectl %s: %s%s", test.args, process.Stdout(), process.Stderr())
		}
	}
}
