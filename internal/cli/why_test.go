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
		"no task":             {},
		"an empty name":       {""},
		"two tasks":           {"a", "b"},
		"interruption 0":      {"a", "--from", "-", "--interruption", "0"},
		"a word for a number": {"a", "--from", "-", "--interruption", "last"},
		"a missing file":      {"a", "--from", t.TempDir() + "/absent"},
	} {
		result := runWhy("", args...)
		if result.status != exitBadUsage || result.stderr == "" {
			t.Errorf("with %s, %s", problem, result)
		}
	}
}

func TestWhyTellsTheStoryOfARestartedTask(t *testing.T) {
	for _, tc := range []struct {
		recording string
		args      []string
		want      []string
		unwanted  []string
	}{
		{
			recording: "jobset-three-different-failures",
			args:      []string{"llm"},
			want: []string{
				"ValueError", "2 in all: 1 oom_killed, 1 node_lost", "rank 0, on node gpu-c4, down for 2 min",
			},
			unwanted: []string{"ran out of memory", "node that was lost", "Node trouble"},
		},
		{
			recording: "jobset-three-different-failures",
			args:      []string{"llm", "--interruption", "1"},
			want:      []string{"interruption 1 of 2", "ran out of memory", "llm-workers-0-1-vrzsg"},
			unwanted:  []string{"ValueError"},
		},
		{
			recording: "jobset-restart-then-succeeds",
			args:      []string{"llm"},
			want:      []string{"It succeeded, after 1 interruption."},
			unwanted:  []string{"First to fail", "Last lines", "Then"},
		},
		{
			recording: "jobset-restart-then-succeeds",
			args:      []string{"llm", "--interruption", "1"},
			want:      []string{"workers rank 3", "| [rank3]: FloatingPointError: loss is NaN"},
		},
		{
			recording: "pytorch-onfailure-recovers",
			args:      []string{"bert"},
			want:      []string{"1 in all: 1 oom_killed"},
			unwanted:  []string{"First to fail"},
		},
		{
			recording: "kueue-preempted-then-succeeds",
			args:      []string{"sweep", "--interruption", "1"},
			want:      []string{"Its queue preempted it"},
			unwanted:  []string{"First to fail"},
		},
		{
			recording: "kueue-deactivated-after-requeues",
			args:      []string{"distill"},
			want:      []string{"trainer:1-typo", "Check the image's name", "spec.active"},
			unwanted:  []string{"Run it again", "for evicted", "Last lines"},
		},
		{
			recording: "kueue-deactivated-by-hand",
			args:      []string{"ablation"},
			want:      []string{"It is suspended"},
			unwanted:  []string{"evict", "Interruptions"},
		},
	} {
		path := corpus.Operators.Load(t, tc.recording).Path
		result := runWhy("", append(tc.args, "--from", path)...)
		for _, text := range tc.want {
			if !strings.Contains(result.stdout, text) {
				t.Errorf("in %s, %s lacks %q: %s", tc.recording, tc.args, text, result)
			}
		}
		for _, text := range tc.unwanted {
			if strings.Contains(result.stdout, text) {
				t.Errorf("in %s, %s has %q: %s", tc.recording, tc.args, text, result)
			}
		}
	}
}

func TestWhySaysWhichInterruptionsThereAre(t *testing.T) {
	path := corpus.Operators.Load(t, "kueue-preempted-then-succeeds").Path
	for task, want := range map[string]string{"sweep": "its latest is number 1", "urgent": "has had no interruptions"} {
		result := runWhy("", task, "--from", path, "--interruption", "2")
		if result.status != exitFailure || result.stdout != "" || !strings.Contains(result.stderr, want) {
			t.Errorf("for %s, %s", task, result)
		}
	}
}
