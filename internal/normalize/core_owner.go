package normalize

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/pkg/events"
)

// MissingOwner returns the next owner to fetch and observe before the object
// itself, or nil. A pod's task is chosen once; if the owner cannot be had, the
// reference to it stands as the task.
func (c *Core) MissingOwner(object metav1.Object) *events.ObjectRef {
	if !c.needsTask(object) {
		return nil
	}
	controller := workloadController(object)
	if controller == nil {
		return nil
	}
	if top, end := c.owners.topOwner(controller); end == chainIsIncomplete {
		return top
	}
	return nil
}

// needsTask reports whether an object is a pod or a queue object that is new to us.
func (c *Core) needsTask(object metav1.Object) bool {
	_, isPod := object.(*corev1.Pod)
	_, isQueueObject := asQueueObject(object)
	if !isPod && !isQueueObject {
		return false
	}
	uid := string(object.GetUID())
	return c.pods.get(uid) == nil && c.queues.get(uid) == nil
}

// observeOwner takes in a Job, a Deployment, a custom resource or the like. One that
// has no controller of its own is a task. The others only lead to one.
func (c *Core) observeOwner(object metav1.Object, deleted bool) {
	w, ok := readWorkload(object, &c.cfg)
	if !ok {
		return
	}
	uid := cleanName(string(object.GetUID()))
	old := c.tasks.get(uid)

	var t *task
	switch {
	case old == nil && isIntermediateOwner(object, w.kind):
		c.owners.observe(object, &w, deleted)
		return
	case old == nil:
		ref := events.TaskRef{ID: uid, APIVersion: w.apiVersion, Kind: w.kind, Name: cleanName(object.GetName())}
		t = newTask(cleanName(object.GetNamespace()), ref, time.Time{})
		t.AwaitingFirstPod = true
	case old.acceptsOwnerVersion(object.GetResourceVersion(), deleted):
		t = old.edit()
		if !deleted {
			// If the task was deleted, its owner had only left the watched scope.
			t.Task.DeletedAt = time.Time{}
		}
	default:
		return
	}

	t.copyOwnerMetadata(object, &w, &c.cfg)
	c.runs.observe(t, object, deleted)

	w.checkTimes(object, t.Owner, c.step.now)
	w.Gone = deleted
	w.DeletedAt = deletionRequestedAt(object)
	if deleted {
		w.DeletedAt = cmp.Or(w.DeletedAt, c.step.now)
	}
	blamesAnew := w.Blames != nil && (t.Owner == nil || !sameState(w.Blames, t.Owner.Blames))
	t.Owner = &w.ownerStatus
	t.Orphan = false
	if blamesAnew {
		c.blameNamedPod(t)
	}
	c.updateTask(t)
}

// blameNamedPod looks up the pod that a task's owner has just named. If that has not
// failed yet as far as we know, the task notices it when it does.
func (c *Core) blameNamedPod(t *task) {
	blamed := t.Owner.Blames
	if t.Decisive != nil && (blamed.Index != nil || blamed.Pod == t.Decisive.Cause.Pod) {
		return // The Job's own rules have shown this already, which saves the search.
	}
	p := c.pods.latestFailed(t.Task.ID, blamed.matches)
	if p == nil || p.Task.Attempt != t.Task.Attempt {
		return
	}
	t.blame(p)

	if t.Setback != nil && t.Setback.WaitsOnlyFor(p.Pod.UID) {
		t.Setback = nil // That pod will never be replaced, and later failures must not join it.
	}
}

// markOwnerGone records that a task's owner went during a gap.
func (c *Core) markOwnerGone(object KnownObject) {
	old := c.tasks.get(object.UID)
	if old == nil || !old.hasLiveOwner() {
		return
	}

	t := old.edit()
	t.Owner = new(*old.Owner)
	t.Owner.Gone = true
	t.Owner.GoneUnseen = true
	t.Owner.DeletedAt = cmp.Or(t.Owner.DeletedAt, c.step.now)
	t.Owner.takeVerdictFromEvent(c.hints.about(object.UID))
	c.updateTask(t)
}
