package normalize

// This file is what the watcher calls to put the state right after a gap, when objects
// may have been deleted or rolled back without its seeing it.

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/journal/record"
)

// KnownObject is an object that exists, as far as the core knows.
type KnownObject struct {
	Kind            schema.GroupKind
	Namespace       string
	UID             string
	ResourceVersion string
	// MetadataOnly marks an object of which only the metadata is watched.
	MetadataOnly bool

	// key finds the object in a part that does not go by UID, such as a node's name.
	key string
	// These are copied from the part's registeredPart.
	markGone, resetVersion func(KnownObject)
}

// Find returns the known objects that match, pods first. After a list, the
// caller finds those that the list lacks and passes each to MarkGone.
func (c *Core) Find(match func(KnownObject) bool) []KnownObject {
	return c.FindAmong(schema.GroupKind{}, nil, match)
}

// FindAmong is Find for a caller who wants only one kind, and none of the listed
// UIDs. That spares it the unpacking of most pods and tasks.
func (c *Core) FindAmong(kind schema.GroupKind, listed map[string]bool, match func(KnownObject) bool) []KnownObject {
	filter := objectFilter{kind: kind, listed: listed}
	var found []KnownObject
	for _, part := range c.parts {
		part.known(filter, func(object KnownObject) {
			object.markGone = part.markGone
			object.resetVersion = part.resetVersion
			if filter.wantsKind(object.Kind) && !listed[object.UID] && match(object) {
				found = append(found, object)
			}
		})
	}
	slices.SortFunc(found, podsFirst)
	return found
}

func podsFirst(a, b KnownObject) int {
	aIsPod := a.Kind.Kind == "Pod"
	bIsPod := b.Kind.Kind == "Pod"
	switch {
	case aIsPod == bIsPod:
		return cmp.Compare(a.UID, b.UID)
	case aIsPod:
		return -1
	}
	return 1
}

// MarkGone records that an object is gone and that its end was not seen.
func (c *Core) MarkGone(object KnownObject, now time.Time) []record.Record {
	c.beginStep(now, Origin{Reconstructed: true}, object.ResourceVersion)
	object.markGone(object)
	return c.step.records
}

// ResetVersion forgets an object's resourceVersion, so that an older one is accepted.
// It is for a cluster that has been restored from a backup.
func (c *Core) ResetVersion(object KnownObject, now time.Time) []record.Record {
	c.beginStep(now, Origin{Reconstructed: true}, "")
	if object.resetVersion != nil {
		object.resetVersion(object)
	}
	return c.step.records
}

// UnseenOwners returns the owners that match, were created before a time, and are
// known only from their pods' references. A caller whose watch of them is complete
// up to that time passes each to MarkGone, which makes its task an orphan.
//
// An orphan is a task whose owner had gone before it could be seen: inside a gap, or
// before the first start. Its pods decide its outcome, but a pod that lingers does not
// keep it from ending, or from being deleted.
//
// A 404 does not make an orphan, because the owner's whole history may still be on
// its way. Only a watch that is known to have passed the owner by does.
func (c *Core) UnseenOwners(before time.Time, match func(KnownObject) bool) []KnownObject {
	var found []KnownObject
	for object := range c.tasks.unseenOwnersBefore(before) {
		if !c.owners.has(object.UID) && match(object) {
			object.markGone = c.markOrphan
			found = append(found, object)
		}
	}
	slices.SortFunc(found, func(a, b KnownObject) int { return cmp.Compare(a.UID, b.UID) })
	return found
}

// markOrphan makes a task an orphan, unless its owner has turned up after all.
func (c *Core) markOrphan(owner KnownObject) {
	old := c.tasks.get(owner.UID)
	if old == nil || !c.tasks.hasUnseenOwner(owner.UID) {
		return
	}
	if old.Initial {
		// The first list found the task. Last week's failure must not pass as recent.
		c.step.origin = Origin{Initial: true}
	}

	t := old.edit()
	t.Orphan = true
	c.updateTask(t)
}

// Recount corrects every task's counts of live pods. It is for a state that was folded
// from a stream with a hole in it, once the lists have filled that.
func (c *Core) Recount(now time.Time) []record.Record {
	c.beginStep(now, Origin{Reconstructed: true}, "")
	counted := c.pods.countByTask()
	for old := range c.tasks.sorted() {
		t := old.edit()
		t.correctCounts(counted[t.Task.ID])
		c.updateTask(t)
	}
	return c.step.records
}
