package normalize

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// An orphan is a task whose owner had gone before it could be seen: inside a gap,
// or before the first start. Its pods decide its outcome, but one that lingers
// does not keep it from ending, or from being deleted.
//
// A 404 does not make an orphan, because the owner's whole history may still be
// on its way. Only a watch that is known to have passed the owner by does.

// unseenOwner is an owner that a task knows by reference only.
type unseenOwner struct {
	kind      schema.GroupKind
	namespace string
	// createdBy is a time by which it must have been created.
	createdBy time.Time
}

func (c *Core) indexUnseenOwner(t *task) {
	if t.Owner != nil || t.Orphan || t.barePod() || t.Task.Kind == groupKindName && t.Task.APIVersion == "" || !t.Task.DeletedAt.IsZero() {
		delete(c.unseenOwners, t.Task.ID)
		return
	}
	c.unseenOwners[strings.Clone(t.Task.ID)] = unseenOwner{
		groupKind(strings.Clone(t.Task.APIVersion), strings.Clone(t.Task.Kind)), strings.Clone(t.Namespace), t.ObservedAt,
	}
}

// UnseenOwners returns the owners that match, were created before a time, and are
// known only from their pods' references. A caller whose watch of them is
// complete up to that time passes each to Vanish.
func (c *Core) UnseenOwners(before time.Time, match func(KnownObject) bool) []KnownObject {
	var found []KnownObject
	for id, o := range c.unseenOwners {
		k := KnownObject{Kind: o.kind, Namespace: o.namespace, UID: id}
		if o.createdBy.Before(before) && c.links[id] == nil && match(k) {
			k.vanish = ifShelved(c.tasks, id, c.orphan)
			found = append(found, k)
		}
	}
	slices.SortFunc(found, func(a, b KnownObject) int { return cmp.Compare(a.UID, b.UID) })
	return found
}

func (c *Core) orphan(old *task) {
	if _, unseen := c.unseenOwners[old.Task.ID]; !unseen {
		return
	}
	if old.Initial {
		c.origin = Origin{Initial: true} // Or last week's failure would be news.
	}
	t := old.edit()
	t.Orphan = true
	c.settle(t, false)
}
