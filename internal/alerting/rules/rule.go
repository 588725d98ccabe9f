package rules

import (
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// Rule finds one kind of trouble. Each field comes from the key of the same name in
// the rules file, unless its comment names another. docs/rules.md describes the keys.
type Rule struct {
	Name     string
	Severity events.Severity
	// Group says which matches share one alert: ByTask, ByNode or ByCluster. If it is
	// empty, groupKey decides, and without that each object has an alert of its own.
	Group string
	Until Until

	// Wait is how long the trouble must last before its alert opens.
	Wait Wait
	// WaitWhileScaling is the wait while an autoscaler is adding nodes for the task.
	WaitWhileScaling time.Duration
	// Expire is how long after its last match the trouble ends.
	Expire time.Duration
	// Settle is how long the trouble must stay cleared before its alert resolves, so
	// that the alert does not flap.
	Settle time.Duration

	// ReplacesTaskAlert ("covers") makes a node's alert list the affected tasks, and
	// holds back their own alerts.
	ReplacesTaskAlert bool
	// OutlierThreshold ("standsOut") is how many tasks must match on this node alone
	// before its alert opens. They must also be over twice as many as on any other node.
	OutlierThreshold int
	// Says follows the object's name in the alert's title, as "keeps crashing" does.
	Says string
	// Sinks, unless it is nil, receive the rule's alerts whatever the routes say.
	Sinks []string

	// on lists the events that the rule is tried on. An entry is a whole kind, such as
	// "pod", or one type, such as "pod.failed".
	on []string
	// match is the rule's condition. Nil matches every event in on.
	match *Expr
	// groupKey is set if "group" is an expression. Events for which it gives the same
	// text share one alert.
	groupKey *Expr
	// count gives [Finding.Count].
	count *Expr

	// These four, where they are set, replace parts of the event's own cause.
	cause   events.CauseCode
	fault   events.Fault
	summary *Expr
	advice  string

	// continues ("continue") lets later rules be tried after this one has matched.
	continues bool
	disabled  bool
}

// The values of a rule's "group" that are not expressions.
const (
	ByTask    = "task"
	ByNode    = "node"
	ByCluster = "cluster"
)

// Until says what ends the trouble that a rule finds.
type Until string

// The ways in which trouble ends.
const (
	// Cleared trouble ends with the first event of its object that does not match.
	Cleared Until = "cleared"
	// Recovered trouble is a failure: it ends when its task has run well for a while.
	Recovered Until = "recovered"
	// Expired trouble ends when nothing has matched for [Rule.Expire].
	Expired Until = "expired"
)

// Wait is a duration, or the name of the flag that gives one.
type Wait struct {
	For  time.Duration
	Flag string
}

// The flags that a wait may name.
const (
	SchedulingGrace = "--scheduling-grace"
	StuckGrace      = "--stuck-grace"
)
