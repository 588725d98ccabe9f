package normalize

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/normalize/workloads"
	"github.com/taskwire/taskwire/pkg/events"
)

// QueueKinds say why a task waits before it has any pods to say so.
var QueueKinds = []schema.GroupKind{volcanoGroup, kueueWorkload}

var (
	volcanoGroup  = schema.GroupKind{Group: "scheduling.volcano.sh", Kind: "PodGroup"}
	kueueWorkload = schema.GroupKind{Group: "kueue.x-k8s.io", Kind: "Workload"}
)

// ticket is a task's place in a queue: a Volcano PodGroup or a Kueue Workload.
type ticket struct {
	UID       string `json:"uid"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	RV        string `json:"rv,omitempty"`
	// About is a task's id, or the gang that pods name if the object has no owner.
	About    string        `json:"about"`
	Admitted bool          `json:"admitted,omitempty"`
	Cause    *events.Cause `json:"cause,omitempty"`
	Dropped  bool          `json:"dropped,omitempty"`
}

func isTicket(object metav1.Object) bool {
	u, ok := object.(*unstructured.Unstructured)
	return ok && slices.Contains(QueueKinds, u.GroupVersionKind().GroupKind())
}

// gangOf names the ticket that a pod asks to be scheduled with.
func gangOf(pod metav1.Object) string {
	if gang := marked(pod, "scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name", "kueue.x-k8s.io/pod-group-name"); gang != "" {
		return pod.GetNamespace() + "/" + gang
	}
	return ""
}

func (c *Core) observeTicket(obj *unstructured.Unstructured, deleted bool) {
	kind := obj.GroupVersionKind().GroupKind()
	t := &ticket{
		UID: name(string(obj.GetUID())), Kind: kind.String(), Namespace: obj.GetNamespace(), RV: obj.GetResourceVersion(),
		About: obj.GetNamespace() + "/" + obj.GetName(), Dropped: deleted,
	}
	old := c.tickets[t.UID]
	if ref := workloadController(obj); old != nil {
		t.About = old.About
	} else if ref != nil {
		top, _, _ := c.climb(ref)
		t.About = top.UID
	}
	if kind == kueueWorkload {
		t.Admitted, t.Cause = c.readKueue(obj.Object)
	} else {
		t.Admitted, t.Cause = c.readVolcano(obj.Object)
	}
	switch {
	case old == nil && deleted, old != nil && Older(t.RV, old.RV):
		return
	case old != nil && old.Cause != nil && t.Cause != nil && old.Cause.Code == t.Cause.Code:
		t.Cause.At = old.Cause.At // Volcano stamps its condition anew at every try.
	}
	if old == nil || deleted || t.Admitted != old.Admitted || !same(t.Cause, old.Cause) {
		c.saveTicket(t)
	}
}

func (c *Core) readKueue(workload map[string]any) (admitted bool, cause *events.Cause) {
	reserved, admitted := workloads.Condition(workload, "QuotaReserved")
	evicted, isEvicted := workloads.Condition(workload, "Evicted")
	if !isEvicted {
		return admitted, choose(admitted, nil, c.waitingCause(reserved))
	}
	reason, detail, at := conditionWords(evicted)
	if strings.Contains(reason, "Preempt") {
		cause = newCause(events.CausePreempted, events.FaultInfrastructure, reason, detail, "Its queue preempted it: %s", cmp.Or(detail, reason))
	} else {
		cause = newCause(events.CauseEvicted, events.FaultUnknown, reason, detail, "Its queue evicted it: %s", cmp.Or(detail, reason))
	}
	cause.At, cause.Retrying = at, reason != "Deactivated"
	return false, cause
}

func (c *Core) readVolcano(group map[string]any) (admitted bool, cause *events.Cause) {
	phase := workloads.Text(group, "status.phase")
	if condition, holds := workloads.Condition(group, "Unschedulable"); holds && phase != "Running" && phase != "Completed" {
		cause = c.waitingCause(condition)
	}
	return phase != "" && phase != "Pending", cause
}

func (c *Core) waitingCause(condition any) *events.Cause {
	reason, detail, at := conditionWords(condition)
	if detail == "" {
		return nil
	}
	cause := schedulingCause(c.cfg.SchedulerReasons.Parse(detail), reason, detail)
	cause.At = at
	return cause
}

func conditionWords(condition any) (reason, detail string, at time.Time) {
	at, _ = time.Parse(time.RFC3339, workloads.Text(condition, "lastTransitionTime"))
	return name(workloads.Text(condition, "reason")), message(workloads.Text(condition, "message")), when(at)
}

func (c *Core) saveTicket(t *ticket) {
	c.write(nil, note{Ticket: t})
	c.putTicket(t)
	if waiting := c.taskAbout(t.About); waiting != nil {
		c.settle(waiting.edit(), false)
	}
}

func (c *Core) putTicket(t *ticket) {
	if !t.Dropped {
		c.tickets[t.UID], c.ticketFor[t.About] = t, t.UID
		return
	}
	if delete(c.tickets, t.UID); c.ticketFor[t.About] == t.UID {
		delete(c.ticketFor, t.About)
	}
}

func (c *Core) taskAbout(about string) *task {
	return cmp.Or(c.tasks.Get(about), c.tasks.Get(c.gangs[about]))
}

// queueTrouble is why a task's queue or gang scheduler holds it back.
func (c *Core) queueTrouble(t *task) *events.Cause {
	held := cmp.Or(c.tickets[c.ticketFor[t.Task.ID]], c.tickets[c.ticketFor[t.Gang]])
	if held == nil {
		return nil
	}
	// Volcano tells of a full queue only in a Normal Event.
	if full := c.clues[held.UID].find(events.CauseUnschedulable, ""); full != nil && !held.Admitted {
		cause := schedulingCause(c.cfg.SchedulerReasons.Parse(full.Message), full.Reason, full.Message)
		cause.At = full.First
		return cause
	}
	return held.Cause
}
