package feed

// The core chooses a pod's task only once, so it should know the pod's owners first. But a pod can arrive before its
// Job, since each kind has its own watch. Such a pod is held until its owners are known or cannot be had, and the
// watch reads on. A queue's object, such as a PodGroup, is held in the same way.
//
// Held changes are only in memory. Every position that is stored meanwhile lists them (position.go), so the next
// leader reads exactly those again.

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/pkg/events"
)

// maxHeldChanges bounds what all the watches hold together. Their versions must fit in the header of positions.
const maxHeldChanges = 512

// objectVersion is one change that a watch has delivered, or one object of a list.
type objectVersion struct {
	obs normalize.Observation
	// version and asOf are how far the watch has read with it. They are zero in a list, which moves no position.
	version string
	asOf    time.Time
}

func (v *objectVersion) isListed() bool { return v.version == "" }

type heldChange struct {
	objectVersion
	// before is where a watch must resume to get this change again.
	before resumePoint
	readAt time.Time
}

// heldGroup is the changes that wait for the same owners. They are released together, in the order of their arrival.
type heldGroup struct {
	changes []*heldChange
	// uids are its keys in heldChanges.groupByUID.
	uids []types.UID
	// number orders a watch's groups by their first changes.
	number int
	// released is closed once its changes have been passed to the core.
	released chan struct{}
}

// heldChanges is all that one watch holds. They come either from the watch or from a list, and never from both.
type heldChanges struct {
	inOrder []*heldChange
	// groupByUID finds a group by a held object, by the controller of one, or by the owner that one waits for.
	groupByUID  map[types.UID]*heldGroup
	groupsSoFar int
}

func (h *heldChanges) newGroup() *heldGroup {
	h.groupsSoFar++
	return &heldGroup{number: h.groupsSoFar, released: make(chan struct{})}
}

// groupOf returns the group of the first UID that has one, or nil.
func (h *heldChanges) groupOf(uids []types.UID) *heldGroup {
	for _, uid := range uids {
		if group := h.groupByUID[uid]; group != nil {
			return group
		}
	}
	return nil
}

func (h *heldChanges) add(change *heldChange, group *heldGroup, uids []types.UID) {
	h.inOrder = append(h.inOrder, change)
	group.changes = append(group.changes, change)
	for _, uid := range uids {
		if h.groupByUID[uid] == nil {
			h.groupByUID[uid] = group
			group.uids = append(group.uids, uid)
		}
	}
}

// relatedUIDs returns the UIDs by which an object finds the changes that it must not pass: its own earlier ones, those
// of its siblings, and those of a pod that owns it. missing may be nil.
func relatedUIDs(object metav1.Object, missing *events.ObjectRef) []types.UID {
	uids := []types.UID{object.GetUID()}
	if controller := metav1.GetControllerOfNoCopy(object); controller != nil {
		uids = append(uids, controller.UID)
	}
	if missing != nil {
		uids = append(uids, types.UID(missing.UID))
	}
	return uids
}

// observe passes an object to the core, now or once its owners are known. It waits only if too much is held already.
func (rw *resourceWatch) observe(ctx context.Context, next objectVersion) error {
	// An object that was read by its metadata alone does not say what kind it really is.
	if object, ok := next.obs.Object.(*metav1.PartialObjectMetadata); ok {
		served := rw.served.Load()
		object.APIVersion, object.Kind = served.Kind.WithVersion(served.Version).ToAPIVersionAndKind()
	}
	if err := ctx.Err(); err != nil {
		return err
	}

	rw.mu.Lock()
	defer rw.mu.Unlock()
	if !rw.mustHold(next.obs.Object) {
		return rw.applyNow(ctx, next)
	}
	if err := rw.takeHoldSlot(ctx); err != nil {
		return err
	}
	// What the change was waiting for may have come in the meantime.
	if !rw.mustHold(next.obs.Object) {
		rw.watches.holdSlots.Release(1)
		return rw.applyNow(ctx, next)
	}
	rw.hold(ctx, next)
	return nil
}

// mustHold reports whether an object lacks an owner, or must not pass a held change. The caller holds rw.mu.
func (rw *resourceWatch) mustHold(object metav1.Object) bool {
	if rw.feed.missingOwner(object) != nil {
		return true
	}
	return len(rw.held.inOrder) > 0 && rw.held.groupOf(relatedUIDs(object, nil)) != nil
}

