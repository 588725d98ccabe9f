// Package notifier decides which events deserve an alert, publishes the alerts
// to the stream, and delivers them.
//
// Its alerts, their deadlines and its read position are stored together in the
// journal, so any number of replicas can run: one works, and the rest follow.
package notifier

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/monitor"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

var role = journal.Role{Name: "notifier", Events: events.Filter{Kind: events.KindAlert}.Subject()}

type notifier struct {
	cfg     Config
	status  *monitor.Status
	metrics *metrics
	stream  *journal.Stream

	setup    atomic.Pointer[setup]
	reloaded chan struct{}
	leading  atomic.Pointer[term]
	// failing has the rules whose failure has been logged.
	failing sync.Map
}

// Run works until ctx ends, and then returns nil. It waits for servers that are
// away, so an error means that a setting is wrong.
func Run(ctx context.Context, cfg Config) error {
	cfg.Env = cfg.WithDefaults()
	n := &notifier{cfg: cfg, status: monitor.NewStatus(cfg.Ready), reloaded: make(chan struct{}, 1)}
	n.metrics = newMetrics(cfg.Metrics, &n.leading)
	first, err := cfg.load()
	if err != nil {
		return err
	}
	n.setup.Store(first)
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return n.watchRules(running) })
	group.Go(func() error { return n.run(running) })
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (n *notifier) run(ctx context.Context) (err error) {
	n.status.Waiting("waiting for NATS")
	open := journal.Open
	if n.cfg.DryRun {
		open = journal.OpenReadOnly
	}
	if n.stream, err = open(ctx, n.cfg.NATS, n.cfg.Log); err != nil {
		return err
	}
	defer n.stream.Close()
	if n.cfg.DryRun {
		return n.dryRun(ctx)
	}
	for {
		err := n.standByAndLead(ctx)
		if !errors.Is(err, journal.ErrDeposed) || ctx.Err() != nil {
			return err
		}
		n.status.Waiting("standing by again")
		n.cfg.Log.Warn().Err(err).Msg("standing by again")
	}
}

func (n *notifier) newCore() *alerting.Core {
	cfg := n.cfg.alerting(n.setup.Load().rules)
	cfg.RuleFailed = func(name string, err error) {
		n.metrics.ruleErrors.WithLabelValues(name).Inc()
		if _, logged := n.failing.LoadOrStore(name, true); !logged {
			n.cfg.Log.Warn().Err(err).Str("rule", name).Msg("a condition failed on an event and counts as false; further failures are only counted")
		}
	}
	return alerting.New(cfg)
}

// dryRun reads the stream from its start, and logs the alerts.
func (n *notifier) dryRun(ctx context.Context) error {
	n.status.Use(n.stream.Connected)
	d, log := decider{core: n.newCore(), newsFrom: time.Now().Add(-oldNews)}, sink.NewLog(n.cfg.Log)
	reader := n.stream.Read(journal.Cursor{})
	defer reader.Close()
	for {
		batch, err := reader.Next(ctx, 256)
		if err != nil {
			return err
		}
		var records []record.Record
		select {
		case <-n.reloaded:
			records = d.core.SetRules(n.setup.Load().rules, time.Time{})
		default:
		}
		for i := range batch {
			records = append(records, n.decide(d, &batch[i])...)
		}
		for _, r := range records {
			if r.Event != nil {
				_ = log.Send(ctx, &sink.Message{Event: r.Event}) // The log takes everything.
			}
		}
	}
}
