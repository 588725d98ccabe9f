package rules

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/cel-go/cel"
	"go.yaml.in/yaml/v3"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
	"github.com/taskwire/taskwire/pkg/events"
)

// defaultExpire is the expire of a rule that ends by expiring and gives none.
const defaultExpire = time.Hour

// defaultGroups holds the group of a new rule that gives none, by the kind of the first
// event that it is on. For the other kinds, each object has an alert of its own.
var defaultGroups = map[events.Kind]string{
	events.KindPod:     ByTask,
	events.KindTask:    ByTask,
	events.KindEvent:   ByTask,
	events.KindNode:    ByNode,
	events.KindWatcher: ByCluster,
}

// readRule reads one entry of the file's "rules". It is a new rule, or else changes to
// the built-in rule of the same name.
func (p *parser) readRule(node *yaml.Node) error {
	name, _ := yamlfile.Lookup(node, "name")
	rule, isNew := p.addRule(name)
	if err := p.ruleFields(rule).Read(node); err != nil {
		return err
	}
	if err := p.define("rule", rule.Name, node.Line); err != nil {
		return err
	}
	if len(rule.on) == 0 {
		return p.missingEventsError(rule.Name)
	}

	_, hasGroup := yamlfile.Lookup(node, "group")
	if isNew && !hasGroup {
		kind, _, _ := strings.Cut(rule.on[0], ".")
		rule.Group = defaultGroups[events.Kind(kind)]
	}
	if rule.Until == "" {
		rule.Until = rule.defaultUntil()
	}
	if rule.Until == Expired && rule.Expire == 0 {
		rule.Expire = defaultExpire
	}
	return rule.checkConsistency()
}

// addRule returns the rule that an entry with this name is to be read into. For the name
// of a built-in rule that is a copy, which keeps the original's place in the order.
func (p *parser) addRule(name string) (rule *Rule, isNew bool) {
	for i, original := range p.builtinRules {
		if original.Name == name {
			changed := *original
			p.builtinRules[i] = &changed
			return &changed, false
		}
	}
	rule = &Rule{Severity: events.SeverityWarning}
	p.set.Rules = append(p.set.Rules, rule)
	return rule, true
}

// ruleFields returns the keys that a rule may have.
func (p *parser) ruleFields(rule *Rule) yamlfile.Fields {
	return yamlfile.Fields{
		"name":     yamlfile.String(&rule.Name),
		"disabled": yamlfile.Bool(&rule.disabled),

		// Which events match.
		"on":       yamlfile.Strings(&rule.on, checkEventName),
		"match":    p.readExpr(&rule.match, cel.BoolType),
		"continue": yamlfile.Bool(&rule.continues),

		// Which matches share an alert.
		"group":     p.readGroup(rule),
		"covers":    yamlfile.Bool(&rule.ReplacesTaskAlert),
		"standsOut": yamlfile.Count(&rule.OutlierThreshold),

		// When the alert opens and ends.
		"wait":             readWait(&rule.Wait),
		"waitWhileScaling": readDuration(&rule.WaitWhileScaling),
		"until":            yamlfile.Enum(&rule.Until, "ending", string(Cleared), string(Recovered), string(Expired)),
		"expire":           readDuration(&rule.Expire),
		"settle":           readDuration(&rule.Settle),

		// What the alert says, and to whom.
		"severity": yamlfile.Enum(&rule.Severity, "severity", severities...),
		"cause":    yamlfile.Enum(&rule.cause, "cause", causes...),
		"fault":    yamlfile.Enum(&rule.fault, "fault", faults...),
		"summary":  p.readExpr(&rule.summary, cel.StringType),
		"count":    p.readExpr(&rule.count, cel.IntType),
		"says":     yamlfile.String(&rule.Says),
		"advice":   yamlfile.String(&rule.advice),
		"sinks":    p.readSinkNames(&rule.Sinks),
	}
}

func checkEventName(name string) error {
	return yamlfile.OneOf("event", name, eventNames())
}

// readExpr reads an expression that must give a value of resultType.
func (p *parser) readExpr(target **Expr, resultType *cel.Type) yamlfile.Reader {
	return p.readCompiled(target, resultType, func(source string) (*Expr, error) {
		return compile(source, resultType, p.origin)
	})
}

// readGroup reads "task", "node", "cluster" or an expression. Whichever it is replaces
// both fields, since the rule may be the copy of a built-in one.
func (p *parser) readGroup(rule *Rule) yamlfile.Reader {
	return func(node *yaml.Node) error {
		switch node.Value {
		case ByTask, ByNode, ByCluster:
			rule.Group = node.Value
			rule.groupKey = nil
			return nil
		default:
			rule.Group = ""
			return p.readExpr(&rule.groupKey, cel.StringType)(node)
		}
	}
}

// readWait reads a duration, or the name of a flag such as --stuck-grace.
func readWait(wait *Wait) yamlfile.Reader {
	return func(node *yaml.Node) error {
		*wait = Wait{} // The rule may be the copy of a built-in one.
		if strings.HasPrefix(node.Value, "--") {
			return yamlfile.Enum(&wait.Flag, "flag", SchedulingGrace, StuckGrace)(node)
		}
		return readDuration(&wait.For)(node)
	}
}

// missingEventsError is the error for a rule with no events. Such an entry may have been
// meant to change a built-in rule, so the error also suggests the nearest of those.
func (p *parser) missingEventsError(name string) error {
	// "failed" is first so that it wins a tie.
	builtinNames := append([]string{"failed"}, ruleNames(p.builtinRules)...)
	suggestion := yamlfile.OneOf("built-in rule", name, builtinNames)
	if suggestion == nil {
		return fmt.Errorf(`"on" is empty: to turn the built-in rule %s off, write "disabled: true" instead`, name)
	}
	return fmt.Errorf(`a new rule needs its events, like "on: [pod.failed]"; and %w`, suggestion)
}

// defaultUntil is how a rule's trouble ends if the rule does not say.
func (r *Rule) defaultUntil() Until {
	if r.Expire > 0 || slices.ContainsFunc(r.on, isOneOff) {
		return Expired
	}
	return Cleared
}

// isOneOff reports whether an entry of "on" stands for things that happen once, which no
// later event can clear. That is so for a single type such as "pod.restarted", for
// Kubernetes Events and for the watcher's own events. In contrast, a rule that is on
// "pod" sees every change of a pod, and so also sees the trouble end.
func isOneOff(on string) bool {
	isSingleType := strings.Contains(on, ".")
	return isSingleType || on == string(events.KindEvent) || on == string(events.KindWatcher)
}

// checkConsistency refuses keys that do not work together.
func (r *Rule) checkConsistency() error {
	waits := r.Wait != Wait{}
	alertsPerTaskAtOnce := r.Group == ByTask && !waits
	if r.Until == Recovered && !alertsPerTaskAtOnce {
		return errors.New(`"until: recovered" follows a task and tells at once: remove group and wait`)
	}

	collectsTasksOfNode := r.ReplacesTaskAlert || r.OutlierThreshold > 0
	expiresPerNode := r.Group == ByNode && r.Until == Expired
	if collectsTasksOfNode && !expiresPerNode {
		return errors.New(`covers and standsOut need "group: node" and an expire`)
	}

	if r.Until == Expired && r.Wait.For >= r.Expire {
		return fmt.Errorf("what matches expires after %s, before its wait is over: give a longer expire", r.Expire)
	}
	return nil
}
