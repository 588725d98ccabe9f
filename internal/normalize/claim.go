package normalize

// This file says what is kept of a ResourceClaim, and how the pods that share one divide it.

import (
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/normalize/accelerator"
	"github.com/taskwire/taskwire/internal/util/times"
)

// maxSettledHolders bounds what is kept of a claim that one pod holds while others come and go.
const maxSettledHolders = 128

// claim is a ResourceClaim of accelerators. A stored claim is never changed.
//
// Kubernetes empties a claim as soon as its pods end, and the pods' own watch may be far behind.
// So the claim keeps each holder, with the devices that it had, for a while after its release.
type claim struct {
	UID             string        `json:"uid"`
	Namespace       string        `json:"namespace"`
	ResourceVersion string        `json:"rv,omitempty"`
	Holders         []claimHolder `json:"holders"`
}

// claimHolder is a pod for which a claim is or was reserved.
type claimHolder struct {
	PodUID  string                `json:"pod"`
	Devices []accelerator.Claimed `json:"devices"`
	// From and To are when the pod was scheduled and when it ended, as far as that is known.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// ReleasedAt is when the claim was seen to be reserved for the pod no longer.
	ReleasedAt time.Time `json:"releasedAt,omitzero"`
}

// heldClaim is a pod's part of a claim. The pod keeps it, because it outlives the claim.
type heldClaim struct {
	UID     string                `json:"uid"`
	Devices []accelerator.Claimed `json:"devices"`
}

func (c *claim) edit() *claim {
	edited := *c
	edited.Holders = slices.Clone(c.Holders)
	return &edited
}

// holder returns the holder that is a pod, or nil.
func (c *claim) holder(podUID string) *claimHolder {
	for i := range c.Holders {
		if c.Holders[i].PodUID == podUID {
			return &c.Holders[i]
		}
	}
	return nil
}

// releasedAt is when the last holder was released, or zero while the claim is reserved.
func (c *claim) releasedAt() time.Time {
	var last time.Time
	for _, holder := range c.Holders {
		if holder.ReleasedAt.IsZero() {
			return time.Time{}
		}
		last = times.Latest(last, holder.ReleasedAt)
	}
	return last
}

// isSettled reports whether a holder was released so long ago that its part stands.
func (h *claimHolder) isSettled(now time.Time) bool {
	return !h.ReleasedAt.IsZero() && now.Sub(h.ReleasedAt) > tombstoneLife
}

// heldAt reports whether the pod had been scheduled at a time, and had not ended.
func (h *claimHolder) heldAt(at time.Time) bool {
	hasBegun := !h.From.IsZero() && !h.From.After(at)
	return hasBegun && (h.To.IsZero() || h.To.After(at))
}

// dropSettledHolders forgets those that can no longer bear on another's part.
func (c *claim) dropSettledHolders(now time.Time) {
	var oldestOpen time.Time
	for _, holder := range c.Holders {
		if !holder.isSettled(now) {
			oldestOpen = times.Earliest(oldestOpen, holder.From)
		}
	}

	var kept []claimHolder
	settled := 0
	for _, holder := range slices.Backward(c.Holders) {
		if holder.isSettled(now) {
			settled++
			overlapsOpen := !oldestOpen.IsZero() && holder.To.After(oldestOpen)
			if !overlapsOpen || settled > maxSettledHolders {
				continue
			}
		}
		kept = append(kept, holder)
	}
	slices.Reverse(kept)
	c.Holders = kept
}

// partOf returns a holder's part of the claim's devices.
func (c *claim) partOf(holder *claimHolder) heldClaim {
	share := c.shareOf(holder)
	devices := slices.Clone(holder.Devices)
	for i := range devices {
		devices[i].Count *= share
	}
	return heldClaim{UID: c.UID, Devices: devices}
}

// shareOf divides the claim equally among the pods that hold it at each moment. A pod has one figure
// for its whole life: its present share while it runs, and its average share once it has ended.
// The hours of all holders then add up to those for which the devices were held.
func (c *claim) shareOf(holder *claimHolder) float64 {
	if holder.To.IsZero() {
		return c.shareWhere(func(other *claimHolder) bool { return !other.From.IsZero() && other.To.IsZero() })
	}
	if !holder.To.After(holder.From) {
		return 1
	}

	var heldSeconds float64
	changes := c.changesDuring(holder)
	for i, from := range changes[:len(changes)-1] {
		share := c.shareWhere(func(other *claimHolder) bool { return other.heldAt(from) })
		heldSeconds += share * changes[i+1].Sub(from).Seconds()
	}
	return heldSeconds / holder.To.Sub(holder.From).Seconds()
}

// shareWhere is an equal share among the holders that match.
func (c *claim) shareWhere(matches func(*claimHolder) bool) float64 {
	count := 0
	for i := range c.Holders {
		if matches(&c.Holders[i]) {
			count++
		}
	}
	return 1 / float64(max(count, 1))
}

// changesDuring returns an ended holder's start, the times at which others came or went, and its end.
func (c *claim) changesDuring(holder *claimHolder) []time.Time {
	changes := []time.Time{holder.From, holder.To}
	for _, other := range c.Holders {
		for _, at := range []time.Time{other.From, other.To} {
			if at.After(holder.From) && at.Before(holder.To) {
				changes = append(changes, at)
			}
		}
	}
	slices.SortFunc(changes, time.Time.Compare)
	return changes
}
