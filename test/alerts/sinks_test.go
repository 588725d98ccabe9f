package alerts

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

const hostile = "<!channel> @everyone <at user_id=\"all\"></at> <users/all> ``` [x](http://x) & <b>\r\nBcc: evil@example.com"

// failLoudly fails a task with too much to say, all of it hostile.
func (r *rig) failLoudly() {
	d := podOf("ml/llm", 0, events.StateFailed, events.CauseExitCode)
	d.Task.Annotations, d.Task.User = map[string]string{"taskwire.io/owner": "ada, channel"}, "team-a"
	d.Cause.Container, d.Cause.Node, d.Cause.Summary, d.Cause.Message = "trainer", "gpu-17", hostile, strings.Repeat("界<&", 2000)
	lines := append(slices.Repeat([]string{strings.Repeat("界&*", 1000)}, 50), hostile, "CUDA is out of memory")
	r.publish(events.LogCaptured, events.Data{Namespace: "ml", Task: d.Task, Log: &events.Log{Name: d.Pod.Name, PodUID: d.Pod.UID, Container: "trainer", Lines: lines}})
	r.publish(events.PodFailed, d) // Last, so that a slow machine cannot outlast the wait for the log.
}

func TestEverySinkGetsAWholeMessageAsTextWithinItsLimits(t *testing.T) {
	r := newRig(t, "--web-url", "https://taskwire.example.com/")
	services := r.everyService()
	r.start()
	r.failLoudly()
	for kind, s := range services {
		body := string(s.await("ml/llm").body)
		if kind == "signed" {
			if strings.Contains(body, "CUDA") {
				t.Errorf("log lines are in an alert event: %s", body)
			}
			continue
		}
		for _, want := range []string{"gpu-17", "team-a", "exit", "CUDA is out of memory", "https://taskwire.example.com/tasks/ml-llm"} {
			if !strings.Contains(body, want) {
				t.Errorf("%s lacks %q: %.1500s", kind, want, body)
			}
		}
		if kind == "pagerduty" { // It has no markup.
			continue
		}
		if !regexp.MustCompile(`U42|@ada|<users/123`).MatchString(body) {
			t.Errorf("%s does not mention the owner: %.1500s", kind, body)
		}
		live := []string{"<!channel>", `<at user_id=\"all`, "<users/all>", `\nBcc`, `\r`}
		if !strings.HasPrefix(kind, "slack") { // There it is plain_text.
			live = append(live, "@everyone")
		}
		if kind == "discord" || kind == "mattermost" {
			live = append(live, "``` [x]")
		}
		for _, markup := range live {
			if strings.Contains(body, markup) {
				t.Errorf("%s has a live %s", kind, markup)
			}
		}
	}
}

func TestEverySinkTellsLaterFromNever(t *testing.T) {
	r := newRig(t)
	services := r.everyService()
	for _, s := range services {
		s.script = []reply{s.later, s.never}
	}
	n := r.start()
	r.fail("ml/first")
	r.fail("ml/second")
	for kind, s := range services {
		s.await("ml/second")
		n.awaitMetric(`deliveries_total{result="sent",sink="`+kind+`"}`, 1)
		s.set(func() {
			if len(s.tried) != 3 || len(s.taken) != 1 || !strings.Contains(string(s.tried[1].body), "ml/first") {
				t.Errorf("%s: %d tries, %d taken", kind, len(s.tried), len(s.taken))
			}
		})
		if refused := n.metric(`deliveries_total{result="refused",sink="` + kind + `"}`); refused != 1 {
			t.Errorf("%s: %v refusals counted", kind, refused)
		}
	}
	if out := r.run(0, "check"); strings.Count(out, "it refused alert") != len(services) || !strings.Contains(out, "channel_not_found") {
		t.Errorf("check shows:\n%s", out)
	}
}

func TestAStormStaysWithinEveryLimitWithEveryTaskAccountedFor(t *testing.T) {
	r := newRig(t)
	services := r.everyService()
	r.start()
	began := time.Now()
	for task := range 500 {
		for rank := range 10 {
			r.publish(events.PodFailed, podOf(fmt.Sprintf("team-%d/job%d", task%7, task), rank, events.StateFailed, events.CauseExitCode))
		}
	}
	digest, single := regexp.MustCompile(`Many alerts at once: (\d+) new`), regexp.MustCompile(`team-\d/job\d+`)
	for kind, s := range services {
		want := 500
		if kind == "pagerduty" { // It takes each alert by itself, and 120 a minute. This is into its second minute.
			want = 240
		}
		accounted := 0
		await(t, "every task at "+kind, func() bool {
			named, counted := map[string]bool{}, 0
			for _, c := range s.calls() {
				if found := digest.FindSubmatch(c.body); found != nil {
					counted += must(strconv.Atoi(string(found[1])))(t)
				} else {
					named[string(single.Find(c.body))] = true
				}
			}
			accounted = len(named) + counted
			return accounted >= want
		})
		most := 10 + max(1, int(time.Since(began).Minutes()))
		if people := kind != "pagerduty" && kind != "signed"; people && (accounted != 500 || len(s.calls()) < 11 || len(s.calls()) > most) {
			t.Errorf("%s: %d tasks in %d messages, want ten and a digest a minute", kind, accounted, len(s.calls()))
		}
	}
}

func TestASlackThreadOutlivesARestart(t *testing.T) {
	r := newRig(t, "--stuck-grace", "0s")
	slack := serve(t, "slack-bot")
	slack.rates = nil // A new process does not know when the old one last called.
	r.rules(fmt.Sprintf("sinks: [{name: s, type: slack-bot, url: %s, token: %s, channel: alerts}]", r.secret(slack.url), r.secret(token)))
	n := r.start()
	r.stick("ml/a")
	first := slack.await("ml/a")
	n.Stop()
	r.start()
	r.mend("ml/a")
	if last := slack.await("resolved"); first.field("thread_ts") != "" || last.field("thread_ts") != "1700.42" || len(slack.calls()) != 2 {
		t.Errorf("%s\n%s", first.body, last.body)
	}
}
