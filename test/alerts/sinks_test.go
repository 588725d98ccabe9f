package alerts

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// The fake services check the size of each request, so this test need only check what is in it.
func TestEverySinkGetsAWholeMessageAsTextWithinItsLimits(t *testing.T) {
	r := newRig(t, "--web-url", "https://example.com/", "--base-path", "/tools/taskwire")
	services := r.useEveryService()
	r.startNotifier()
	r.podFailsWithUnsafeOutput()

	wantTexts := []string{
		"gpu-17",
		"team-a",
		"exit",
		"CUDA is out of memory",
		"https://example.com/tools/taskwire/tasks/ml-llm",
	}
	ownerMention := regexp.MustCompile(`U42|@ada|<users/123`)
	for name, service := range services {
		body := service.waitForText("ml/llm").body
		if name == "signed" { // It gets the alert event as it is.
			if strings.Contains(body, "CUDA") {
				t.Errorf("log lines are in an alert event: %s", body)
			}
			continue
		}

		for _, want := range wantTexts {
			if !strings.Contains(body, want) {
				t.Errorf("%s lacks %q: %.1500s", name, want, body)
			}
		}
		if name == "pagerduty" { // It has no mentions and no markup.
			continue
		}

		if !ownerMention.MatchString(body) {
			t.Errorf("%s does not mention the owner: %.1500s", name, body)
		}
		for _, markup := range forbiddenMarkup(name) {
			if strings.Contains(body, markup) {
				t.Errorf("%s has an unescaped %s", name, markup)
			}
		}
	}
}

// forbiddenMarkup returns the parts of unsafeText, in their JSON form, that must not reach a chat unescaped.
func forbiddenMarkup(service string) []string {
	forbidden := []string{"<!channel>", `<at user_id=\"all`, "<users/all>", `\nBcc`, `\r`}
	if !strings.HasPrefix(service, "slack") { // Slack gets it as plain_text, where it mentions nobody.
		forbidden = append(forbidden, "@everyone")
	}
	if readsMarkdown := service == "discord" || service == "mattermost"; readsMarkdown {
		forbidden = append(forbidden, "``` [x]")
	}
	return forbidden
}

func TestEverySinkRetriesATemporaryErrorAndSkipsARefusal(t *testing.T) {
	r := newRig(t)
	services := r.useEveryService()
	for _, service := range services {
		service.replyNextWith(service.tryLater, service.refusal)
	}
	n := r.startNotifier()
	r.podFails("ml/first")
	r.podFails("ml/second")

	for name, service := range services {
		service.waitForText("ml/second")
		n.waitForMetric(deliveries(name, "sent"), 1)

		attempts := service.allAttempts()
		if len(attempts) != 3 || len(service.received()) != 1 {
			t.Errorf("%s: %d attempts and %d accepted, want 3 and 1", name, len(attempts), len(service.received()))
		} else if !strings.Contains(attempts[1].body, "ml/first") {
			t.Errorf("%s: the second attempt is not a retry of the first: %s", name, attempts[1].body)
		}
		if refused := n.metric(deliveries(name, "refused")); refused != 1 {
			t.Errorf("%s: %v refusals are counted, want one", name, refused)
		}
	}

	report := r.runCommand(exitOK, "check")
	if strings.Count(report, "it refused alert") != len(services) || !strings.Contains(report, "channel_not_found") {
		t.Errorf("check does not show every sink's refusal:\n%s", report)
	}
}

// The fake services check the rate of requests, so this test need only count the tasks in them.
func TestABurstOfFailuresStaysWithinEveryLimitWithEveryTaskAccountedFor(t *testing.T) {
	const (
		tasks       = 500
		podsPerTask = 10
		// singleMessages is the default of digestAfter.
		singleMessages = 10
		// PagerDuty takes each alert by itself, and 120 a minute. Waiting for this many reaches its second minute.
		tasksAtPagerDuty = 240
	)
	r := newRig(t)
	services := r.useEveryService()
	r.startNotifier()

	began := time.Now()
	for i := range tasks {
		task := fmt.Sprintf("team-%d/job%d", i%7, i)
		for rank := range podsPerTask {
			r.publish(events.PodFailed, podData(task, rank, events.StateFailed, events.CauseExitCode))
		}
	}

	for name, service := range services {
		want := tasks
		if name == "pagerduty" {
			want = tasksAtPagerDuty
		}
		waitFor(t, "every task at "+name, func() bool { return countTasks(t, service.received()) >= want })
		if name == "pagerduty" || name == "signed" { // These get no digests.
			continue
		}

		messages := service.received()
		if got := countTasks(t, messages); got != tasks {
			t.Errorf("%s was told of %d tasks, want %d", name, got, tasks)
		}
		digests := len(messages) - singleMessages
		mostDigests := max(1, int(time.Since(began).Minutes()))
		if digests < 1 || digests > mostDigests {
			t.Errorf("%s got %d messages, want ten and then a digest a minute", name, len(messages))
		}
	}
}

var (
	digestCount = regexp.MustCompile(`Many alerts at once: (\d+) new`)
	taskName    = regexp.MustCompile(`team-\d/job\d+`)
)

// countTasks adds up the tasks that had a message of their own and those that a digest counts as new.
func countTasks(t *testing.T, messages []request) int {
	named := map[string]bool{}
	inDigests := 0
	for _, msg := range messages {
		if match := digestCount.FindStringSubmatch(msg.body); match != nil {
			inDigests += must(strconv.Atoi(match[1]))(t)
		} else {
			named[taskName.FindString(msg.body)] = true
		}
	}
	return len(named) + inDigests
}

func TestASlackThreadOutlivesARestart(t *testing.T) {
	r := newRig(t, "--stuck-grace", "0s")
	slack := startFakeService(t, "slack-bot")
	slack.rateLimits = nil // A new process does not know when the old one last called.
	r.writeRules(fmt.Sprintf("sinks: [{name: s, type: slack-bot, url: %s, token: %s, channel: alerts}]",
		r.secretFile(slack.url), r.secretFile(token)))

	n := r.startNotifier()
	r.podGetsStuck("ml/a")
	opened := slack.waitForText("ml/a")
	n.Stop()

	r.startNotifier()
	r.podRuns("ml/a")
	resolved := slack.waitForText("resolved")

	if opened.field("thread_ts") != "" {
		t.Errorf("the first message is in a thread: %s", opened.body)
	}
	if resolved.field("thread_ts") != "1700.42" {
		t.Errorf("the resolution is not in the first message's thread: %s", resolved.body)
	}
	if got := len(slack.received()); got != 2 {
		t.Errorf("Slack got %d messages, want 2", got)
	}
}
