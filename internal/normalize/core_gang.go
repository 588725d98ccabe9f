package normalize

// This file gets a verdict on a task's gang. It gathers the pods of the latest run with what their
// logs show, stores package rootcause's verdict, and asks for the logs that it wants next.

import (
	"cmp"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/internal/normalize/rootcause"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// maxMessagesPerReview bounds the termination messages that are scanned to judge a gang.
const maxMessagesPerReview = 32

// reviewGangIfDue is called on an edited task before it is judged.
func (c *Core) reviewGangIfDue(t *task) {
	now := c.step.now
	if t.endReads(func(read pendingRead) bool { return !read.Deadline.After(now) }) {
		t.scheduleReview(now)
	}
	if t.Logs == nil || t.Logs.ReviewAt.IsZero() || t.Logs.ReviewAt.After(now) {
		return
	}

	members := c.membersOfLatestRun(t)
	if !slices.ContainsFunc(members, func(m *rootcause.Member) bool { return m.State == rootcause.Failed }) {
		t.noteReview(len(members), time.Time{}, now) // The pods that failed have been forgotten.
		return
	}
	gang := rootcause.NewGang(members, t.Logs.LastExitSeenAt, now)
	t.takeVerdict(gang.Judge())

	next, retryAt := gang.NextReads(t.LogReads)
	t.noteReview(len(members), retryAt, now)
	for _, member := range next {
		t.LogReads++
		t.addReads(c.logs.requestMember(c.pods.get(member.Pod.UID), member))
	}
}

// takeVerdict lets a verdict explain an edited task's latest run, and its setback if that began with the run.
func (t *task) takeVerdict(verdict rootcause.Verdict) {
	t.Judged = nil
	if verdict.Kind != rootcause.NoVerdict {
		cause := diagnose.GangCause(verdict)
		cause.At = times.Earliest(cause.At, t.First.Cause.At)
		cause.Retrying = t.First.Cause.Retrying
		t.Judged = &rootcause.Failure{UID: verdict.Member.Pod.UID, Cause: cause, BeganAt: t.First.BeganAt}
	}
	t.HasVictims = verdict.HasVictims

	if s := t.Setback; s != nil && !t.IsOfEarlierRun(s.Root) {
		t.Setback = s.Clone()
		t.Setback.Judged = t.Judged
	}
}

// membersOfLatestRun returns the pods that took part in the run of the task's first failure.
func (c *Core) membersOfLatestRun(t *task) []*rootcause.Member {
	if t.First == nil {
		return nil
	}
	var members []*rootcause.Member
	for p := range c.pods.ofTask(t.Task.ID) {
		if member := t.memberFor(p); member != nil {
			member.Log = c.logOf(t, p, member)
			members = append(members, member)
		}
	}
	c.scanMessages(members)
	return members
}

// memberFor returns a pod as a member of the latest run, or nil if it had no part in that.
func (t *task) memberFor(p *pod) *rootcause.Member {
	first := t.First
	isReplacement := first.Precedes(p.Pod.CreatedAt)
	// The steps of a workflow do not depend on each other while they run.
	if p.Task.Attempt != t.Task.Attempt || isReplacement || p.Step != "" {
		return nil
	}
	member := &rootcause.Member{Pod: p.Pod, IP: p.IP}

	failure := p.failure()
	if failure == nil && p.Cause != nil && !p.hasEnded() && p.trouble().Kind == rootcause.Failing {
		failure = new(p.trouble().Failure) // Its node is lost.
	}
	if failure != nil && (failure.IsSameAs(first) || !t.IsOfEarlierRun(*failure)) {
		member.State = rootcause.Failed
		member.Cause = failure.Cause
		if failure.Cause.ExitCode != nil {
			member.Container = failure.Cause.Container
		}
		return member
	}

	leftAt := cmp.Or(p.Pod.TerminatingAt, p.Pod.FinishedAt)
	leftBeforeRun := !leftAt.IsZero() && !leftAt.After(first.BeganAt)
	switch {
	case leftBeforeRun, p.Pod.State == events.StateFailed, p.Pod.State == events.StateUnknown:
		return nil
	case p.Pod.StartedAt.IsZero():
		member.State = rootcause.CannotStart
		member.Cause = p.Cause
		if blocked := t.DeletedWhileBlocked; blocked != nil && blocked.UID == p.Pod.UID {
			member.Cause = blocked.Cause
		}
		if member.Cause == nil {
			return nil
		}
	case p.Pod.State == events.StateSucceeded:
		member.State = rootcause.Succeeded
	case !leftAt.IsZero():
		member.State = rootcause.Stopped
	}
	member.Container = containerLike(p.Pod, first.Cause.Container)
	return member
}

// containerLike returns the name of a pod's main container: the given one if it has that, or else its first.
func containerLike(p *events.Pod, name string) string {
	first := ""
	for i := range p.Containers {
		container := &p.Containers[i]
		if !isMainContainer(container) {
			continue
		}
		if container.Name == name {
			return name
		}
		first = cmp.Or(first, container.Name)
	}
	return first
}

// logOf returns what is known of a member's log.
func (c *Core) logOf(t *task, p *pod, member *rootcause.Member) rootcause.Log {
	container := diagnose.ContainerNamed(p.Pod, member.Container)
	log := c.hints.aboutPod(p).Log(member.Container, runOf(&container, member.State).Run)
	switch {
	case t.isReadingLogOf(p.Pod.UID):
		log.Status = rootcause.BeingRead
	case log.Status == rootcause.Unread && (c.logs.reader == nil || p.isDeleted()):
		log.Status = rootcause.Unreadable
	}
	return log
}

// scanMessages takes a member's termination message for its log, if no log says more. It scans
// the messages of those that ended first. For the others it goes by their causes.
func (c *Core) scanMessages(members []*rootcause.Member) {
	var withMessage []*rootcause.Member
	for _, member := range members {
		if member.Log.Signature == nil && terminationMessage(member) != "" {
			withMessage = append(withMessage, member)
		}
	}
	slices.SortFunc(withMessage, func(a, b *rootcause.Member) int {
		return cmp.Or(a.Pod.FinishedAt.Compare(b.Pod.FinishedAt), cmp.Compare(a.Pod.UID, b.Pod.UID))
	})

	scanned := 0
	for _, member := range withMessage {
		switch {
		case scanned < maxMessagesPerReview:
			scanned++
			log := diagnose.ScanMessage(c.cfg.Scanner, terminationMessage(member))
			if log.Signature != nil || c.logs.reader == nil {
				member.Log = log
			}
		case member.Cause != nil && member.Cause.Signature != "":
			member.Log = logImpliedBy(member.Cause)
		}
	}
}

func terminationMessage(member *rootcause.Member) string {
	container := diagnose.ContainerNamed(member.Pod, member.Container)
	return runOf(&container, member.State).Message
}

// logImpliedBy is as much of a log as the cause that was made from it shows.
func logImpliedBy(cause *events.Cause) rootcause.Log {
	log := rootcause.Log{
		Status:    rootcause.Read,
		Signature: &events.Signature{Name: cause.Signature, Summary: cause.Summary, Fault: cause.Fault},
	}
	log.Kind = logscan.KindCause
	if cause.Victim {
		log.Kind = logscan.KindVictim
	}
	return log
}