// takeHoldSlot waits for room to hold one more change. It lets go of rw.mu meanwhile, since a release needs that.
func (rw *resourceWatch) takeHoldSlot(ctx context.Context) error {
	rw.mu.Unlock()
	defer rw.mu.Lock()
	return rw.watches.holdSlots.Acquire(ctx, 1)
}

// hold adds a change to its group, or starts one. The caller holds rw.mu and a slot.
func (rw *resourceWatch) hold(ctx context.Context, next objectVersion) {
	uids := relatedUIDs(next.obs.Object, rw.feed.missingOwner(next.obs.Object))
	group := rw.held.groupOf(uids)
	if group == nil {
		group = rw.held.newGroup()
		rw.releaseOnceOwnersAreKnown(ctx, group, next.obs)
	}

	rw.held.add(&heldChange{objectVersion: next, before: rw.presentPoint(), readAt: time.Now()}, group, uids)
	rw.noteOldestHeld()
	if !next.isListed() {
		rw.moveTo(rw.pointAt(next.version, next.asOf))
	}
}

// applyNow passes a change to the core, and moves the position past it. The caller holds rw.mu.
func (rw *resourceWatch) applyNow(ctx context.Context, next objectVersion) error {
	if next.isListed() {
		return rw.feed.observe(ctx, next.obs, nil)
	}
	read := rw.pointAt(next.version, next.asOf)
	if err := rw.feed.observe(ctx, next.obs, rw.positionAt(read, rw.held.inOrder)); err != nil {
		return err
	}
	rw.moveTo(read)
	return nil
}

// releaseOnceOwnersAreKnown starts the goroutine that fetches the owners of a group's first object, and then releases
// the group. It fails only if the term is over.
func (rw *resourceWatch) releaseOnceOwnersAreKnown(ctx context.Context, group *heldGroup, first normalize.Observation) {
	fetchPod := func(ctx context.Context, obs normalize.Observation, ref *events.ObjectRef) error {
		if err := rw.waitForEarlierGroup(ctx, group, types.UID(ref.UID)); err != nil {
			return err
		}
		return rw.fetchOwnerPod(ctx, obs, ref)
	}

	rw.releases.Add(1)
	rw.watches.group.Go(func() error {
		defer rw.releases.Done()
		if err := rw.learnOwners(ctx, first, fetchPod); err != nil {
			return err
		}
		return rw.release(ctx, group)
	})
}

// waitForEarlierGroup waits while a pod that a group has found among its owners is itself held. A group waits only for
// an earlier one, so no two can wait for each other.
func (rw *resourceWatch) waitForEarlierGroup(ctx context.Context, group *heldGroup, ownerUID types.UID) error {
	rw.mu.Lock()
	other := rw.held.groupByUID[ownerUID]
	rw.mu.Unlock()
	if other == nil || other.number >= group.number {
		return nil
	}

	select {
	case <-other.released:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// release passes a group's changes to the core. Each is stored with a position that no longer lists it.
func (rw *resourceWatch) release(ctx context.Context, group *heldGroup) error {
	rw.mu.Lock()
	defer rw.mu.Unlock()

	for _, change := range group.changes {
		index := slices.Index(rw.held.inOrder, change)
		others := slices.Concat(rw.held.inOrder[:index], rw.held.inOrder[index+1:])
		var after journal.Positions
		if !change.isListed() {
			after = rw.positionAt(rw.presentPoint(), others)
		}
		if err := rw.feed.observe(ctx, change.obs, after); err != nil {
			return err
		}
		rw.held.inOrder = others
		rw.watches.holdSlots.Release(1)
	}

	for _, uid := range group.uids {
		delete(rw.held.groupByUID, uid)
	}
	close(group.released)
	rw.noteOldestHeld()
	return nil
}

// waitForHeld waits until all that the watch holds has been released.
func (rw *resourceWatch) waitForHeld(ctx context.Context) error {
	rw.releases.Wait()
	if rw.heldSince.Load() != nil {
		// A release has failed, which ends the term.
		<-ctx.Done()
	}
	return ctx.Err()
}

// noteOldestHeld updates rw.heldSince. The caller holds rw.mu.
func (rw *resourceWatch) noteOldestHeld() {
	if len(rw.held.inOrder) == 0 {
		rw.heldSince.Store(nil)
		return
	}
	rw.heldSince.Store(&rw.held.inOrder[0].readAt)
}

// heldFor returns how long the oldest held change has waited, or zero.
func (rw *resourceWatch) heldFor() time.Duration {
	if since := rw.heldSince.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}
