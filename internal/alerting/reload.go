package alerting

import (
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// SetRules puts a set of rules in force. Symptoms and failures whose rule is gone
// expire, and open alerts go to the sinks that have not heard of them. With the
// same rules as before it returns no records.
func (c *Core) SetRules(set *rules.Set, now time.Time) []record.Record {
	c.out = nil
	c.now = times.Latest(c.now, now.UTC())
	c.cfg.Rules = set

	c.expireSymptomsOfRemovedRules()
	c.expireFailuresOfRemovedRules()
	c.rerouteOpenAlerts()
	return c.out
}

func (c *Core) expireSymptomsOfRemovedRules() {
	changed := drafts{}
	for s := range c.allSymptoms() {
		if c.cfg.Rules.Rule(s.Rule) == nil {
			c.removeSymptom(s)
			c.draftOf(changed, s.ProblemKey) // Have its problem committed below.
		}
	}
	for _, p := range sortedValues(changed) {
		c.commitProblem(p, events.ResolutionExpired)
	}
}

func (c *Core) expireFailuresOfRemovedRules() {
	for _, p := range sortedValues(c.problems) {
		if p.Failure == nil || c.cfg.Rules.Rule(p.FailureRule) != nil {
			continue
		}
		p = p.clone()
		if c.endsWithItsFailure(p) {
			c.resolve(p, events.ResolutionExpired)
			continue
		}
		p.forgetFailure()
		c.commitProblem(p, events.ResolutionExpired)
	}
}
