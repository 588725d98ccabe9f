package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/archive/explain"
	"github.com/taskwire/taskwire/internal/testenv/corpus"
)

// commandResult is how a command ended, and what it printed.
type commandResult struct {
	status int
	stdout string
	stderr string
}

func (r commandResult) String() string {
	return fmt.Sprintf("exit %d: %s%s", r.status, r.stdout, r.stderr)
}

// runWhy runs `taskwire why` in this process.
func runWhy(stdin string, args ...string) commandResult {
	var stdout, stderr strings.Builder
	status := Main(append([]string{"why"}, args...), strings.NewReader(stdin), &stdout, &stderr)
	return commandResult{status: status, stdout: stdout.String(), stderr: stderr.String()}
}

// explainAsJSON runs `taskwire why -o json`, which must succeed, and decodes its answer.
func explainAsJSON(t *testing.T, stdin string, args ...string) explain.Explanation {
	t.Helper()
	result := runWhy(stdin, append(args, "-o", "json")...)
	var explanation explain.Explanation
	err := json.Unmarshal([]byte(result.stdout), &explanation)
	if result.status != exitOK || err != nil {
		t.Fatalf("%s: %v, %s", args, err, result)
	}
	return explanation
}

func TestWhyExplainsEveryRecordedTask(t *testing.T) {
	const screenLines = 24
	corpus.Each(t, func(t *testing.T, recording corpus.Case) {
		for name, want := range recording.Want.Tasks {
			got := explainAsJSON(t, "", name, "--from", recording.Path)

			if got.Summary == "" {
				t.Errorf("%s has no summary", name)
			}
			if want.State != "" && string(got.State) != want.State {
				t.Errorf("%s is %s (%q), want %s", name, got.State, got.Summary, want.State)
			}
			if want.Cause != "" {
				hasCause := got.Cause != nil && string(got.Cause.Code) == want.Cause
				if !hasCause || len(got.Advice) == 0 {
					t.Errorf("%s has cause %+v and advice %q, want %s", name, got.Cause, got.Advice, want.Cause)
				}
			}

			page := runWhy("", got.Task.ID, "--from", recording.Path).stdout
			if !strings.Contains(page, got.Summary) || strings.Count(page, "\n") > screenLines {
				t.Errorf("by its id, %s gives:\n%s", name, page)
			}
		}
	})
}

func TestWhyTakesEveryWayOfNamingATask(t *testing.T) {
	recording := corpus.Load(t, "indexed-job-one-rank-first")
	content, err := os.ReadFile(recording.Path)
	if err != nil {
		t.Fatal(err)
	}
	var explanation explain.Explanation
	for name := range recording.Want.Tasks {
		explanation = explainAsJSON(t, string(content), name, "--from", "-")
	}
	task, pod := explanation.Task, explanation.Pod
	if pod == nil || !pod.First || pod.Rank == nil || len(explanation.Followed) == 0 {
		t.Fatalf("the explanation is %+v", explanation)
	}

	for _, name := range []string{
		"JOB/" + task.Name,
		"jobs/" + task.Name,
		"job.batch/" + task.Name,
		task.Namespace + "/" + task.Name,
		pod.Name,
		"pod/" + pod.Name,
	} {
		result := runWhy("", name, "--from", recording.Path, "-n", task.Namespace)
		if result.status != exitOK || !strings.Contains(result.stdout, task.ID) {
			t.Errorf("%s should find the task: %s", name, result)
		}
	}

	for _, args := range [][]string{
		{"absent"},
		{"deployment/" + task.Name},
		{"job/"},
		{task.Name, "-n", "elsewhere"},
	} {
		result := runWhy("", append(args, "--from", recording.Path)...)
		if result.status != exitFailure || result.stdout != "" || !strings.Contains(result.stderr, "no task") {
			t.Errorf("%s should find no task: %s", args, result)
		}
	}
}

func TestWhyListsTheCandidatesForAnAmbiguousName(t *testing.T) {
	const pods = `
{"apiVersion":"v1","kind":"Pod","metadata":{"name":"train","namespace":"a","uid":"id-a","resourceVersion":"1"}}
{"apiVersion":"v1","kind":"Pod","metadata":{"name":"train","namespace":"b","uid":"id-b","resourceVersion":"2"}}`

	result := runWhy(pods, "train", "--from", "-")
	listsBoth := strings.Contains(result.stdout, "id-a") && strings.Contains(result.stdout, "id-b")
	if result.status != exitFailure || !listsBoth || !strings.Contains(result.stderr, "2 tasks match") {
		t.Errorf("with no namespace, %s", result)
	}

	result = runWhy(pods, "train", "--from", "-", "-n", "b")
	if result.status != exitOK || !strings.Contains(result.stdout, "waiting for the scheduler") {
		t.Errorf("with a namespace, %s", result)
	}
}

func TestWhyRefusesBadUsage(t *testing.T) {
	for problem, args := range map[string][]string{
		"no task":        {},
		"an empty name":  {""},
		"two tasks":      {"a", "b"},
		"a missing file": {"a", "--from", t.TempDir() + "/absent"},
	} {
		result := runWhy("", args...)
		if result.status != exitBadUsage || result.stderr == "" {
			t.Errorf("with %s, %s", problem, result)
		}
	}
}
