package alerts

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestFailoverRepeatsNothingAndKeepsAlertsTimersAndSilences(t *testing.T) {
	waysToEnd := map[string]func(notifier){
		"stop": func(n notifier) { n.Stop() },
		"kill": func(n notifier) { n.Kill() },
	}
	for name, end := range waysToEnd {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "--stuck-grace", "0s", "--scheduling-grace", "8s")
			webhook, sinkYAML := r.webhookSink("team")
			r.writeRules("sinks:" + sinkYAML)

			// The first leader is left with a silence, an open alert, and a grace period that is still running.
			leader := r.startNotifier()
			silenceID := strings.TrimSpace(r.runCommand(exitOK,
				"silence", "add", `namespace == "quiet"`, "--for", "1h", "--comment", "upgrade", "--author", "ada"))
			r.podGetsStuck("ml/open")
			webhook.wantAlerts("opened ml/open")
			leader.waitForCursor("team")
			waiting := podData("ml/waiting", 0, events.StateUnschedulable, events.CauseUnschedulable)
			r.publish(events.PodUnschedulable, waiting)
			r.startNotifier()
			end(leader)

			// Its successor ends the grace period, keeps to the silence, and resolves the open alert.
			webhook.wantAlerts("opened ml/open", "opened ml/waiting")
			r.podGetsStuck("quiet/a")
			r.podRuns("ml/open")
			webhook.wantAlerts("opened ml/open", "opened ml/waiting", "resolved ml/open")
			wantPhrases(t, r.runCommand(exitOK, "silence"), silenceID, "ada", "upgrade")

			// Ending the silence lets its alert through, and works only once.
			r.runCommand(exitOK, "silence", "end", silenceID)
			webhook.wantAlerts("opened ml/open", "opened ml/waiting", "resolved ml/open", "updated quiet/a")
			r.runCommand(exitUsage, "silence", "end", silenceID)
		})
	}
}

func TestAPausedLeaderThatWakesSendsNothing(t *testing.T) {
	r := newRig(t)
	leadersWebhook := startFakeService(t, "webhook")
	standbysWebhook := startFakeService(t, "webhook")
	leadersWebhook.setDown(true)
	leader := r.startNotifier("--webhook-url", leadersWebhook.url)
	r.startNotifier("--webhook-url", standbysWebhook.url)

	// After five failures the leader spends nearly all its time between tries, so that is where it is paused.
	r.podFails("ml/a")
	leader.waitForMetric(deliveries("webhook", "failed"), 5)
	leader.Signal(syscall.SIGSTOP)
	standbysWebhook.wantAlerts("opened ml/a")

	leadersWebhook.setDown(false)
	leader.Signal(syscall.SIGCONT)
	leader.waitForLog("standing by again")
	if sent := len(leadersWebhook.received()); sent > 0 {
		t.Errorf("the old leader sent %d alerts", sent)
	}
	if leads := leader.metric("leader"); leads != 0 {
		t.Errorf("the old leader's leader metric is %v", leads)
	}
}

func TestAStopDoesNotWaitForASinkThatHangs(t *testing.T) {
	r := newRig(t)
	called := make(chan struct{}, 10)
	release := make(chan struct{})
	hanging := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		called <- struct{}{}
		<-release
	}))
	t.Cleanup(hanging.Close)
	defer close(release)

	n := r.startNotifier("--webhook-url", hanging.URL)
	r.podFails("ml/a")
	waitFor(t, "the sink to be called", func() bool { return len(called) > 0 })
	if exit := n.Stop(); exit != exitOK {
		t.Errorf("exit %d:\n%s", exit, n.Stderr())
	}
	if strings.Contains(n.Stderr(), "waiting for the sink") {
		t.Errorf("the abandoned call was logged as the sink's failure:\n%s", n.Stderr())
	}

	// The abandoned alert is not lost.
	webhook := startFakeService(t, "webhook")
	r.startNotifier("--webhook-url", webhook.url)
	webhook.wantAlerts("opened ml/a")
}
