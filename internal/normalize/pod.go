package normalize

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/util/keyedheap"
	"github.com/taskwire/taskwire/pkg/events"
)

// pod is what was last said of a pod, and what no event says. Once put, it is
// never changed: edit makes the copy to work on.
type pod struct {
	events.Data
	podMemo
}

type podMemo struct {
	RV string `json:"rv,omitempty"`
	// Mirror is the kubelet's own UID for a static pod, which its Events use.
	Mirror string `json:"mirror,omitempty"`
	// Heals is when the last crash stops being a cause, if none follows.
	Heals time.Time `json:"heals,omitzero"`
}

func (p *pod) edit() *pod {
	edited := *p
	edited.Pod = new(*p.Pod)
	return &edited
}

func (c *Core) observePod(obj *corev1.Pod, deleted bool) {
	old := c.pods.Get(string(obj.UID))
	if old != nil && Older(obj.ResourceVersion, old.RV) {
		return
	}
	if deleted && c.cfg.Selector != nil && obj.DeletionTimestamp == nil {
		c.vanishPod(old) // It only stopped matching the selector.
		return
	}
	if old != nil && !old.Pod.DeletedAt.IsZero() {
		if old.Pod.State != events.StateUnknown || deleted || obj.ResourceVersion == old.RV && !c.origin.Initial {
			return
		}
		old = c.readmit(old)
	}

	p := c.nextPod(obj, old)
	p.RV = obj.ResourceVersion
	if deleted && p.Mirror != "" {
		c.vanishPod(old) // The containers run on; the kubelet makes a new mirror.
		return
	}
	if deleted {
		p.Pod.DeletedAt = c.now
	}
	endedBy := c.now
	if c.origin != (Origin{}) || old == nil {
		endedBy = cmp.Or(lastSign(obj), c.now)
	}
	c.judge(p, old, endedBy)
	c.savePod(p, old)
}

// nextPod is the pod with the object's facts, not yet judged.
func (c *Core) nextPod(obj *corev1.Pod, old *pod) *pod {
	if old == nil {
		p := &pod{Data: events.Data{Namespace: name(obj.Namespace), Pod: c.readPod(obj, &events.Pod{Rank: c.rankOf(obj)})}}
		p.Mirror = firstOf(obj.Annotations, corev1.MirrorPodAnnotationKey)
		p.Task = c.taskFor(obj, p.Pod).ref()
		return p
	}
	p := old.edit()
	// The first outcome stands, and so do its facts unless they explained
	// nothing: a restarted kubelet can rewrite a finished pod's status.
	if !old.Pod.State.Ended() || old.Cause != nil && old.Cause.Code == events.CauseUnknown {
		p.Pod = c.readPod(obj, old.Pod)
	}
	return p
}

// readmit takes back a pod that had left the watched scope.
func (c *Core) readmit(old *pod) *pod {
	p := old.edit()
	p.Pod.State, p.Pod.FinishedAt, p.Pod.DeletedAt = events.StatePending, time.Time{}, time.Time{}
	c.savePod(p, old)
	return p
}

// rejudge looks at a pod again because time has passed or something else changed.
func (c *Core) rejudge(old *pod) {
	p := old.edit()
	c.judge(p, old, c.now)
	c.savePod(p, old)
}

func (c *Core) vanishPod(old *pod) {
	if old == nil || !old.Pod.DeletedAt.IsZero() {
		return
	}
	p := old.edit()
	p.Pod.DeletedAt, p.Heals = c.now, time.Time{}
	if !p.Pod.State.Ended() {
		p.Pod.State, p.Pod.FinishedAt, p.Pod.TimesEstimated = events.StateUnknown, c.now, true
		p.Cause, p.Pod.CrashLoop = nil, false
	}
	c.savePod(p, old)
}

// savePod publishes what is new about a pod, then about its task.
func (c *Core) savePod(p, old *pod) {
	news := podNews(p, old)
	if len(news) == 0 && p.Heals.Equal(old.Heals) {
		return
	}
	t := c.tasks.Get(p.Task.ID)
	if t == nil { // Its records have left the stream.
		c.settle(newTask(p.Namespace, p.Task.TaskRef, p.Pod.CreatedAt), false)
		t = c.tasks.Get(p.Task.ID)
	}
	if t.runsAgainWith(p, old) {
		c.settle(t.nextAttempt(), false)
		t = c.tasks.Get(p.Task.ID)
	}
	if old == nil || !old.Pod.State.Ended() {
		p.Task = t.ref()
	}
	c.publish(p.Pod.UID, 0, &p.Data, note{Pod: new(p.podMemo)}, news)
	c.putPod(p)
	c.podChanged(p, old)
	c.noteBadExits(p, old)
}

