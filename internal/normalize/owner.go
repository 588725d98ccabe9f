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
	// Expires is set once it is deleted. Its pods may still be to come.
	Expires time.Time `json:"expires,omitzero"`
}

// MissingOwner returns the next owner to fetch and observe before the object
// itself, or nil. A pod's task is chosen once; if the owner cannot be had, the
// reference to it stands as the task.
func (c *Core) MissingOwner(object metav1.Object) *events.ObjectRef {
	if _, isPod := object.(*corev1.Pod); !isPod || c.pods[string(object.GetUID())] != nil {
		return nil
	}
	ref := workloadController(object)
	if ref == nil {
		return nil
	}
	if top, known := c.climb(ref); !known {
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

// climb follows controllers up to the task. It returns the last reference, and
// whether there is nothing more to learn.
func (c *Core) climb(ref *events.ObjectRef) (top *events.ObjectRef, known bool) {
	top = ref
	for range maxOwnerDepth {
		if c.tasks[top.UID] != nil {
			return top, true
		}
		if p := c.pods[top.UID]; p != nil { // A Spark driver owns its executors.
			return &events.ObjectRef{APIVersion: p.Task.APIVersion, Kind: p.Task.Kind, Name: p.Task.Name, UID: p.Task.ID}, true
		}
		l := c.links[top.UID]
		if l == nil || l.Controller == nil {
			return top, l != nil
		}
		top = l.Controller
	}
	return ref, true
}

// taskFor chooses a new pod's task, and starts it if it is new.
func (c *Core) taskFor(obj *corev1.Pod, p *events.Pod) events.TaskRef {
	ref := events.TaskRef{ID: p.UID, APIVersion: "v1", Kind: "Pod", Name: p.Name}
	var parent *events.ObjectRef
	if controller := workloadController(obj); controller != nil {
		top, _ := c.climb(controller)
		ref = events.TaskRef{ID: top.UID, APIVersion: top.APIVersion, Kind: top.Kind, Name: top.Name, LongRunning: longRunning(controller.Kind)}
	} else if controller = controllerOf(obj); controller != nil && onlySchedules(controller.Kind) {
		parent = controller
	}
	t := c.tasks[ref.ID]
	if t == nil {
		t = c.startTask(name(obj.Namespace), ref, parent, p.CreatedAt)
	} else if t.Dormant {
		woken := t.edit()
		woken.Dormant = false
		c.settle(woken, false)
	}
	return t.Task.TaskRef
}

// startTask publishes a task that is known only from a pod.
func (c *Core) startTask(namespace string, ref events.TaskRef, parent *events.ObjectRef, createdAt time.Time) *task {
	c.settle(newTask(namespace, ref, parent, createdAt), false)
	return c.tasks[ref.ID]
}

func (c *Core) observeOwner(object metav1.Object, deleted bool) {
	w, ok := readOwner(object)
	if !ok {
		return
	}
	uid := name(string(object.GetUID()))
	old := c.tasks[uid]
	if old == nil && (onlySchedules(w.kind) || workloadController(object) != nil) {
		c.observeLink(object, w, deleted)
		return
	}

	var t *task
	switch {
	case old == nil:
		ref := events.TaskRef{ID: uid, APIVersion: w.apiVersion, Kind: w.kind, Name: name(object.GetName()), LongRunning: longRunning(w.kind)}
		t = newTask(name(object.GetNamespace()), ref, nil, time.Time{})
		t.Dormant = c.cfg.Selector != nil
	case Older(object.GetResourceVersion(), old.RV), old.Owner != nil && old.Owner.Gone && !old.Owner.Unseen,
		old.Owner == nil && !old.Task.DeletedAt.IsZero():
		return
	default:
		if t = old.edit(); !deleted {
			t.Task.DeletedAt = time.Time{} // If it was set, it had only left the watched scope.
		}
	}
	t.RV, t.Task.CreatedAt = object.GetResourceVersion(), cmp.Or(when(object.GetCreationTimestamp().Time), t.Task.CreatedAt)
	if controller := controllerOf(object); controller != nil && onlySchedules(controller.Kind) {
		t.Task.Parent = controller
	}
	if t.Dormant && (c.cfg.Selector == nil || c.cfg.Selector.Matches(labels.Set(object.GetLabels())) || c.cfg.Selector.Matches(labels.Set(w.podLabels))) {
		t.Dormant = false
	}
	w.DeletedAt, w.Gone = deletionRequested(object), deleted
	if deleted {
		w.DeletedAt = cmp.Or(w.DeletedAt, c.now)
	}
	t.Owner = &w.owner
	c.settle(t, false)
}

func (c *Core) vanishOwner(old *task) {
	if old == nil || old.Owner.Gone {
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
		RV: object.GetResourceVersion(), Controller: workloadController(object),
	}
	if onlySchedules(w.kind) {
		l.Controller = nil
	}
	old := c.links[l.UID]
	if old == nil || !Older(l.RV, old.RV) && (!same(l.Controller, old.Controller) || !old.Expires.IsZero() && !deleted) {
		c.write(nil, note{Link: l})
		c.putLink(l)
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
	c.write(nil, note{Link: l})
	c.putLink(l)
}

func (c *Core) putLink(l *link) {
	c.links[l.UID] = l
	c.timers.expiries.set(timerKey{aLink, l.UID}, l.Expires, Origin{})
}
