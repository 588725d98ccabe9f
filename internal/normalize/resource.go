package normalize

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/pkg/events"
)

// plain is what was last said of an object of which only the metadata is read.
type plain struct {
	events.Data
	plainMemo
}

type plainMemo struct {
	Dropped bool `json:"dropped,omitempty"`
}

// observePlain takes an object whose TypeMeta names its real kind. Any new
// version is an update: what changed in it cannot be seen.
func (c *Core) observePlain(obj *metav1.PartialObjectMetadata, deleted bool) {
	old := c.plains[string(obj.UID)]
	if old == nil && deleted || old != nil && (Older(obj.ResourceVersion, old.Resource.ResourceVersion) || !deleted && obj.ResourceVersion == old.Resource.ResourceVersion) {
		return
	}
	p := &plain{Data: events.Data{Namespace: name(obj.Namespace), Resource: &events.Resource{
		ObjectRef:       events.ObjectRef{APIVersion: obj.APIVersion, Kind: obj.Kind, Name: name(obj.Name), UID: string(obj.UID)},
		ResourceVersion: obj.ResourceVersion, Generation: obj.Generation, CreatedAt: when(obj.CreationTimestamp.Time),
		Labels: carried(obj.Labels, c.cfg.Labels, false), Annotations: carried(obj.Annotations, c.cfg.Annotations, false),
	}}}
	news := announcement{events.ResourceCreated, p.Resource.CreatedAt}
	if old != nil {
		p.Revision, p.Dropped, news = old.Revision, deleted, announcement{Type: choose(deleted, events.ResourceDeleted, events.ResourceUpdated)}
	}
	c.savePlain(p, news)
}

func (c *Core) savePlain(p *plain, news ...announcement) {
	c.publish(p.Resource.UID, 0, &p.Data, note{Plain: new(p.plainMemo)}, news)
	c.putPlain(p)
}

func (c *Core) putPlain(p *plain) {
	if c.plains[p.Resource.UID] = p; p.Dropped {
		delete(c.plains, p.Resource.UID)
	}
}
