package alerts

import "testing"

func TestAReloadRepeatsNothingAndANewSinkStartsWithTheOpenAlerts(t *testing.T) {
	r := newRig(t, "--stuck-grace", "0s")
	first, firstYAML := r.webhookSink("first")
	added, addedYAML := r.webhookSink("second")
	down, downYAML := r.webhookSink("dead")
	down.setDown(true)
	r.writeRules("sinks:" + firstYAML + downYAML)
	n := r.startNotifier()
	r.podGetsStuck("ml/over")
	r.podRuns("ml/over")
	r.podGetsStuck("ml/open")
	first.wantAlerts("opened ml/over", "resolved ml/over", "opened ml/open")

	// An empty file and a file with a typo are both rejected.
	r.writeRules("")
	n.waitForLog("rules.yaml is empty")
	r.writeRules("sinks:" + firstYAML + "\nroutes: [{name: a, sinks: [frist]}]")
	n.waitForLog(`rules.yaml:3: there is no sink \"frist\": did you mean \"first\"?`)
	n.waitForMetric("rules_broken", 1)

	// A good file adds a sink, and a rule that divides by zero on the next pod event.
	const failingRule = "\nrules: [{name: broken, on: pod, match: 1 / pod.restarts > 0}]"
	r.writeRules("sinks:" + addedYAML + firstYAML + downYAML + failingRule)
	added.wantAlerts("updated ml/open")
	r.podRuns("ml/open")
	added.wantAlerts("updated ml/open", "resolved ml/open")

	// The older sinks get each event once, even the one that was down through all the reloads.
	down.setDown(false)
	for _, webhook := range []*fakeService{first, down} {
		webhook.wantAlerts("opened ml/over", "resolved ml/over", "opened ml/open", "resolved ml/open")
	}
	if broken := n.metric("rules_broken"); broken != 0 {
		t.Errorf("rules_broken is %v, want 0", broken)
	}
	if failures := n.metric(`rule_errors_total{rule="broken"}`); failures != 1 {
		t.Errorf("rule_errors_total is %v, want 1", failures)
	}
}
