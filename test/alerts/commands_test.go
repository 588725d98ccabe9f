package alerts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

func wantAll(t *testing.T, out string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(strings.Join(strings.Fields(out), " "), want) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
}

func TestAReloadRepeatsNothingAndANewSinkStartsWithTheOpenAlerts(t *testing.T) {
	r := newRig(t, "--stuck-grace", "0s")
	first, firstSink := r.hook("first")
	second, secondSink := r.hook("second")
	dead, deadSink := r.hook("dead")
	dead.down = true
	r.rules("sinks:" + firstSink + deadSink)
	n := r.start()
	r.stick("ml/over")
	r.mend("ml/over")
	r.stick("ml/open")
	first.want("opened ml/over", "resolved ml/over", "opened ml/open")

	r.rules("")
	n.awaitLog("rules.yaml is empty")
	r.rules("sinks:" + firstSink + "\nroutes: [{name: a, sinks: [frist]}]")
	n.awaitLog(`rules.yaml:3: there is no sink \"frist\": did you mean \"first\"?`)
	n.awaitMetric("rules_broken", 1)
	r.rules("sinks:" + secondSink + firstSink + deadSink + "\nrules: [{name: broken, on: pod, match: 1 / pod.restarts > 0}]")
	second.want("updated ml/open")
	r.mend("ml/open")
	second.want("updated ml/open", "resolved ml/open")
	dead.set(func() { dead.down = false })
	for _, s := range []*service{first, dead} {
		s.want("opened ml/over", "resolved ml/over", "opened ml/open", "resolved ml/open")
	}
	if broken, errors := n.metric("rules_broken"), n.metric(`rule_errors_total{rule="broken"}`); broken != 0 || errors != 1 {
		t.Errorf("rules_broken %v, rule_errors_total %v", broken, errors)
	}
}

func TestRulesCanBeTriedBeforeTheyPage(t *testing.T) {
	r := newRig(t)
	hook, sink := r.hook("team")
	r.rules("sinks:" + sink)
	n := r.start()
	r.fail("ml/a")
	r.fail("etl/b")
	hook.want("opened ml/a", "opened etl/b")
	n.Stop()
	end := func() uint64 { return must(r.js.Stream(t.Context(), events.Stream))(t).CachedInfo().State.LastSeq }
	before := end()

	const candidate = "../../examples/rules/teams.yaml"
	wantAll(t, r.run(0, "rules", "test", "--since", "7d", candidate),
		"critical: team 1 critical: ml-slack 1 Job ml/a", "candidate rules: 2 alerts; messages before digests: data-mail 1, ml-slack 1")
	wantAll(t, r.run(0, "rules", "test", "-o", "json"), must(events.Decode(hook.calls()[1].body))(t).ID)

	saved := filepath.Join(t.TempDir(), "events.json")
	must(0, os.WriteFile(saved, []byte(r.run(0, "tail", "--no-follow", "-o", "json", "-n", "etl")), 0o600))(t)
	wantAll(t, r.run(0, "rules", "explain", "--rules", candidate, saved), "pod.failed etl/b-0 rule failed: critical, one alert for task etl-b to data-mail, because route data matches")
	wantAll(t, r.run(2, "rules", "explain", candidate), "cannot read event 1")
	wantAll(t, r.run(0, "rules"), "name: crash-loop")

	r.start("--dry-run", "--rules", candidate).awaitLog(`"sinks":["data-mail"]`)
	if end() != before || len(hook.calls()) != 2 {
		t.Errorf("trying stored %d messages and sent %d", end()-before, len(hook.calls())-2)
	}
}

func TestCheckTriesWhatIsConfiguredAndSendsOnlyIfAsked(t *testing.T) {
	r := newRig(t)
	services := r.everyService()
	wantAll(t, r.run(0, "check"), "skipped Kubernetes", "no stream yet", "skipped Postgres", "ok sink teams (teams)")
	for kind, s := range services {
		if len(s.calls()) > 0 {
			t.Errorf("%s was called", kind)
		}
	}
	r.start().Stop()
	services["feishu"].script = []reply{services["feishu"].never}
	out := r.run(1, "check", "--send", "--database-url", testenv.Postgres(t))
	wantAll(t, out, "ok reading the stream", "ok Postgres at", "FAILED a test message to sink feishu (feishu): Feishu answered 19024", "1 of the checks failed")
	delete(services, "feishu")
	for _, s := range services {
		s.await("This is a test message")
	}
	services["pagerduty"].await(`"resolve"`)

	r.nats.Stop()
	r.rules("sinks: [{name: a, type: slack, url: {env: NO_SUCH_VARIABLE}}]")
	wantAll(t, r.run(2, "check"), "FAILED NATS at", "no servers available", "rules.yaml:1: sink a: the environment variable NO_SUCH_VARIABLE is empty")
}
