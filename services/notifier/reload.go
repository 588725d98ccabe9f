package notifier

import (
	"bytes"
	"context"
	"fmt"
	"maps"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/config/filewatch"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

// watchRules reloads the rules whenever the rules file or a secret's file changes,
// until ctx ends. If the new rules cannot be used, the old ones stay in force.
//
// It matters that filewatch holds back a half-written file: the sinks missing from
// it would be removed, and would lose their positions on the stream.
func (n *notifier) watchRules(ctx context.Context) error {
	if n.cfg.RulesFile == "" {
		return nil
	}
	reloader := &rulesReloader{notifier: n}
	filewatch.Poll(ctx, n.cfg.RulesFile, func(file filewatch.Result) {
		reloader.report(reloader.reload(file))
	})
	return nil
}

// rulesReloader is what watchRules remembers from one poll to the next.
type rulesReloader struct {
	*notifier

	// parsed saves compiling the same rules every second. It is nil at first.
	parsed *parsedRulesFile
	// loggedError keeps one error from being logged every second. It is empty
	// while the file is good.
	loggedError string
}

// parsedRulesFile is one version of the rules file, with the outcome of parsing it.
type parsedRulesFile struct {
	content []byte
	set     *rules.Set
	err     error
}

// reload puts the file's rules in force. It does so even if the file is unchanged,
// because building the sinks reads their secrets again, and those may have changed.
func (r *rulesReloader) reload(file filewatch.Result) error {
	if file.Err != nil {
		return file.Err
	}
	if r.parsed == nil || !bytes.Equal(r.parsed.content, file.Content) {
		set, err := r.parse(file.Content)
		r.parsed = &parsedRulesFile{content: file.Content, set: set, err: err}
	}
	if r.parsed.err != nil {
		return r.parsed.err
	}
	return r.adopt(r.parsed.set)
}

// parse is [rules.Parse], except that it refuses a blank file that would remove sinks.
func (r *rulesReloader) parse(content []byte) (*rules.Set, error) {
	path := r.cfg.RulesFile
	isBlank := len(bytes.TrimSpace(content)) == 0
	if isBlank && len(r.loaded.Load().rules.Sinks) > 0 {
		return nil, fmt.Errorf(`%s is empty, as a failed copy leaves it: write "sinks: []" to remove every sink`, path)
	}
	return rules.Parse(path, content)
}

// report shows the outcome of a reload in the metrics, and in the log if it differs
// from the last one.
func (r *rulesReloader) report(err error) {
	if err == nil {
		if r.loggedError != "" {
			r.cfg.Log.Info().Str("file", r.cfg.RulesFile).Msg("the rules file is good again")
		}
		r.loggedError = ""
		r.metrics.rulesBroken.Set(0)
		return
	}
	if err.Error() != r.loggedError {
		r.loggedError = err.Error()
		r.metrics.rulesBroken.Set(1)
		r.cfg.Log.Error().Err(err).Msg("kept the old rules, since the new ones cannot be used")
	}
}

// adopt builds the sinks of a set of rules. If the rules or any sink differ from
// those in force, it replaces them and signals the leader.
func (n *notifier) adopt(set *rules.Set) error {
	next, err := n.cfg.buildSinks(set)
	if err != nil {
		return err
	}

	current := n.loaded.Load()
	sameRules := set.Fingerprint == current.rules.Fingerprint
	sameSinks := maps.EqualFunc(current.targets, next.targets, func(a, b *sink.Target) bool {
		return a.Fingerprint == b.Fingerprint
	})
	if sameRules && sameSinks {
		return nil
	}

	n.loaded.Store(next)
	n.loggedRuleErrors.Clear()
	n.cfg.Log.Info().Str("file", n.cfg.RulesFile).Msg("reloaded the rules")
	select {
	case n.reloaded <- struct{}{}:
	default: // An earlier signal has not been taken yet, and covers this reload too.
	}
	return nil
}
