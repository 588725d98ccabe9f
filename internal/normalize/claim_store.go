package normalize

import (
	"iter"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize/accelerator"
	"github.com/taskwire/taskwire/pkg/events"
)

// claimStore holds the ResourceClaims that have given accelerators to pods. A claim names its pods,
// and may arrive before or after them.
type claimStore struct {
	step   *step
	timers *timers
	// timesOf returns when a pod was scheduled and when it ended, as far as that is known.
	timesOf func(podUID string) (from, to time.Time)
	// afterSave is called when a claim's holders have changed.
	afterSave func(*claim)

	byUID map[string]*claim
	// uidsByPod holds each pod's claims, sorted.
	uidsByPod map[string][]string
}

func newClaimStore(
	step *step, timers *timers, timesOf func(podUID string) (from, to time.Time), afterSave func(*claim),
) *claimStore {
	return &claimStore{
		step:      step,
		timers:    timers,
		timesOf:   timesOf,
		afterSave: afterSave,
		byUID:     map[string]*claim{},
		uidsByPod: map[string][]string{},
	}
}

func (s *claimStore) hasHolder(podUID string) bool { return len(s.uidsByPod[podUID]) > 0 }

// observe takes in a version of a claim, which gives devices to some pods and to no others.
func (s *claimStore) observe(obj metav1.Object, devices []accelerator.Claimed, podUIDs []string) {
	c := &claim{UID: cleanName(string(obj.GetUID())), Namespace: cleanName(obj.GetNamespace())}
	if old := s.byUID[c.UID]; old != nil {
		if Older(obj.GetResourceVersion(), old.ResourceVersion) {
			return
		}
		c = old.edit()
	}
	c.ResourceVersion = obj.GetResourceVersion()
	s.reserve(c, devices, podUIDs)
}

// reserve saves an edited claim as held by some pods, and releases its other holders.
func (s *claimStore) reserve(c *claim, devices []accelerator.Claimed, podUIDs []string) {
	before := slices.Clone(c.Holders)
	for i := range c.Holders {
		holder := &c.Holders[i]
		if holder.ReleasedAt.IsZero() && !slices.Contains(podUIDs, holder.PodUID) {
			holder.ReleasedAt = s.step.now
		}
	}
	for _, podUID := range podUIDs {
		if c.holder(podUID) == nil {
			from, to := s.timesOf(podUID)
			c.Holders = append(c.Holders, claimHolder{PodUID: podUID, From: from, To: to})
		}
		holder := c.holder(podUID)
		holder.Devices = devices
		holder.ReleasedAt = time.Time{}
	}
	if sameState(c.Holders, before) {
		return
	}

	c.dropSettledHolders(s.step.now)
	s.save(c)
	s.afterSave(c)
}

// notePod records a pod's times in its claims. It returns the claims that this changed, whose other
// holders may now have another share.
func (s *claimStore) notePod(p *events.Pod) (changed []*claim) {
	for _, uid := range s.uidsByPod[p.UID] {
		known := s.byUID[uid].holder(p.UID)
		if known.From.Equal(p.ScheduledAt) && known.To.Equal(p.FinishedAt) {
			continue
		}
		c := s.byUID[uid].edit()
		holder := c.holder(p.UID)
		holder.From = p.ScheduledAt
		holder.To = p.FinishedAt
		changed = append(changed, c)
	}
	for _, c := range changed {
		s.save(c)
	}
	return changed
}

// partsOf returns a scheduled pod's parts of its claims, given those that it had before.
func (s *claimStore) partsOf(podUID string, before []heldClaim) []heldClaim {
	parts := before
	for _, uid := range s.uidsByPod[podUID] {
		c := s.byUID[uid]
		holder := c.holder(podUID)
		index := slices.IndexFunc(parts, func(part heldClaim) bool { return part.UID == uid })

		parts = slices.Clone(parts)
		if index < 0 {
			parts = append(parts, c.partOf(holder))
		} else if !holder.isSettled(s.step.now) {
			parts[index] = c.partOf(holder)
		}
	}
	return parts
}

func (s *claimStore) save(c *claim) {
	s.step.writePrivate(storedState{Claim: c})
	s.put(c)
}

func (s *claimStore) put(c *claim) {
	s.remove(c.UID)
	s.byUID[c.UID] = c
	for _, holder := range c.Holders {
		uids := append(s.uidsByPod[holder.PodUID], c.UID)
		slices.Sort(uids)
		s.uidsByPod[holder.PodUID] = uids
	}

	var forgetAt time.Time
	if releasedAt := c.releasedAt(); !releasedAt.IsZero() {
		forgetAt = releasedAt.Add(tombstoneLife)
	}
	s.timers.expireAt(timerKey{timerClaim, c.UID}, forgetAt)
}

func (s *claimStore) remove(uid string) {
	old := s.byUID[uid]
	if old == nil {
		return
	}
	delete(s.byUID, uid)
	for _, holder := range old.Holders {
		uids := slices.DeleteFunc(s.uidsByPod[holder.PodUID], func(other string) bool { return other == uid })
		if len(uids) == 0 {
			delete(s.uidsByPod, holder.PodUID)
		} else {
			s.uidsByPod[holder.PodUID] = uids
		}
	}
}

func (s *claimStore) markGone(object KnownObject) {
	if old := s.byUID[object.UID]; old != nil {
		s.reserve(old.edit(), nil, nil)
	}
}

func (s *claimStore) resetVersion(object KnownObject) {
	if old := s.byUID[object.UID]; old != nil {
		c := old.edit()
		c.ResourceVersion = ""
		s.save(c)
	}
}

func (s *claimStore) apply(state *storedState, _ events.Data) {
	if state.Claim != nil {
		s.put(state.Claim)
	}
}

func (s *claimStore) dump() iter.Seq[record.Record] {
	return dumpEach(s.byUID, func(c *claim) record.Record { return privateRecord(storedState{Claim: c}) })
}

// known leaves out the claims that have been released: they expire whether or not they still exist.
func (s *claimStore) known(_ objectFilter, yield func(KnownObject)) {
	for uid, c := range s.byUID {
		if c.releasedAt().IsZero() {
			yield(KnownObject{Kind: ClaimKind, Namespace: c.Namespace, UID: uid, ResourceVersion: c.ResourceVersion})
		}
	}
}

func (s *claimStore) expire(key timerKey) {
	if key.kind == timerClaim {
		s.remove(key.id)
	}
}
