package normalize

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/taskwire/taskwire/pkg/events"
)

// maxOwnerDepth ends the climb through a cycle of owners.
const maxOwnerDepth = 16

// link is an owner that is not a task: one between a pod and its task, such as
// a Deployment's ReplicaSet, or one that only schedules.
type link struct {
	UID        string            `json:"uid"`
	Kind       string            `json:"kind"`
	Namespace  string            `json:"namespace,omitempty"`
	RV         string            `json:"rv,omitempty"`
	Controller *events.ObjectRef `json:"controller,omitempty"`
	// Completions is a Job's, to number a JobSet's pods across its Jobs.
	Completions int `json:"completions,omitempty"`
	// Expires is set once it is deleted. Its pods may still be to come.
	Expires time.Time `json:"expires,omitzero"`
}

// MissingOwner returns the next owner to fetch and observe before the object
// itself, or nil. A pod's task is chosen once; if the owner cannot be had, the
// reference to it stands as the task.
func (c *Core) MissingOwner(object metav1.Object) *events.ObjectRef {
	uid := string(object.GetUID())
	if _, isPod := object.(*corev1.Pod); !isPod && !isTicket(object) || c.pods.Get(uid) != nil || c.tickets[uid] != nil {
		return nil
	}
	ref := workloadController(object)
	if ref == nil {
		return nil
	}
	if top, known, _ := c.climb(ref); !known {
		return top
	}
	return nil
}

// workloadController is an object's controller, unless that is a node or a schedule.
func workloadController(object metav1.Object) *events.ObjectRef {
	ref := controllerOf(object)
	if ref == nil || onlySchedules(ref.Kind) || ref.Kind == "Node" && ref.APIVersion == "v1" {
		return nil
	}
	return ref
}

// climb follows controllers up to the task. It returns the last reference,
// whether there is nothing more to learn, and whether the owners form a cycle.
func (c *Core) climb(ref *events.ObjectRef) (top *events.ObjectRef, known, cycle bool) {
	top, lowest := ref, ref
	for depth := range 2 * maxOwnerDepth {
		if c.tasks.Get(top.UID) != nil {
			return top, true, false
		}
		if p := c.pods.Get(top.UID); p != nil { // A Spark driver owns its executors.
			return &events.ObjectRef{APIVersion: p.Task.APIVersion, Kind: p.Task.Kind, Name: p.Task.Name, UID: p.Task.ID}, true, false
		}
		l := c.links[top.UID]
		if l == nil || l.Controller == nil {
			return top, l != nil, false
		}
		// Every pod under a cycle must choose the same owner in it.
		if top = l.Controller; depth <= maxOwnerDepth || top.UID < lowest.UID {
			lowest = top
		}
	}
	return lowest, true, true
}

func (c *Core) observeOwner(object metav1.Object, deleted bool) {
	w, ok := c.readOwner(object)
	if !ok {
		return
	}
	uid := name(string(object.GetUID()))
	old := c.tasks.Get(uid)
	if old == nil && (onlySchedules(w.kind) || workloadController(object) != nil) {
		c.observeLink(object, w, deleted)
		return
	}

	var t *task
	switch {
	case old == nil:
		t = newTask(name(object.GetNamespace()), events.TaskRef{ID: uid, APIVersion: w.apiVersion, Kind: w.kind, Name: name(object.GetName())}, time.Time{})
		t.Dormant = true
	case Older(object.GetResourceVersion(), old.RV), old.Owner != nil && old.Owner.Gone && !old.Owner.Unseen,
		old.Owner == nil && !old.Task.DeletedAt.IsZero() && (deleted || !old.Orphan):
		return
	default:
		if t = old.edit(); !deleted {
			t.Task.DeletedAt = time.Time{} // If it was set, it had only left the watched scope.
		}
	}
	t.RV, t.Task.CreatedAt = object.GetResourceVersion(), cmp.Or(when(object.GetCreationTimestamp().Time), t.Task.CreatedAt)
	t.Task.LongRunning = t.Task.LongRunning || w.serves
	t.Task.User = cmp.Or(c.userOf(object), c.userOf(&w.template), t.Task.User)
	t.Task.Labels, t.Annotations = carried(object.GetLabels(), c.cfg.Labels, false), carried(object.GetAnnotations(), c.cfg.Annotations, true)
	t.Task.Parent = cmp.Or(scheduleOf(object), t.Task.Parent)
	t.Dormant = t.Dormant && (w.unnamed || !c.selects(object.GetLabels()) && !c.selects(w.template.Labels))
	c.noteRun(t, object, t.Owner == nil, deleted)

	w.DeletedAt, w.Gone = deletionRequested(object), deleted
	if deleted {
		w.DeletedAt = cmp.Or(w.DeletedAt, c.now)
	}
	t.Owner, t.Orphan = &w.owner, false
	c.settle(t, false)
}

func (c *Core) selects(set map[string]string) bool {
	return c.cfg.Selector == nil || c.cfg.Selector.Matches(labels.Set(set))
}

// scheduleOf is the controller that started an object on a schedule, or nil.
func scheduleOf(object metav1.Object) *events.ObjectRef {
	if controller := controllerOf(object); controller != nil && onlySchedules(controller.Kind) {
		return controller
	}
	return nil
}

func (c *Core) vanishOwner(old *task) {
	if old.Owner == nil || old.Owner.Gone {
		return
	}
	t := old.edit()
	t.Owner = new(*old.Owner)
	t.Owner.Gone, t.Owner.Unseen, t.Owner.DeletedAt = true, true, cmp.Or(t.Owner.DeletedAt, c.now)
	c.settle(t, false)
}

func (c *Core) observeLink(object metav1.Object, w workload, deleted bool) {
	l := &link{
		UID: name(string(object.GetUID())), Kind: groupKind(w.apiVersion, w.kind).String(), Namespace: object.GetNamespace(),
		RV: object.GetResourceVersion(), Controller: workloadController(object), Completions: w.completions,
	}
	if onlySchedules(w.kind) {
		l.Controller = nil
	}
	old := c.links[l.UID]
	if old == nil || !Older(l.RV, old.RV) && (!same(l.Controller, old.Controller) || !old.Expires.IsZero() && !deleted) {
		c.saveLink(l)
	}
	if deleted {
		c.deleteLink(c.links[l.UID])
	}
}

func (c *Core) deleteLink(old *link) {
	if old == nil || !old.Expires.IsZero() {
		return
	}
	l := new(*old)
	l.Expires = c.now.Add(tombstoneLife)
	c.saveLink(l)
}

func (c *Core) saveLink(l *link) {
	c.write(nil, note{Link: l})
	c.putLink(l)
}

func (c *Core) putLink(l *link) {
	c.links[l.UID] = l
	c.timers.expiries.set(timerKey{aLink, l.UID}, l.Expires, Origin{})
}
