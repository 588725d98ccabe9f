package alerting

import (
	"cmp"
	"slices"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// edits are copies of the problems that one event touches, by key.
type edits map[string]*problem

func (c *Core) editing(touched edits, key string) *problem {
	if touched[key] == nil && c.problems[key] != nil {
		touched[key] = c.problems[key].edit()
	}
	return touched[key]
}

// take adds what the rules find in an event, and removes what they no longer do.
func (c *Core) take(e *events.Event) {
	touched, object := edits{}, objectOf(e)
	c.endTask(e)
	var stillShown []string
	for _, f := range c.cfg.Rules.Match(c.input(e)) {
		if f.Rule.Until == rules.Cleared && deleted(e) || c.passesOver(f, e) {
			continue
		}
		switch p := c.problemFor(touched, f, e); {
		case p == nil:
		case f.Rule.Until == rules.Recovered:
			c.fail(p, f, e)
		case f.Rule.Until == rules.Cleared:
			if !slices.Contains(stillShown, p.Key) {
				c.show(p, object, f, e)
				stillShown = append(stillShown, p.Key)
			}
		case f.Rule.Group == rules.ByNode && e.Data.Task != nil:
			c.show(p, memberOf(e), f, e)
		default:
			c.show(p, object+" "+f.Rule.Name+choose(e.Type == events.WatcherGap, " "+e.ID, ""), f, e)
		}
	}
	for _, s := range sorted(c.byObject[object]) {
		if !s.Lasting || slices.Contains(stillShown, s.Problem) || e.Type == events.WatcherGap {
			continue
		}
		if p := c.editing(touched, s.Problem); p != nil {
			c.cure(p, s, gone(e))
		} else {
			c.drop(s) // Its problem's record was lost in a gap.
		}
	}
	c.followTask(touched, e)
	for _, p := range sorted(touched) {
		c.conclude(p, events.ResolutionRecovered)
	}
}

// problemFor returns the problem that a finding belongs to, which may be new, or
// nil for late word of a task that has ended.
func (c *Core) problemFor(touched edits, f rules.Finding, e *events.Event) *problem {
	d := &e.Data
	fresh := &problem{Cluster: d.Cluster, Name: f.Key}
	switch r := f.Rule; r.Group {
	case rules.ByTask:
		fresh.Key, fresh.Namespace, fresh.Task, fresh.Name = taskKey(e), d.Namespace, brief(e), d.Task.Name
	case rules.ByNode:
		fresh.Key, fresh.Node = d.Cluster+"/node/"+f.Key+choose(r.OutlierThreshold > 0, "/"+r.Name, ""), f.Key
	case rules.ByCluster:
		fresh.Key = d.Cluster + "/rule/" + r.Name
	default:
		fresh.Key, fresh.Namespace, fresh.Name = d.Cluster+"/rule/"+r.Name+"/"+d.Namespace+"/"+f.Key, d.Namespace, e.Name()
		fresh.Kind = string(e.Type.Kind())
		if d.Task != nil {
			fresh.Task, fresh.Name = brief(e), d.Task.Name
		}
	}
	p := c.editing(touched, fresh.Key)
	if p == nil {
		ownEnd := e.Type.Kind() == events.KindTask && e.Type.Verb() == string(d.Task.State)
		chosen := f.Rule.Until == rules.Expired && e.Type.Kind() != events.KindEvent // Someone asked to hear of this very event.
		// If the task's own end was lost in a gap, its pod's failure is the only word of it.
		ownEnd = ownEnd || e.Type == events.PodFailed && d.Task != nil && d.Task.State == events.StateUnknown
		if f.Rule.Group == rules.ByTask && d.Task.State.Ended() && !chosen && (!ownEnd || f.Rule.Until != rules.Recovered) {
			return nil
		}
		p, touched[fresh.Key] = fresh, fresh
	}
	if f.Rule.Group == "" && p.Task != nil && p.Name != fresh.Name { // It is about several tasks after all.
		p.Task, p.Kind, p.Name = nil, "group", f.Key
	}
	p.ID = cmp.Or(p.ID, record.ID("alert", p.Key, e.ID))
	return p
}

// objectOf names what an event is about.
func objectOf(e *events.Event) string {
	d, id := &e.Data, e.Subject
	switch e.Type.Kind() {
	case events.KindPod:
		id = d.Pod.UID
	case events.KindTask:
		id = d.Task.ID
	case events.KindEvent:
		id = cmp.Or(d.Event.Object.UID, d.Event.Object.Name)
	case events.KindResource:
		id = d.Resource.UID
	case events.KindWatcher:
		id = ""
	}
	return d.Cluster + "/" + string(e.Type.Kind()) + "/" + id
}

// memberOf names an event's task as one of several in a node's problem.
func memberOf(e *events.Event) string { return e.Data.Cluster + "/member/" + e.Data.Task.ID }

func podOf(e *events.Event) string {
	switch d := &e.Data; {
	case d.Pod != nil:
		return d.Pod.UID
	case d.Event != nil && d.Event.Object.Kind == "Pod":
		return cmp.Or(d.Event.Object.UID, d.Event.Object.Name)
	}
	return ""
}

// brief is what routes and messages need of the event's task.
func brief(e *events.Event) *events.Task {
	some := func(m map[string]string) map[string]string { return choose(len(m) > 0, m, nil) }
	return &events.Task{TaskRef: e.Data.Task.TaskRef, Labels: some(rules.Labels(&e.Data)), Annotations: some(rules.Annotations(&e.Data))}
}

func deleted(e *events.Event) bool {
	d := &e.Data
	return e.Type.Verb() == "deleted" || d.Pod != nil && !d.Pod.DeletedAt.IsZero() || e.Type.Kind() == events.KindTask && !d.Task.DeletedAt.IsZero()
}

// gone reports an object that is going away without having got well.
func gone(e *events.Event) bool {
	if pod := e.Data.Pod; pod != nil {
		return pod.State == events.StateTerminating || pod.State.Ended() && pod.State != events.StateSucceeded
	}
	return deleted(e)
}
