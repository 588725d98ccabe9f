package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/archive/explain"
	"github.com/taskwire/taskwire/internal/testenv/corpus"
	"github.com/taskwire/taskwire/pkg/events"
)

func askWhy(stdin []byte, args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = Main(append([]string{"why"}, args...), bytes.NewReader(stdin), &out, &errs)
	return status, out.String(), errs.String()
}

func TestWhyExplainsEveryRecordedTask(t *testing.T) {
	corpus.Each(t, func(t *testing.T, c corpus.Case) {
		for name, want := range c.Want.Tasks {
			status, out, errs := askWhy(nil, name, "--from", c.Path, "-o", "json")
			var story explain.Explanation
			if err := json.Unmarshal([]byte(out), &story); status != 0 || err != nil {
				t.Fatalf("%s: exit %d, %v: %s%s", name, status, err, out, errs)
			}
			if want.State != "" && string(story.State) != want.State || story.Summary == "" {
				t.Errorf("%s is %s (%q), want %s", name, story.State, story.Summary, want.State)
			}
			if want.Cause != "" && (story.Cause == nil || story.Cause.Code != events.CauseCode(want.Cause) || len(story.Advice) == 0) {
				t.Errorf("%s has cause %+v and advice %q, want %s", name, story.Cause, story.Advice, want.Cause)
			}
			if _, page, _ := askWhy(nil, story.Task.ID, "--from", c.Path); !strings.Contains(page, story.Summary) || strings.Count(page, "\n") > 24 {
				t.Errorf("by its id, %s gives:\n%s", name, page)
			}
		}
	})
}

func TestWhyTakesEveryWayOfNamingATask(t *testing.T) {
	c := corpus.Load(t, "indexed-job-one-rank-first")
	dump, err := os.ReadFile(c.Path)
	if err != nil {
		t.Fatal(err)
	}
	var story explain.Explanation
	for name := range c.Want.Tasks {
		_, out, errs := askWhy(dump, name, "--from", "-", "-o", "json")
		if err := json.Unmarshal([]byte(out), &story); err != nil {
			t.Fatal(err, errs)
		}
	}
	if story.Pod == nil || !story.Pod.First || story.Pod.Rank == nil || len(story.Followed) == 0 {
		t.Fatalf("the story is %+v", story)
	}
	task, pod := story.Task, story.Pod.Name
	for _, words := range []string{"JOB/" + task.Name, "jobs/" + task.Name, "job.batch/" + task.Name, task.Namespace + "/" + task.Name, pod, "pod/" + pod} {
		if status, page, errs := askWhy(nil, words, "--from", c.Path, "-n", task.Namespace); status != 0 || !strings.Contains(page, task.ID) {
			t.Errorf("%s: exit %d: %s%s", words, status, page, errs)
		}
	}
	for _, args := range [][]string{{"absent"}, {"deployment/" + task.Name}, {"job/"}, {task.Name, "-n", "elsewhere"}} {
		if status, page, errs := askWhy(nil, append(args, "--from", c.Path)...); status != 1 || page != "" || !strings.Contains(errs, "no task") {
			t.Errorf("%s: exit %d: %s%s", args, status, page, errs)
		}
	}
}

func TestWhyListsTheCandidates(t *testing.T) {
	const pods = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"train","namespace":"a","uid":"id-a","resourceVersion":"1"}}
{"apiVersion":"v1","kind":"Pod","metadata":{"name":"train","namespace":"b","uid":"id-b","resourceVersion":"2"}}`
	status, out, errs := askWhy([]byte(pods), "train", "--from", "-")
	if status != 1 || !strings.Contains(out, "id-a") || !strings.Contains(out, "id-b") || !strings.Contains(errs, "2 tasks match") {
		t.Errorf("exit %d: %s%s", status, out, errs)
	}
	if status, out, errs = askWhy([]byte(pods), "train", "--from", "-", "-n", "b"); status != 0 || !strings.Contains(out, "waiting for the scheduler") {
		t.Errorf("with a namespace, exit %d: %s%s", status, out, errs)
	}
}

func TestWhyRefusesBadUsage(t *testing.T) {
	for _, args := range [][]string{{}, {""}, {"a", "b"}, {"a", "--from", t.TempDir() + "/absent"}} {
		if status, _, errs := askWhy(nil, args...); status != 2 || errs == "" {
			t.Errorf("%q: exit %d: %s", args, status, errs)
		}
	}
}
