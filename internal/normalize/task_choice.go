package normalize

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// groupKindName is the kind of a task that the settings make of bare pods.
const groupKindName = "Group"

// taskFor chooses a new pod's task, once, and starts the task if it is new.
func (c *Core) taskFor(obj *corev1.Pod, p *events.Pod) *task {
	fresh, cycle := c.nameTask(obj, p)
	t := fresh
	if known := c.tasks.Get(fresh.Task.ID); known != nil {
		t = known.edit()
		t.Dormant, t.Namespace = false, cmp.Or(t.Namespace, fresh.Namespace)
		t.Task.User, t.Gang = cmp.Or(t.Task.User, fresh.Task.User), cmp.Or(fresh.Gang, t.Gang)
		// An operator's kind that only keeps Deployments and the like.
		t.Task.LongRunning = t.Task.LongRunning || fresh.Task.LongRunning && t.Tally.Total == 0 && (t.Owner == nil || !t.Owner.Decides)
		if same(t, known) {
			return known
		}
	} else if cycle {
		c.notice(t.Namespace, t.Task.TaskRef, "is in a cycle of owners")
	}
	c.settle(t, false)
	return c.tasks.Get(t.Task.ID)
}

// nameTask is the task that a pod belongs to, as far as the pod alone can say.
// It sets the rank of a pod that is grouped.
func (c *Core) nameTask(obj *corev1.Pod, p *events.Pod) (t *task, cycle bool) {
	t = newTask(name(obj.Namespace), events.TaskRef{ID: p.UID, APIVersion: "v1", Kind: "Pod", Name: p.Name, User: c.userOf(obj)}, p.CreatedAt)
	t.Task.Labels, t.Annotations, t.Gang = p.Labels, carried(obj.Annotations, c.cfg.Annotations, true), gangOf(obj)
	ref := &t.Task.TaskRef
	if controller := workloadController(obj); controller != nil {
		var top *events.ObjectRef
		top, _, cycle = c.climb(controller)
		ref.ID, ref.APIVersion, ref.Kind, ref.Name, ref.LongRunning = top.UID, top.APIVersion, top.Kind, top.Name, longRunning(controller.Kind)
		return t, cycle
	}
	t.Task.Parent = scheduleOf(obj)
	if member := c.cfg.Groups.Find(obj); member.ID != "" {
		ref.ID, ref.APIVersion, ref.Kind = record.ID(c.cfg.Cluster, obj.Namespace, member.ID), "", groupKindName
		ref.Name, ref.ExternalID, ref.Type, ref.User = name(member.ID), name(member.ID), name(member.Type), cmp.Or(name(member.User), ref.User)
		p.Rank, t.Quiet = cmp.Or(number(member.Rank), p.Rank), member.Quiet
	}
	return t, false
}
