package normalize

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// updateTask judges a task that the caller has edited, and publishes what is new.
func (c *Core) updateTask(t *task) {
	t = c.takeInEviction(t)
	c.tasks.save(c.judgeTask(t), countsCanWait)
}

// judgeTask sets the state and the cause of an edited task. It returns the task, or
// its next attempt if its owner has started it again.
func (c *Core) judgeTask(t *task) *task {
	t.stopIfNamespaceIsDeleted(c.namespaces.deletedAt(t.Namespace))
	if t.ownerRunsAgain() {
		t = t.nextAttempt()
	}
	if t.AwaitingFirstPod {
		return t
	}

	c.reviewGangIfDue(t)
	t.dropStallCause()
	t.judge(c.evidenceFor(t))
	c.reviewStall(t)
	t.setReadingLogs(c.step.now)
	t.noteForbiddenLog()
	if !t.Noticed {
		if why := t.whyJudgedByPods(); why != "" {
			t.Noticed = true
			c.notice(t, why)
		}
	}
	return t
}

// evidenceFor gathers what the other parts know about a task.
func (c *Core) evidenceFor(t *task) taskEvidence {
	evidence := taskEvidence{
		now:                  c.step.now,
		initial:              c.step.origin.Initial,
		worstTrouble:         c.pods.worstTrouble(t.Task.ID),
		podsDown:             c.pods.downByTask[t.Task.ID],
		hints:                c.hints.about(t.Task.ID),
		namespaceAnnotations: c.namespaces.annotationsOf(t.Namespace),
	}
	if t.hasEnded() {
		return evidence
	}
	if entry := c.queues.entryFor(t.Task.ID, t.Gang); entry != nil {
		evidence.queueCause = c.queues.whyHeldBack(entry, c.hints.about(entry.UID))
	}
	return evidence
}

// notice tells the operator why a task's pods have to decide its outcome.
func (c *Core) notice(t *task, why string) {
	if c.cfg.Notice == nil {
		return
	}
	name := t.Task.Kind + " " + cmp.Or(t.Namespace, "_") + "/" + t.Task.Name
	c.cfg.Notice(name + " " + why + "; judging the task by its pods")
}

// taskForNewPod chooses a pod's task, which is done only once, and publishes the task
// if it is new. It may set the pod's rank.
func (c *Core) taskForNewPod(obj *corev1.Pod, facts *events.Pod) *task {
	t, inCycle := c.taskNamedByPod(obj, facts)

	if known := c.tasks.get(t.Task.ID); known != nil {
		t = known.completedFrom(t)
		if sameState(t, known) {
			return known
		}
	} else if inCycle {
		c.notice(t, "is in a cycle of owners")
	}

	c.updateTask(t)
	return c.tasks.get(t.Task.ID)
}

// taskNamedByPod describes a pod's task as far as the pod alone can. The task is its
// top-most owner, or else the group that the settings put it in, or else the pod itself.
func (c *Core) taskNamedByPod(obj *corev1.Pod, facts *events.Pod) (t *task, inCycle bool) {
	ref := events.TaskRef{
		ID:         facts.UID,
		APIVersion: "v1",
		Kind:       "Pod",
		Name:       facts.Name,
		User:       userOf(obj, c.cfg.UserKeys),
	}
	t = newTask(cleanName(obj.Namespace), ref, facts.CreatedAt)
	t.Task.Labels = facts.Labels
	t.Annotations = selectTaskAnnotations(obj.Annotations, c.cfg.Annotations)
	t.Gang = gangOf(obj)

	if controller := workloadController(obj); controller != nil {
		top, end := c.owners.topOwner(controller)
		t.Task.ID = top.UID
		t.Task.APIVersion = top.APIVersion
		t.Task.Kind = top.Kind
		t.Task.Name = top.Name
		t.Task.LongRunning = isLongRunningKind(controller.Kind)
		return t, end == chainIsCycle
	}

	t.Task.Parent = scheduleOf(obj)
	if member := c.cfg.Groups.Find(obj); member.ID != "" {
		t.Task.ID = record.ID(c.cfg.Cluster, obj.Namespace, member.ID)
		t.Task.APIVersion = ""
		t.Task.Kind = groupTaskKind
		t.Task.Name = cleanName(member.ID)
		t.Task.ExternalID = t.Task.Name
		t.Task.Type = cleanName(member.Type)
		t.Task.User = cmp.Or(cleanName(member.User), t.Task.User)
		t.QuietPeriod = member.Quiet
		facts.Rank = cmp.Or(parseIndex(member.Rank), facts.Rank)
	}
	return t, false
}

// queueEntrySaved judges the task that a queue entry is about again.
func (c *Core) queueEntrySaved(entry *queueEntry) {
	if t := c.tasks.byIDOrGang(entry.About); t != nil {
		c.updateTask(t.edit())
	}
}

// namespaceSaved passes a namespace's new annotations, or its deletion, on to its tasks that have not ended.
func (c *Core) namespaceSaved(name string) {
	for t := range c.tasks.sorted() {
		if t.Namespace == name && !t.hasEnded() {
			c.updateTask(t.edit())
		}
	}
}
