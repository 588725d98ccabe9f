package normalize

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// occurrence remembers how much of a Kubernetes Event has been published.
type occurrence struct {
	UID       string `json:"uid"`
	Namespace string `json:"namespace,omitempty"`
	RV        string `json:"rv,omitempty"`
	Count     int    `json:"count,omitempty"`
	// Held waits until Due for the object that it is about.
	Held    *events.Event `json:"held,omitempty"`
	Due     time.Time     `json:"due,omitzero"`
	Dropped bool          `json:"dropped,omitempty"`
}

// normalReasons are the Normal Events that explain why something failed or waits.
var normalReasons = map[string]bool{
	"Preempted": true, "Preempting": true, "Evict": true, "TaintManagerEviction": true, "DeadlineExceeded": true,
	"NodeNotReady": true, "RemovingNode": true, "Unschedulable": true,
	"TriggeredScaleUp": true, "NotTriggerScaleUp": true, "ScaleDown": true, "Nominated": true, "EvictedDueToPreempted": true,
}

func (c *Core) observeEvent(obj *corev1.Event, deleted bool) {
	known := c.occurrences[string(obj.UID)]
	if deleted { // Expiry, which means nothing.
		c.dropOccurrence(known)
		return
	}
	kubeEvent, at := readEvent(obj)
	at = cmp.Or(at, c.now)
	verb := events.EventWarning
	if obj.Type != corev1.EventTypeWarning {
		if verb = events.EventNormal; !c.cfg.NormalEvents && !normalReasons[obj.Reason] && clueIn(kubeEvent, at) == nil {
			return
		}
	}
	if known != nil && kubeEvent.Count <= known.Count {
		return
	}
	c.release(known)

	// Events about cluster-wide objects live in "default"; route by the object.
	data := events.Data{Namespace: name(obj.InvolvedObject.Namespace), Event: kubeEvent, Revision: uint64(kubeEvent.Count)}
	c.stamp(&data)
	e := events.New(record.ID(c.cfg.Cluster, kubeEvent.UID, string(verb), strconv.Itoa(kubeEvent.Count)), verb, at, data)
	o := &occurrence{UID: kubeEvent.UID, Namespace: obj.Namespace, RV: obj.ResourceVersion, Count: kubeEvent.Count, Held: &e}
	if p, t := c.regarding(&e); p == nil && t == nil && c.mayArrive(kubeEvent.Object) {
		o.Due = c.now.Add(explainWait)
		c.write(nil, note{Occurrence: o})
		c.putOccurrence(o)
		return
	}
	c.release(o)
}

// readEvent also returns when the Event last occurred. Old and new recorders
// fill different fields.
func readEvent(obj *corev1.Event) (*events.KubeEvent, time.Time) {
	ref := obj.InvolvedObject
	e := &events.KubeEvent{
		UID: name(string(obj.UID)), Name: name(obj.Name), Reason: name(obj.Reason), Count: max(int(obj.Count), 1),
		Object:   events.ObjectRef{APIVersion: name(ref.APIVersion), Kind: name(ref.Kind), Name: name(ref.Name), UID: name(string(ref.UID))},
		Node:     name(obj.Source.Host),
		Reporter: name(cmp.Or(obj.ReportingController, obj.Source.Component)),
		FirstAt:  cmp.Or(when(obj.FirstTimestamp.Time), when(obj.EventTime.Time), when(obj.CreationTimestamp.Time)),
	}
	e.Message, e.Combined = strings.CutPrefix(message(obj.Message), "(combined from similar events): ")
	if e.Reason == "Unhealthy" || strings.HasSuffix(e.Reason, "Hook") { // These quote a command's output.
		e.Message = printed(e.Message)
	}
	if _, container, ok := strings.Cut(ref.FieldPath, "{"); ok {
		e.Container = name(strings.TrimSuffix(container, "}"))
	}
	if ref.Kind == "Node" {
		e.Node = e.Object.Name
	}
	last := cmp.Or(when(obj.LastTimestamp.Time), when(obj.EventTime.Time), e.FirstAt)
	if obj.Series != nil {
		e.Count, last = max(e.Count, int(obj.Series.Count)), cmp.Or(when(obj.Series.LastObservedTime.Time), last)
	}
	return e, last
}

