package alerting

import (
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// Config holds the rules and the waiting times. A zero duration means no wait,
// unless the field says otherwise.
type Config struct {
	// SchedulingGrace is how long a pod may be unschedulable before anyone is
	// told, so that an autoscaler or a preemption gets its turn first.
	SchedulingGrace time.Duration
	// StuckGrace is how long a pod may be unable to start, or to be created.
	StuckGrace time.Duration
	// RecoverAfter is how long a task must run with its failed pods replaced for
	// their alert to resolve.
	RecoverAfter time.Duration
	// ShortGap is the length under which a gap in a watch opens no alert.
	ShortGap time.Duration
	// SilentAfter is how long a cluster's heartbeats may stop before that opens an
	// alert. Zero means that it never does.
	SilentAfter time.Duration
	// RemindEvery is how often an open alert is sent again. Zero means never.
	RemindEvery time.Duration

	// Rules are the rules, routes and sinks in force. Nil means the built-in rules.
	Rules *rules.Set
	// Webhook says that the webhook sink that needs no rules file is configured.
	// The core must know, so that a newly added one is told of the open alerts.
	Webhook bool
	// RuleFailed, if set, is called for each expression that fails on an event.
	RuleFailed func(name string, err error)
}

// Defaults are the settings that most clusters want.
var Defaults = Config{
	SchedulingGrace: 2 * time.Minute,
	StuckGrace:      30 * time.Second,
	RecoverAfter:    5 * time.Minute,
	ShortGap:        time.Minute,
	SilentAfter:     time.Minute,
	RemindEvery:     4 * time.Hour,
}

// Core holds the open problems of every cluster. It is not safe for concurrent use.
type Core struct {
	cfg Config
	state

	// graceTimers hold back an alert, an update or a resolution for a short while.
	// They are apart from the others because Flush fires only these.
	graceTimers *timerQueue
	// expiryTimers are all the others: expiries, recoveries and reminders.
	expiryTimers *timerQueue
	heartbeats   heartbeats

	// now is the time of the event or timer that is being handled, in UTC.
	now time.Time
	// out collects the records that the current call will return.
	out []record.Record
}

// New returns a core with no problems.
func New(cfg Config) *Core {
	if cfg.Rules == nil {
		cfg.Rules = rules.Builtin()
	}
	return &Core{
		cfg:          cfg,
		state:        newState(),
		graceTimers:  newTimerQueue(),
		expiryTimers: newTimerQueue(),
		heartbeats:   heartbeats{lastSeen: map[string]time.Time{}},
	}
}

// Handle processes an event that was stored at now, and returns what changed.
// Timers that were due by then fire first, each at its own time, so the result
// does not depend on how far behind the reader is.
func (c *Core) Handle(e *events.Event, now time.Time) []record.Record {
	c.Tick(now)

	// Alert events are this core's own output, read back from the stream.
	if e.Type.Kind() != events.KindAlert {
		c.updateCluster(e)
		c.sendNotices(e)
		c.applyRules(e)
	}
	return c.out
}

// ruleInput wraps an event for a rule, a route or a silence to evaluate.
func (c *Core) ruleInput(e *events.Event) *rules.Input {
	return &rules.Input{
		Event:               e,
		ShortGap:            c.cfg.ShortGap,
		RecentInterruptions: c.recentInterruptions(e),
		Failed:              c.cfg.RuleFailed,
	}
}
