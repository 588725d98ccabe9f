package alerts

import (
	"path/filepath"
	"testing"

	"github.com/taskwire/taskwire/internal/testenv"
)

func TestRulesCanBeTriedBeforeTheyPage(t *testing.T) {
	const candidate = "../../examples/rules/teams.yaml"
	r := newRig(t)
	webhook, sinkYAML := r.webhookSink("team")
	r.writeRules("sinks:" + sinkYAML)
	n := r.startNotifier()
	r.podFails("ml/a")
	r.podFails("etl/b")
	webhook.wantAlerts("opened ml/a", "opened etl/b")
	n.Stop()
	endBefore := r.streamState().LastSeq

	// A backtest compares the candidate with the present rules, and gives the same events as the real notifier did.
	wantPhrases(t, r.runCommand(exitOK, "rules", "test", "--since", "7d", candidate),
		"critical: team 1 critical: ml-slack 1 Job ml/a",
		"candidate rules: 2 alerts; messages before digests: data-mail 1, ml-slack 1",
	)
	wantPhrases(t, r.runCommand(exitOK, "rules", "test", "-o", "json"), webhook.receivedEvents()[1].ID)

	// `rules explain` reads what `tail` prints, and refuses a file that is not events.
	savedEvents := filepath.Join(t.TempDir(), "events.json")
	writeFile(t, savedEvents, r.runCommand(exitOK, "tail", "--no-follow", "-o", "json", "-n", "etl"))
	wantPhrases(t, r.runCommand(exitOK, "rules", "explain", "--rules", candidate, savedEvents),
		"pod.failed etl/b-0 rule failed: critical, one alert for task etl-b to data-mail, because route data matches",
	)
	wantPhrases(t, r.runCommand(exitUsage, "rules", "explain", candidate), "cannot read event 1")
	wantPhrases(t, r.runCommand(exitOK, "rules"), "name: crash-loop")

	dryRun := r.startNotifier("--dry-run", "--rules", candidate)
	dryRun.waitForLog(`"sinks":["data-mail"]`)

	if end := r.streamState().LastSeq; end != endBefore {
		t.Errorf("trying the rules stored %d messages", end-endBefore)
	}
	if sent := len(webhook.received()); sent != 2 {
		t.Errorf("trying the rules sent %d messages", sent-2)
	}
}

func TestCheckTriesWhatIsConfiguredAndSendsOnlyIfAsked(t *testing.T) {
	r := newRig(t)
	services := r.useEveryService()

	wantPhrases(t, r.runCommand(exitOK, "check"),
		"skipped Kubernetes",
		"no stream yet",
		"skipped Postgres",
		"ok sink teams (teams)",
	)
	for name, service := range services {
		if len(service.received()) > 0 {
			t.Errorf("%s was called without --send", name)
		}
	}

	// With --send, every sink gets a test message, and one refuses it.
	r.startNotifier().Stop() // This creates the stream.
	feishu := services["feishu"]
	feishu.replyNextWith(feishu.refusal)
	wantPhrases(t, r.runCommand(exitFailed, "check", "--send", "--database-url", testenv.Postgres(t)),
		"ok reading the stream",
		"ok Postgres at",
		"FAILED a test message to sink feishu (feishu): Feishu answered 19024",
		"1 of the checks failed",
	)
	for _, service := range services {
		if service != feishu {
			service.waitForText("This is a test message")
		}
	}
	services["pagerduty"].waitForText(`"resolve"`)

	// A server that is down does not hide a setting that is wrong.
	r.nats.Stop()
	r.writeRules("sinks: [{name: a, type: slack, url: {env: NO_SUCH_VARIABLE}}]")
	wantPhrases(t, r.runCommand(exitUsage, "check"),
		"FAILED NATS at",
		"no servers available",
		"rules.yaml:1: sink a: the environment variable NO_SUCH_VARIABLE is empty",
	)
}