// podNews lists the events that take a subscriber from old to p.
func podNews(p, old *pod) []announcement {
	var news []announcement
	was := unheardPod
	if old == nil {
		news = append(news, announcement{events.PodCreated, p.Pod.CreatedAt})
	} else {
		was = old.Pod
	}
	if state := p.Pod.State; state != was.State {
		backwards := state == events.StatePending || state == events.StateScheduled && was.State == events.StateStuck
		if !backwards && state != events.StateUnknown {
			news = append(news, announcement{events.TypeOf(events.KindPod, string(state)), enteredAt(p)})
		}
	}
	if old != nil {
		if exit := newCrash(p, old); exit != nil {
			news = append(news, announcement{events.PodRestarted, exit.FinishedAt})
		}
	}
	if !p.Pod.DeletedAt.IsZero() && was.DeletedAt.IsZero() {
		news = append(news, announcement{events.PodDeleted, p.Pod.DeletedAt})
	}
	if len(news) == 0 && (!same(p.Pod, was) || !same(p.Cause, old.Cause)) {
		news = append(news, announcement{Type: events.PodUpdated})
	}
	return news
}

// enteredAt is when the pod came into its state.
func enteredAt(p *pod) time.Time {
	switch state := p.Pod.State; {
	case state.Ended():
		return p.Pod.FinishedAt
	case state == events.StateScheduled:
		return p.Pod.ScheduledAt
	case state == events.StateRunning:
		return p.Pod.StartedAt
	case state == events.StateTerminating:
		return p.Pod.TerminatingAt
	}
	return p.Cause.At
}

// putPod stores a pod and keeps what follows from it true. A fold does the same.
func (c *Core) putPod(p *pod) {
	// An index that shared the pod's strings would keep this version of it alive.
	uid, old := strings.Clone(p.Pod.UID), c.pods.Get(p.Pod.UID)
	c.pods.Put(uid, p)
	if old == nil {
		alias := p.Namespace + "/" + p.Pod.Name
		if namesake := c.pods.Get(c.podAliases[alias]); namesake == nil || namesake.Pod.CreatedAt.Before(p.Pod.CreatedAt) || p.Pod.DeletedAt.IsZero() {
			c.podAliases[alias] = uid
		}
		if p.Mirror != "" {
			c.podAliases[strings.Clone(p.Mirror)] = uid
		}
	}
	live := !p.Pod.State.Ended()
	c.indexByNode(p.Pod.Node, uid, live)
	c.indexTrouble(p, live && p.Cause != nil)
	c.timers.heals.set(timerKey{aPod, uid}, p.Heals, Origin{})
	c.timers.expiries.set(timerKey{aPod, uid}, c.expiry(p.Pod.DeletedAt, podTombstoneLife), Origin{})
	if t := c.tasks.Get(p.Task.ID); t != nil {
		t.Tally.count(p, old)
		c.scheduleTask(t, originOf(&p.Data))
	}
}

func (c *Core) indexByNode(node, uid string, live bool) {
	switch on := c.podsOnNode[node]; {
	case node == "", live && on[uid]:
	case live && on == nil:
		c.podsOnNode[strings.Clone(node)] = map[string]bool{uid: true}
	case live:
		on[uid] = true
	default:
		if delete(on, uid); len(on) == 0 {
			delete(c.podsOnNode, node)
		}
	}
}

func (c *Core) indexTrouble(p *pod, troubled bool) {
	pods := c.troubled[p.Task.ID]
	if troubled && pods == nil {
		pods = keyedheap.New[string](worstFirst)
		c.troubled[p.Task.ID] = pods
	}
	if troubled {
		pods.Put(p.Pod.UID, p)
	} else if pods != nil {
		pods.Delete(p.Pod.UID)
		if _, left := pods.First(); !left {
			delete(c.troubled, p.Task.ID)
		}
	}
}

func (c *Core) forgetPod(p *pod) {
	c.pods.Delete(p.Pod.UID)
	for _, alias := range []string{p.Namespace + "/" + p.Pod.Name, p.Mirror} {
		if c.podAliases[alias] == p.Pod.UID {
			delete(c.podAliases, alias)
		}
	}
}
