package normalize

import (
	"iter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// metadataObject is the data of the last event about an object of which only the
// metadata is watched.
type metadataObject struct {
	events.Data
	metadataPrivate
}

type metadataPrivate struct {
	// Dropped marks the record that forgets the object.
	Dropped bool `json:"dropped,omitempty"`
}

func (o *metadataObject) edit() *metadataObject {
	edited := *o
	edited.Resource = new(*o.Resource)
	return &edited
}

// resourceTracker publishes the resource.* events, for the kinds that --resources names.
// It sees only their metadata, so it takes any new version for an update.
type resourceTracker struct {
	neverExpires
	step *step
	cfg  *Config

	byUID map[string]*metadataObject
}

func newResourceTracker(step *step, cfg *Config) *resourceTracker {
	return &resourceTracker{step: step, cfg: cfg, byUID: map[string]*metadataObject{}}
}

// observe takes in an object whose TypeMeta names its real kind.
func (t *resourceTracker) observe(obj *metav1.PartialObjectMetadata, deleted bool) {
	old := t.byUID[string(obj.UID)]
	if old == nil {
		if !deleted {
			object := t.read(obj)
			t.publish(object, transition{eventType: events.ResourceCreated, at: object.Resource.CreatedAt})
		}
		return
	}

	knownVersion := old.Resource.ResourceVersion
	isRepeat := obj.ResourceVersion == knownVersion && !deleted
	if isRepeat || Older(obj.ResourceVersion, knownVersion) {
		return
	}

	object := t.read(obj)
	object.Revision = old.Revision
	if deleted {
		t.markDeleted(object)
		return
	}
	t.publish(object, transition{eventType: events.ResourceUpdated})
}

func (t *resourceTracker) read(obj *metav1.PartialObjectMetadata) *metadataObject {
	resource := &events.Resource{
		ObjectRef: events.ObjectRef{
			APIVersion: obj.APIVersion,
			Kind:       obj.Kind,
			Name:       cleanName(obj.Name),
			UID:        string(obj.UID),
		},
		ResourceVersion: obj.ResourceVersion,
		Generation:      obj.Generation,
		CreatedAt:       validTime(obj.CreationTimestamp.Time),
		Labels:          selectKeys(obj.Labels, t.cfg.Labels),
		Annotations:     selectKeys(obj.Annotations, t.cfg.Annotations),
	}
	return &metadataObject{Data: events.Data{Namespace: cleanName(obj.Namespace), Resource: resource}}
}

// markDeleted publishes the deletion of an object that the caller has read or edited.
func (t *resourceTracker) markDeleted(object *metadataObject) {
	object.Dropped = true
	t.publish(object, transition{eventType: events.ResourceDeleted})
}

func (t *resourceTracker) publish(object *metadataObject, transitions ...transition) {
	t.step.publish(change{
		objectID:    object.Resource.UID,
		data:        &object.Data,
		private:     storedState{MetadataObject: new(object.metadataPrivate)},
		transitions: transitions,
	})
	t.put(object)
}

func (t *resourceTracker) put(object *metadataObject) {
	if object.Dropped {
		delete(t.byUID, object.Resource.UID)
		return
	}
	t.byUID[object.Resource.UID] = object
}

func (t *resourceTracker) markGone(known KnownObject) {
	if old := t.byUID[known.UID]; old != nil {
		t.markDeleted(old.edit())
	}
}

func (t *resourceTracker) resetVersion(known KnownObject) {
	if old := t.byUID[known.UID]; old != nil {
		object := old.edit()
		object.Resource.ResourceVersion = ""
		t.publish(object)
	}
}

func (t *resourceTracker) apply(state *storedState, data events.Data) {
	if state.MetadataObject != nil && data.Resource != nil {
		t.put(&metadataObject{Data: data, metadataPrivate: *state.MetadataObject})
	}
}

func (t *resourceTracker) dump() iter.Seq[record.Record] {
	return dumpEach(t.byUID, func(object *metadataObject) record.Record {
		return privateRecord(storedState{Data: &object.Data, MetadataObject: &object.metadataPrivate})
	})
}

func (t *resourceTracker) known(_ objectFilter, yield func(KnownObject)) {
	for uid, object := range t.byUID {
		yield(KnownObject{
			Kind:            groupKind(object.Resource.APIVersion, object.Resource.Kind),
			Namespace:       object.Namespace,
			UID:             uid,
			ResourceVersion: object.Resource.ResourceVersion,
			MetadataOnly:    true,
		})
	}
}
