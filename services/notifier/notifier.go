// Package notifier is the service that turns events into alerts and delivers them.
//
// It works in two steps, with the stream in between. First it reads every event into the alerting core
// (internal/alerting), and publishes the alert events that result. Then one worker for each sink reads those back and
// sends them (internal/delivery and internal/sink, in this directory).
//
// The alerts, their deadlines and the read positions are stored together in the journal, so any number of replicas
// can run. One leads. The others follow its records, and one of them takes over when it stops.
//
// Read notifier.go first, then term.go, which is what the leader does. From there, consume.go is the first step and
// workers.go the second. backtest.go, check.go and silences.go serve `taskwire rules test`, `check` and `silence`.
package notifier

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/monitor"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/pkg/events"
)

// notifierRole is the role in the journal that the leading replica holds.
var notifierRole = journal.Role{
	Name:   journal.NotifierRole,
	Events: events.Filter{Kind: events.KindAlert}.Subject(),
}

// notifier is the state of one replica, whether it leads or stands by.
type notifier struct {
	cfg      Config
	status   *monitor.Status
	watchdog *monitor.Watchdog
	metrics  *metrics
	stream   *journal.Stream

	// loaded is the latest usable version of the rules file. reloaded is signalled when it is replaced.
	loaded   atomic.Pointer[loadedRules]
	reloaded chan struct{}
	// currentTerm is nil while the replica stands by.
	currentTerm atomic.Pointer[term]
	// loggedRuleErrors has, as its keys, the names of the rules whose failure has been logged since the last reload.
	loggedRuleErrors sync.Map
}

// Run works until ctx ends, and then returns nil. It waits for servers that are unavailable, so an error means that a
// setting is wrong.
func Run(ctx context.Context, cfg Config) error {
	cfg.Env = cfg.WithDefaults()
	n := &notifier{
		cfg:      cfg,
		status:   monitor.NewStatus(),
		reloaded: make(chan struct{}, 1),
	}
	n.metrics = newMetrics(cfg.Metrics, &n.currentTerm)
	n.watchdog = monitor.NewWatchdog(cfg.Env, n.metrics.stalled, n.status.Check)
	cfg.Ready(n.watchdog.Ready)

	loaded, err := cfg.load()
	if err != nil {
		return err
	}
	n.loaded.Store(loaded)

	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return n.watchRules(groupCtx) })
	group.Go(func() error { return n.connectAndRun(groupCtx) })
	group.Go(func() error {
		n.watchdog.Run(groupCtx)
		return nil
	})
	err = group.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// connectAndRun opens the stream, and then stands by and leads in turn until ctx ends.
func (n *notifier) connectAndRun(ctx context.Context) error {
	n.status.Waiting("waiting for NATS")
	stream, err := n.openStream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	n.stream = stream

	if n.cfg.DryRun {
		return n.dryRun(ctx)
	}
	var restarts retry.Restarts
	for {
		if err := restarts.Wait(ctx); err != nil {
			return err
		}
		err := n.standByAndLead(ctx)
		if !errors.Is(err, journal.ErrDeposed) || ctx.Err() != nil {
			return err
		}
		n.status.Waiting("standing by again: " + err.Error())
		n.cfg.Log.Warn().Err(err).Msg("standing by again")
	}
}

// openStream waits for NATS. It creates the stream if there is none, except in a dry run, which waits for that too.
func (n *notifier) openStream(ctx context.Context) (*journal.Stream, error) {
	if n.cfg.DryRun {
		return journal.OpenReadOnly(ctx, n.cfg.NATS, n.cfg.Log)
	}
	return journal.Open(ctx, n.cfg.NATS, n.cfg.Log)
}

// newCore returns an empty alerting core with the latest rules.
func (n *notifier) newCore() *alerting.Core {
	cfg := n.cfg.coreConfig(n.loaded.Load().rules)
	cfg.RuleFailed = n.reportRuleError
	return alerting.New(cfg)
}

// reportRuleError counts a failure of a rule's expression. A broken rule can fail on every event, so only its first
// failure is logged.
func (n *notifier) reportRuleError(rule string, err error) {
	n.metrics.ruleErrors.WithLabelValues(rule).Inc()

	_, alreadyLogged := n.loggedRuleErrors.LoadOrStore(rule, true)
	if !alreadyLogged {
		n.cfg.Log.Warn().Err(err).Str("rule", rule).
			Msg("a condition failed on an event and counts as false; further failures are only counted")
	}
}