// mayArrive reports whether an object that is not known could still turn up on a watch.
func (c *Core) mayArrive(ref events.ObjectRef) bool {
	return ref.Kind == "Pod" || strings.Contains(ref.APIVersion, "/") && ref.UID != "" && c.links[ref.UID] == nil && c.tickets[ref.UID] == nil
}

// regarding finds the pod and the task that an Event is about.
func (c *Core) regarding(e *events.Event) (*pod, *task) {
	ref := e.Data.Event.Object
	if ref.Kind != "Pod" {
		if held := c.tickets[ref.UID]; held != nil {
			return nil, c.taskAbout(held.About)
		}
		top, _, _ := c.climb(&ref)
		return nil, c.tasks.Get(top.UID)
	}
	p := cmp.Or(c.pods.Get(ref.UID), c.pods.Get(c.podAliases[ref.UID]))
	if ref.UID == "" {
		// Names are reused: an Event from before the pod was made is another's.
		if p = c.pods.Get(c.podAliases[e.Data.Namespace+"/"+ref.Name]); p != nil && e.Time.Before(p.Pod.CreatedAt) {
			p = nil
		}
	}
	if p == nil {
		return nil, nil
	}
	return p, c.tasks.Get(p.Task.ID)
}

// release publishes a held Event, and lets its object learn from it.
func (c *Core) release(o *occurrence) {
	if o == nil || o.Held == nil {
		return
	}
	e := *o.Held
	e.Data.Event, e.Data.ObservedAt = new(*e.Data.Event), c.now
	ref := &e.Data.Event.Object
	c.trigger = cmp.Or(c.trigger, o.RV)
	memo := note{Occurrence: &occurrence{UID: o.UID, Namespace: o.Namespace, RV: o.RV, Count: o.Count}}

	p, t := c.regarding(&e)
	about := ref.UID
	if t != nil && !t.Dormant {
		e.Data.Task, about = t.ref(), choose(ref.Kind == volcanoGroup.Kind, about, t.Task.ID)
	}
	if p != nil {
		ref.UID, about, e.Data.Event.Node = p.Pod.UID, p.Pod.UID, cmp.Or(e.Data.Event.Node, p.Pod.Node)
	}
	if found := clueIn(e.Data.Event, e.Time); found != nil && about != "" {
		memo.Clues = c.clues[about].with(about, *found, c.now)
		c.putClues(memo.Clues)
	}
	c.putOccurrence(memo.Occurrence)
	if c.cfg.Selector != nil && e.Data.Task == nil && (t != nil || ref.Kind == "Pod") {
		c.write(nil, memo) // Its object is outside the watched scope.
		return
	}
	c.write(&e, memo)

	switch {
	case memo.Clues == nil:
	case p != nil:
		c.rejudge(p)
	case t != nil:
		c.settle(t.edit(), false)
	}
}

func (c *Core) dropOccurrence(o *occurrence) {
	if o == nil {
		return
	}
	c.release(o)
	dropped := &occurrence{UID: o.UID, Dropped: true}
	c.write(nil, note{Occurrence: dropped})
	c.putOccurrence(dropped)
}

func (c *Core) putOccurrence(o *occurrence) {
	c.occurrences[o.UID] = o
	if o.Dropped {
		delete(c.occurrences, o.UID)
	}
	var origin Origin
	if o.Held != nil {
		origin = originOf(&o.Held.Data)
	}
	c.timers.waits.set(timerKey{anEvent, o.UID}, o.Due, origin)
}
