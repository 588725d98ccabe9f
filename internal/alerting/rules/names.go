package rules

import (
	"slices"

	"github.com/taskwire/taskwire/internal/util/vocabulary"
	"github.com/taskwire/taskwire/pkg/events"
)

// The verbs that rules treat specially.
const (
	// failedVerb ends the types pod.failed and task.failed.
	failedVerb = "failed"
	// heartbeatVerb ends watcher.heartbeat, which is routine and never matches a rule.
	heartbeatVerb = "heartbeat"
	// silentVerb ends watcher.silent. No watcher publishes that: the notifier makes it
	// up when a watcher's heartbeats have stopped.
	silentVerb = "silent"
)

// interruptedEvent is how a rule's "on" names the event that announces an interruption.
const interruptedEvent = "task.interrupted"

// ruleKinds are the kinds of event that a rule can be on. Alerts are for routes to
// match. Logs are left out so that no rule can copy their lines into an alert.
var ruleKinds = slices.DeleteFunc(slices.Clone(vocabulary.Kinds), func(kind events.Kind) bool {
	return kind == events.KindAlert || kind == events.KindLog
})

// The values that a rule's keys of these names can have.
var (
	severities = vocabulary.Strings(vocabulary.Severities)
	causes     = vocabulary.Strings(vocabulary.Causes)
	faults     = vocabulary.Strings(vocabulary.Faults)
)

// enumValues lists the values of the fields that have only a fixed few. An expression
// may compare such a field with nothing else, because a typo there would make a
// condition that is silently never true.
var enumValues = map[string][]string{
	"kind":           append(vocabulary.Strings(ruleKinds), string(events.KindAlert)),
	"alert.severity": severities,
	"cause.code":     causes,
	"cause.fault":    faults,
	"pod.state":      vocabulary.Strings(vocabulary.PodStates),
	"task.state":     vocabulary.Strings(vocabulary.TaskStates),

	"interruption.cause.code":  causes,
	"interruption.cause.fault": faults,
}

// eventNames returns what a rule's "on" may list: each kind, such as "pod", followed by
// its types, such as "pod.failed".
func eventNames() []string {
	var names []string
	for _, kind := range slices.Sorted(slices.Values(ruleKinds)) {
		verbs := vocabulary.Verbs(kind)
		if kind == events.KindWatcher {
			verbs = slices.DeleteFunc(verbs, func(verb string) bool { return verb == heartbeatVerb })
			verbs = append(verbs, silentVerb)
		}

		names = append(names, string(kind))
		for _, verb := range verbs {
			names = append(names, string(kind)+"."+verb)
		}
	}
	return names
}
