// Package notifier decides which events deserve an alert, publishes the alerts
// to the stream, and delivers them.
//
// Its alerts, their deadlines and its read position are stored together in the
// journal, so any number of replicas can run: one works, and the rest follow.
package notifier

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/monitor"
	"github.com/taskwire/taskwire/internal/usage"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/notifier/internal/delivery"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

const drainTimeout = 2 * time.Second

// Config is what a notifier needs. A duration of zero means no wait.
type Config struct {
	services.Env
	NATS services.NATS
	// WebhookURL, if set, is posted every alert event.
	WebhookURL string
	// SchedulingGrace is how long a pod may be unschedulable before anyone is told.
	SchedulingGrace time.Duration
	// StuckGrace is how long a pod may be unable to start, or to be created.
	StuckGrace time.Duration
	// RecoverAfter is how long a task must run with its failed pods replaced for
	// their alert to resolve.
	RecoverAfter time.Duration
	// DryRun decides and logs, but sends and stores nothing.
	DryRun bool
}

// Validate returns an error that names the first setting that is wrong.
func (cfg Config) Validate() error {
	_, err := cfg.sinks()
	return err
}

func (cfg Config) sinks() (map[string]sink.Sink, error) {
	if min(cfg.SchedulingGrace, cfg.StuckGrace, cfg.RecoverAfter) < 0 {
		return nil, usage.Errorf("--scheduling-grace, --stuck-grace and --recover-after cannot be negative: write them like 2m")
	}
	if _, err := journal.Addresses(cfg.NATS); err != nil {
		return nil, err
	}
	sinks := map[string]sink.Sink{"log": sink.Log{Log: cfg.Log}}
	if cfg.WebhookURL == "" {
		return sinks, nil
	}
	webhook, err := sink.NewWebhook(cfg.WebhookURL)
	sinks["webhook"] = webhook
	return sinks, err
}

type notifier struct {
	cfg     Config
	sinks   map[string]sink.Sink
	status  *monitor.Status
	metrics *metrics
	stream  *journal.Stream
}

// Run works until ctx ends, and then returns nil. It waits for servers that are
// away, so an error means that a setting is wrong.
func Run(ctx context.Context, cfg Config) error {
	cfg.Env = cfg.WithDefaults()
	err := (&notifier{cfg: cfg, status: monitor.NewStatus(cfg.Ready), metrics: newMetrics(cfg.Metrics)}).run(ctx)
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (n *notifier) run(ctx context.Context) (err error) {
	if n.sinks, err = n.cfg.sinks(); err != nil {
		return err
	}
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
		n.status.Use(n.stream.Connected)
		return n.decide(ctx, n.newCore(), journal.Cursor{}, time.Now(), logOnly{n.sinks["log"]})
	}
	for {
		err := n.term(ctx)
		if !errors.Is(err, journal.ErrDeposed) || ctx.Err() != nil {
			return err
		}
		n.cfg.Log.Warn().Err(err).Msg("standing by again")
	}
}

func (n *notifier) newCore() *alerting.Core {
	return alerting.New(alerting.Config{SchedulingGrace: n.cfg.SchedulingGrace, StuckGrace: n.cfg.StuckGrace, RecoverAfter: n.cfg.RecoverAfter,
		ShortGap: alerting.Defaults.ShortGap, SilentAfter: alerting.Defaults.SilentAfter, RemindEvery: alerting.Defaults.RemindEvery})
}

// term stands by, works for as long as it can, and steps aside.
func (n *notifier) term(ctx context.Context) error {
	core := n.newCore()
	follower := n.stream.Follow(journal.Role{Name: "notifier", Events: events.Filter{Kind: events.KindAlert}.Subject()}, core)
	n.status.Use(follower.Check)
	writer, err := follower.Lead(ctx, func() bool { return true })
	if err != nil {
		return err
	}
	defer func() {
		drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
		defer cancel()
		writer.Close(drain, nil)
	}()
	n.cfg.Log.Info().Msg("deciding on alerts")
	n.metrics.leader.Set(1)
	defer n.metrics.leader.Set(0)

	// A sink that is new starts here, and one that was taken away loses its place.
	positions := journal.Positions{firstStartKey: cmp.Or(writer.Start[firstStartKey], writer.Since.String())}
	for key := range writer.Start {
		if key != firstStartKey && key != cursorKey {
			positions[key] = ""
		}
	}
	var routes []delivery.Route
	for name, s := range n.sinks {
		route := delivery.Route{Name: name, Sink: s, Log: n.cfg.Log, Results: n.metrics.deliveries}
		positions[route.Key()], routes = cmp.Or(writer.Start[route.Key()], writer.Since.String()), append(routes, route)
	}
	writer.Append(nil, positions)
	if err := writer.Sync(ctx); err != nil {
		return err
	}
	n.status.Use(writer.Check)

	group, ctx := errgroup.WithContext(ctx)
	for _, route := range routes {
		group.Go(func() error { return route.Run(ctx, n.stream, writer, journal.ParseCursor(positions[route.Key()])) })
	}
	group.Go(func() error {
		firstStart := time.Unix(0, journal.ParseCursor(positions[firstStartKey]).Stamp)
		return n.decide(ctx, core, journal.ParseCursor(writer.Start[cursorKey]), firstStart, writer)
	})
	group.Go(func() error {
		select {
		case <-writer.Done():
			return writer.Err()
		case <-ctx.Done():
			return nil
		}
	})
	return group.Wait()
}
