package normalize

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/pkg/events"
)

// observeEvent takes in a Kubernetes Event. It is published with the task that it is
// about, so it waits a little if its object has not arrived yet.
func (c *Core) observeEvent(obj *corev1.Event, deleted bool) {
	uid := string(obj.UID)
	if deleted {
		// The API server has expired the Event, which says nothing about its object.
		c.dropEvent(uid)
		return
	}

	next := c.kubeEvents.newOccurrence(obj, c.reporterAhead(obj))
	if next == nil {
		return
	}
	// An earlier occurrence that is still waiting must go first.
	c.publishHeldEvent(c.kubeEvents.get(uid))

	p, t := c.involvedObject(next.Held)
	if p == nil && t == nil && c.mayStillArrive(next.Held.Data.Event.Object) {
		var hints *diagnose.Hints
		if event := next.Held.Data.Event; event.Object.Kind == "Pod" || diagnose.EvictedPodName(event) != "" {
			// The pod's whole life can arrive during the wait, and its outcome may depend on the hint.
			hints = c.addHint(next.Held)
		}
		c.kubeEvents.hold(next, hints)
		return
	}
	c.publishHeldEvent(next)
}

// hintFrom reads an Event that occurred at a time, in the light of the earlier ones about its object.
func (c *Core) hintFrom(event *events.KubeEvent, at time.Time) (diagnose.Hint, bool) {
	return diagnose.HintFromEvent(event, at, c.hints.about(event.Object.UID))
}

func (c *Core) givesHint(event *events.KubeEvent, at time.Time) bool {
	_, isHint := c.hintFrom(event, at)
	return isHint
}

// addHint keeps the hint that an Event gives, and returns all the hints about its subject. It
// returns nil if the Event gives none.
func (c *Core) addHint(event *events.Event) *diagnose.Hints {
	hint, isHint := c.hintFrom(event.Data.Event, event.Time)
	subject := hintSubject(event)
	if !isHint || subject == "" {
		return nil
	}
	return c.hints.add(subject, hint)
}

// mayStillArrive reports whether an Event's object, for which no pod or task was
// found, could yet turn up on a watch.
func (c *Core) mayStillArrive(ref events.ObjectRef) bool {
	if ref.Kind == "Pod" {
		return true
	}
	// Owners have an API group, unlike nodes, volumes and the other core kinds.
	mayBeOwner := strings.Contains(ref.APIVersion, "/") && ref.UID != ""
	return mayBeOwner && !c.owners.has(ref.UID) && c.queues.get(ref.UID) == nil
}

// involvedObject finds the pod and the task that an Event is about. Either may be nil.
func (c *Core) involvedObject(event *events.Event) (*pod, *task) {
	ref := event.Data.Event.Object
	if ref.Kind == "Pod" {
		p := c.pods.involvedIn(event)
		if p == nil {
			return nil, nil
		}
		return p, c.tasks.get(p.Task.ID)
	}

	if name := diagnose.EvictedPodName(event.Data.Event); name != "" {
		if p := c.pods.namedIn(event, name); p != nil {
			return p, c.tasks.get(p.Task.ID)
		}
	}
	if entry := c.queues.get(ref.UID); entry != nil {
		return nil, c.tasks.byIDOrGang(entry.About)
	}
	return nil, c.tasks.get(c.owners.taskIDOf(ref))
}

// publishHeldEvent publishes the occurrence that seen holds, if there is one. If that
// gives a hint, it then judges the pod or the task again. seen may be nil.
func (c *Core) publishHeldEvent(seen *seenEvent) {
	if seen == nil || seen.Held == nil {
		return
	}
	c.step.trigger = cmp.Or(c.step.trigger, seen.ResourceVersion)

	event := seen.copyOfHeld(c.step.now)
	kubeEvent := event.Data.Event
	p, t := c.involvedObject(event)
	if t != nil && !t.AwaitingFirstPod {
		event.Data.Task = t.ref()
	}
	if p != nil && kubeEvent.Object.Kind == "Pod" {
		kubeEvent.Object.UID = p.Pod.UID
		kubeEvent.Node = cmp.Or(kubeEvent.Node, p.Pod.Node)
	}
	hints := c.addHint(event)

	// With a selector, a pod that we do not know or a task that no pod has named is
	// outside the watched scope.
	lacksItsTask := event.Data.Task == nil && (t != nil || kubeEvent.Object.Kind == "Pod")
	if c.cfg.Selector != nil && lacksItsTask {
		c.kubeEvents.finish(seen, nil, hints)
		return
	}
	c.kubeEvents.finish(seen, event, hints)

	if hints == nil {
		return
	}
	if p != nil {
		c.refreshPod(p)
	} else if t != nil {
		c.updateTask(t.edit())
	}
}

// hintSubject is the key under which to keep the hint that an Event gives. Pods and
// Volcano's PodGroups keep their own. So does a Job that has failed, since a JobSet can outlive
// one of its Jobs. Any other object's go to its task, if that is known.
func hintSubject(event *events.Event) string {
	if name := diagnose.EvictedPodName(event.Data.Event); name != "" {
		return event.Data.Namespace + "/" + name // The Event does not give the pod's UID.
	}
	object := &event.Data.Event.Object
	isPodOrGroup := object.Kind == "Pod" || object.Kind == volcanoPodGroup.Kind
	keepsItsOwn := isPodOrGroup || diagnose.SaysJobFailed(event.Data.Event)
	if keepsItsOwn || event.Data.Task == nil {
		return object.UID
	}
	return event.Data.Task.ID
}

func (c *Core) markEventGone(object KnownObject) { c.dropEvent(object.UID) }

// dropEvent forgets an Event, after publishing the occurrence that it may still hold.
func (c *Core) dropEvent(uid string) {
	seen := c.kubeEvents.get(uid)
	if seen == nil {
		return
	}
	c.publishHeldEvent(seen)
	c.kubeEvents.drop(seen)
}
