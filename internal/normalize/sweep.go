package normalize

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/record"
)

// Known is an object that exists, as far as the core knows.
type Known struct {
	Kind            schema.GroupKind
	Namespace       string
	UID             string
	ResourceVersion string

	key timerKey
}

// Find returns the known objects that match, pods first. After a list, the
// caller finds those that the list lacks and passes each to Vanish.
func (c *Core) Find(match func(Known) bool) []Known {
	var found []Known
	offer := func(k Known) {
		if match(k) {
			found = append(found, k)
		}
	}
	for uid, p := range c.pods {
		if p.Pod.DeletedAt.IsZero() {
			offer(Known{schema.GroupKind{Kind: "Pod"}, p.Namespace, uid, p.RV, timerKey{aPod, uid}})
		}
	}
	for name, n := range c.nodes {
		if n.Node.DeletedAt.IsZero() {
			offer(Known{schema.GroupKind{Kind: "Node"}, "", n.Node.UID, n.RV, timerKey{aNode, name}})
		}
	}
	for uid, o := range c.occurrences {
		offer(Known{schema.GroupKind{Kind: "Event"}, o.Namespace, uid, o.RV, timerKey{anEvent, uid}})
	}
	for id, t := range c.tasks {
		if t.Owner != nil && !t.Owner.Gone {
			offer(Known{groupKind(t.Task.APIVersion, t.Task.Kind), t.Namespace, id, t.RV, timerKey{aTask, id}})
		}
	}
	for uid, l := range c.links {
		if l.Expires.IsZero() {
			offer(Known{schema.ParseGroupKind(l.Kind), l.Namespace, uid, l.RV, timerKey{aLink, uid}})
		}
	}
	slices.SortFunc(found, func(a, b Known) int {
		return cmp.Or(cmp.Compare(a.key.subject, b.key.subject), cmp.Compare(a.key.id, b.key.id))
	})
	return found
}

// Vanish records that an object is gone and that its end was not seen.
func (c *Core) Vanish(k Known, now time.Time) []record.Record {
	return c.step(now, Origin{Reconstructed: true}, k.ResourceVersion, func() {
		switch id := k.key.id; k.key.subject {
		case aPod:
			c.vanishPod(c.pods[id])
		case aNode:
			c.deleteNode(c.nodes[id])
		case anEvent:
			c.dropOccurrence(c.occurrences[id])
		case aTask:
			c.vanishOwner(c.tasks[id])
		default:
			c.deleteLink(c.links[id])
		}
	})
}

func groupKind(apiVersion, kind string) schema.GroupKind {
	return schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind()
}
