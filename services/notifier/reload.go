package notifier

import (
	"context"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

// pollEvery is how often the rules file is read. Polling sees a ConfigMap's
// swapped link and an editor's rename alike.
const pollEvery = time.Second

// watchRules reloads the rules file when it or a secret's file changes. A change
// must be seen twice, so that a file that is half written is not taken for the
// whole, which would drop sinks with their places on the stream.
func (n *notifier) watchRules(ctx context.Context) error {
	var seen, loaded *string
	var set *rules.Set
	var fault error
	for reported := ""; n.cfg.RulesFile != "" && retry.Sleep(ctx, pollEvery) == nil; {
		raw, err := os.ReadFile(n.cfg.RulesFile)
		content := string(raw)
		if steady := seen != nil && *seen == content; !steady {
			seen = &content
			continue
		}
		if err == nil && (loaded == nil || *loaded != content) {
			set, fault = rules.Parse(n.cfg.RulesFile, raw)
			if loaded = &content; strings.TrimSpace(content) == "" && len(n.setup.Load().rules.Sinks) > 0 {
				fault = fmt.Errorf(`%s is empty, as a failed copy leaves it: write "sinks: []" to remove every sink`, n.cfg.RulesFile)
			}
		}
		if err == nil {
			if err = fault; err == nil {
				err = n.adopt(set)
			}
		}
		if err == nil {
			if reported != "" {
				n.cfg.Log.Info().Str("file", n.cfg.RulesFile).Msg("the rules file is good again")
			}
			reported = ""
			n.metrics.rulesBroken.Set(0)
		} else if reported != err.Error() {
			reported = err.Error()
			n.metrics.rulesBroken.Set(1)
			n.cfg.Log.Error().Err(err).Msg("kept the old rules, since the new ones cannot be used")
		}
	}
	return nil
}

// adopt builds a set's sinks, and hands it to the leader if anything is new.
func (n *notifier) adopt(set *rules.Set) error {
	next, err := n.cfg.build(set)
	if err != nil {
		return err
	}
	old := n.setup.Load()
	if set.Fingerprint == old.rules.Fingerprint && maps.EqualFunc(old.targets, next.targets, func(a, b *sink.Target) bool { return a.Fingerprint == b.Fingerprint }) {
		return nil
	}
	n.setup.Store(next)
	n.failing.Clear()
	n.cfg.Log.Info().Str("file", n.cfg.RulesFile).Msg("reloaded the rules")
	select {
	case n.reloaded <- struct{}{}:
	default:
	}
	return nil
}
