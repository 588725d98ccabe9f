package normalize

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize/packedmap"
	"github.com/taskwire/taskwire/pkg/events"
)

// KnownObject is an object that exists, as far as the core knows.
type KnownObject struct {
	Kind            schema.GroupKind
	Namespace       string
	UID             string
	ResourceVersion string
	// MetadataOnly marks an object of which only the metadata is watched.
	MetadataOnly bool

	// These look the object up again, since it may have changed after Find.
	vanish, rewind func()
}

// Find returns the known objects that match, pods first. After a list, the
// caller finds those that the list lacks and passes each to Vanish.
func (c *Core) Find(match func(KnownObject) bool) []KnownObject {
	return c.FindAmong(schema.GroupKind{}, nil, match)
}

// FindAmong is Find for a caller who wants only one kind, and none of the listed
// UIDs. That spares it the unpacking of most pods and tasks.
func (c *Core) FindAmong(kind schema.GroupKind, listed map[string]bool, match func(KnownObject) bool) []KnownObject {
	var found []KnownObject
	c.known(kind, listed, func(k KnownObject) {
		if (kind.Empty() || k.Kind == kind) && !listed[k.UID] && match(k) {
			found = append(found, k)
		}
	})
	slices.SortFunc(found, func(a, b KnownObject) int {
		return cmp.Or(cmp.Compare(choose(a.Kind.Kind == "Pod", 0, 1), choose(b.Kind.Kind == "Pod", 0, 1)), cmp.Compare(a.UID, b.UID))
	})
	return found
}

// MarkGone records that an object is gone and that its end was not seen.
func (c *Core) MarkGone(k KnownObject, now time.Time) []record.Record {
	return c.step(now, Origin{Reconstructed: true}, k.ResourceVersion, k.vanish)
}

// ResetVersion forgets an object's resourceVersion, so that an older one is believed.
// It is for a cluster that has been restored from a backup.
func (c *Core) ResetVersion(k KnownObject, now time.Time) []record.Record {
	return c.step(now, Origin{Reconstructed: true}, "", k.rewind)
}

// ifThere calls do with a copy of a map's value, if it still has one.
func ifThere[T any](m map[string]*T, key string, do func(*T)) func() {
	return func() {
		if value := m[key]; value != nil {
			do(new(*value))
		}
	}
}

// ifShelved is ifThere for a shelf.
func ifShelved[T any](s *packedmap.Map[T], key string, do func(*T)) func() {
	return func() {
		if value := s.Get(key); value != nil {
			do(new(*value))
		}
	}
}

// known yields at least the objects of a kind that are not listed. The empty kind stands for all.
func (c *Core) known(kind schema.GroupKind, listed map[string]bool, yield func(KnownObject)) {
	offer := func(kind schema.GroupKind, namespace, uid, version string, vanish, rewind func()) {
		yield(KnownObject{Kind: kind, Namespace: namespace, UID: uid, ResourceVersion: version, vanish: vanish, rewind: rewind})
	}
	core := func(kind string) schema.GroupKind { return schema.GroupKind{Kind: kind} }
	for uid := range c.pods.Keys() {
		if listed[uid] || !kind.Empty() && kind != core("Pod") {
			continue
		}
		if p := c.pods.Peek(uid); p.Pod.DeletedAt.IsZero() {
			offer(core("Pod"), p.Namespace, uid, p.RV, ifShelved(c.pods, uid, c.vanishPod), ifShelved(c.pods, uid, func(p *pod) {
				p.RV = ""
				c.publish(uid, 0, &p.Data, note{Pod: new(p.podMemo)}, nil)
				c.putPod(p)
			}))
		}
	}
	for name, n := range c.nodes {
		if n.Node.DeletedAt.IsZero() {
			offer(core("Node"), "", n.Node.UID, n.RV, ifThere(c.nodes, name, c.deleteNode), ifThere(c.nodes, name, func(n *node) {
				n.RV = ""
				c.publish(n.Node.UID, 0, &n.Data, note{Node: new(n.nodeMemo)}, nil)
				c.putNode(n)
			}))
		}
	}
	for t := range c.tasks.MayContain(kind.Kind) {
		if id := t.Task.ID; t.Owner != nil && !t.Owner.Gone {
			offer(groupKind(t.Task.APIVersion, t.Task.Kind), t.Namespace, id, t.RV, ifShelved(c.tasks, id, c.vanishOwner), ifShelved(c.tasks, id, func(t *task) {
				t.RV = ""
				c.publish(id, 0, &t.Data, note{Task: new(t.taskMemo)}, nil)
				c.putTask(t)
			}))
		}
	}
	for uid, l := range c.links {
		if l.Expires.IsZero() {
			offer(schema.ParseGroupKind(l.Kind), l.Namespace, uid, l.RV, ifThere(c.links, uid, c.deleteLink),
				ifThere(c.links, uid, func(l *link) { l.RV = ""; c.saveLink(l) }))
		}
	}
	for uid, o := range c.occurrences { // Ordered by their counts, not their versions.
		offer(core("Event"), o.Namespace, uid, o.RV, ifThere(c.occurrences, uid, c.dropOccurrence), func() {})
	}
	for name, ns := range c.namespaces {
		offer(core("Namespace"), "", ns.UID, ns.RV, func() { c.saveNamespace(&namespace{Name: name}) }, func() {})
	}
	for uid, t := range c.tickets {
		offer(schema.ParseGroupKind(t.Kind), t.Namespace, uid, t.RV,
			ifThere(c.tickets, uid, func(t *ticket) { t.Dropped = true; c.saveTicket(t) }),
			ifThere(c.tickets, uid, func(t *ticket) { t.RV = ""; c.saveTicket(t) }))
	}
	for key, s := range c.services {
		offer(core("Service"), s.Namespace, s.Service.UID, s.RV, ifThere(c.services, key, c.deleteService), ifThere(c.services, key, func(s *service) {
			s.RV = ""
			c.publish(s.Service.UID, 0, &s.Data, note{Service: new(s.serviceMemo)}, nil)
			c.putService(s)
		}))
	}
	for _, of := range c.slices {
		for uid, s := range of {
			offer(schema.GroupKind{Group: "discovery.k8s.io", Kind: "EndpointSlice"}, s.Namespace, uid, s.RV,
				ifThere(of, uid, func(s *slice) { s.Dropped = true; c.saveSlice(s) }),
				ifThere(of, uid, func(s *slice) { s.RV = ""; c.saveSlice(s) }))
		}
	}
	for uid, p := range c.plains {
		yield(KnownObject{
			Kind: groupKind(p.Resource.APIVersion, p.Resource.Kind), Namespace: p.Namespace, UID: uid, ResourceVersion: p.Resource.ResourceVersion, MetadataOnly: true,
			vanish: ifThere(c.plains, uid, func(p *plain) { p.Dropped = true; c.savePlain(p, announcement{Type: events.ResourceDeleted}) }),
			rewind: ifThere(c.plains, uid, func(p *plain) { p.Resource = new(*p.Resource); p.Resource.ResourceVersion = ""; c.savePlain(p) }),
		})
	}
}

func groupKind(apiVersion, kind string) schema.GroupKind {
	return schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind()
}
