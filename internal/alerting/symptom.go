package alerting

import (
	"reflect"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// linger keeps an alert open after its pod is deleted: the pod's replacement,
	// or its task's failure, is the same problem.
	linger = 30 * time.Second
	// doubtLife is how long trouble whose end may have been missed is kept.
	doubtLife = time.Hour
	// maxPods bounds the pods that one symptom remembers.
	maxPods = 256
)

// symptom is what one rule found wrong with one object. It holds what it needs
// of the rule, which a reload may change. An empty Rule removes it.
type symptom struct {
	Problem  string          `json:"problem"`
	Object   string          `json:"object"`
	Rule     string          `json:"rule,omitempty"`
	Severity events.Severity `json:"severity,omitempty"`
	Cause    *events.Cause   `json:"cause,omitempty"`
	Pods     []string        `json:"pods,omitempty"`
	Count    int             `json:"count,omitempty"`
	// Task is set in a problem that is not the task's own.
	Task      *events.Task `json:"task,omitempty"`
	Namespace string       `json:"namespace,omitempty"`

	// Lasting says that it holds until its object is well.
	Lasting bool `json:"lasting,omitempty"`
	// Covers says that the task's trouble is told as part of a node's.
	Covers bool `json:"covers,omitempty"`
	// Plain says that its event had no cause.
	Plain bool `json:"plain,omitempty"`

	Since time.Time `json:"since,omitzero"`
	// Ripe is when its grace period ends, and ScaledRipe when it does while nodes are being added.
	Ripe       time.Time     `json:"ripe,omitzero"`
	ScaledRipe time.Time     `json:"scaledRipe,omitzero"`
	Expires    time.Time     `json:"expires,omitzero"`
	Life       time.Duration `json:"life,omitempty"`
	Settle     time.Duration `json:"settle,omitempty"`
}

func (s *symptom) ripens(p *problem) time.Time {
	return choose(p.Scaling, latest(s.Ripe, s.ScaledRipe), s.Ripe)
}

// spent reports a task that a node's earlier alert has told of.
func (s *symptom) spent(p *problem) bool { return s.Covers && !s.Since.After(p.Closed) }

func (c *Core) wait(r *rules.Rule) time.Duration {
	switch r.Wait.Flag {
	case rules.SchedulingGrace:
		return c.cfg.SchedulingGrace
	case rules.StuckGrace:
		return c.cfg.StuckGrace
	}
	return r.Wait.For
}

// show records a finding as a symptom of an object.
func (c *Core) show(p *problem, object string, f rules.Finding, e *events.Event) {
	r, old := f.Rule, c.symptoms[p.Key][object]
	s := &symptom{
		Problem: p.Key, Object: object, Rule: r.Name, Severity: r.Severity, Cause: f.Cause, Count: f.Count,
		Lasting: r.Until == rules.Cleared, Covers: r.ReplacesTaskAlert && e.Data.Task != nil, Plain: e.Data.Cause == nil,
		Since: c.now, Ripe: c.now.Add(c.wait(r)), Life: r.Expire, Settle: r.Settle,
	}
	if e.Data.Initial { // Old news stands still in time, and its end may be next.
		s.Ripe = latest(s.Ripe, c.now.Add(time.Millisecond))
	}
	if r.Expire > 0 {
		s.Expires = c.now.Add(r.Expire)
	}
	if r.WaitWhileScaling > 0 {
		s.ScaledRipe = c.now.Add(r.WaitWhileScaling)
	}
	if r.Group == rules.ByTask {
		s.Ripe = latest(s.Ripe, c.coveredUntil(e))
	} else if e.Data.Task != nil {
		s.Task, s.Namespace = brief(e), e.Data.Namespace
		s.Task.State = choose(e.Data.Task.State == events.StateFailed, events.StateFailed, "")
	}
	if r.Group == rules.ByNode && e.Data.Task != nil { // Other teams read it, so it names no pod.
		s.Cause = &events.Cause{Code: f.Cause.Code, Fault: f.Cause.Fault, Summary: f.Cause.Summary, At: f.Cause.At, Advice: f.Cause.Advice, Node: f.Key}
	}
	if old != nil && (old.Rule == s.Rule || old.Covers && s.Covers) {
		s.Since, s.Ripe, s.ScaledRipe, s.Pods = old.Since, old.Ripe, old.ScaledRipe, old.Pods
		if old.Covers && s.Covers {
			s.Severity = graver(s.Severity, old.Severity)
			if e.Type == events.TaskFailed && old.spent(p) {
				s.Since = c.now
			}
		}
		if s.Plain && old.Plain {
			s.Cause.At = old.Cause.At
		}
	}
	if pod := podOf(e); pod != "" && !slices.Contains(s.Pods, pod) && len(s.Pods) < maxPods {
		s.Pods = append(slices.Clone(s.Pods), pod)
	}
	if !reflect.DeepEqual(s, old) {
		c.write(nil, note{Symptom: s})
		c.schedule(p, s.Severity, s.ripens(p))
	}
}

func (c *Core) drop(s *symptom) {
	c.write(nil, note{Symptom: &symptom{Problem: s.Problem, Object: s.Object}})
	if p := c.problems[s.Problem]; p == nil || p.Node == "" || !s.Lasting {
		return
	}
	for _, other := range sorted(c.symptoms[s.Problem]) {
		if other.Covers { // The node is back or gone, but its pods' last events are still to come.
			c.renew(other, c.now.Add(other.Life))
		}
	}
}

func (c *Core) renew(s *symptom, expires time.Time) {
	renewed := *s
	renewed.Expires = expires
	c.write(nil, note{Symptom: &renewed})
}

// cure removes a symptom whose object is well, or gone.
func (c *Core) cure(p *problem, s *symptom, gone bool) {
	c.drop(s)
	if p.Alert == nil {
		return
	}
	p.Review = soonest(p.Review, c.nextUpdate(p))
	if hold := choose(gone, linger, s.Settle); hold > 0 || p.Node != "" {
		p.Lingers, p.Ending = c.now.Add(hold), choose(gone, events.ResolutionDeleted, events.ResolutionRecovered)
	}
}

func (c *Core) expire(s *symptom) {
	p := c.problems[s.Problem]
	switch {
	case p == nil: // Its record was lost in a gap.
		c.drop(s)
	case s.Covers && c.has(p, func(other *symptom) bool { return other.Lasting }):
		c.renew(s, time.Time{}) // It stays listed for as long as the node is away.
	default:
		c.drop(s)
		c.conclude(p.edit(), events.ResolutionExpired)
	}
}

func (c *Core) has(p *problem, such func(*symptom) bool) bool {
	for _, s := range c.symptoms[p.Key] {
		if such(s) {
			return true
		}
	}
	return false
}

// ExpireAfterGap is for a reader that has missed events. Trouble that only an event would
// have ended now expires, unless a later event shows that it goes on.
func (c *Core) ExpireAfterGap(now time.Time) []record.Record {
	c.out = nil
	c.eachSymptom(func(s *symptom) {
		if s.Expires.IsZero() {
			c.renew(s, now.UTC().Add(doubtLife))
		}
	})
	for _, p := range sorted(c.problems) {
		if c.symptoms[p.Key] == nil && p.Failure == nil && p.Lingers.IsZero() { // Its symptoms' records were lost.
			p = p.edit()
			p.Expires = now.UTC().Add(doubtLife)
			c.write(nil, note{Problem: p})
		}
	}
	return c.out
}
