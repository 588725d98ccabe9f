package normalize

import (
	"iter"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

var namespaceKind = schema.GroupKind{Kind: "Namespace"}

// namespace is what a namespace means for its tasks. A record that means nothing forgets it.
type namespace struct {
	UID             string            `json:"uid"`
	Name            string            `json:"name"`
	ResourceVersion string            `json:"rv,omitempty"`
	Annotations     map[string]string `json:"annotations,omitempty"`
	// DeletedAt is set while the namespace is being emptied.
	DeletedAt time.Time `json:"deletedAt,omitzero"`
}

// namespaceStore holds the annotations that tasks inherit from their namespaces, such
// as taskwire.io/route. A namespace that has none is kept only while it is being deleted.
type namespaceStore struct {
	neverExpires
	step *step
	// afterSave is called when either has changed.
	afterSave func(name string)

	byName map[string]*namespace
}

func newNamespaceStore(step *step, afterSave func(name string)) *namespaceStore {
	return &namespaceStore{step: step, afterSave: afterSave, byName: map[string]*namespace{}}
}

// annotationsOf returns what a namespace's tasks inherit, or nil.
func (s *namespaceStore) annotationsOf(name string) map[string]string {
	if ns := s.byName[name]; ns != nil {
		return ns.Annotations
	}
	return nil
}

// deletedAt is when a namespace's deletion was asked for, or zero.
func (s *namespaceStore) deletedAt(name string) time.Time {
	if ns := s.byName[name]; ns != nil {
		return ns.DeletedAt
	}
	return time.Time{}
}

func (s *namespaceStore) observe(obj *corev1.Namespace, deleted bool) {
	ns := &namespace{UID: string(obj.UID), Name: obj.Name, ResourceVersion: obj.ResourceVersion}
	if !deleted {
		ns.Annotations = selectTaskAnnotations(obj.Annotations, nil)
		ns.DeletedAt = deletionRequestedAt(obj)
	}
	s.save(ns)
}

func (s *namespaceStore) save(ns *namespace) {
	if sameState(ns.Annotations, s.annotationsOf(ns.Name)) && ns.DeletedAt.Equal(s.deletedAt(ns.Name)) {
		return
	}
	s.step.writePrivate(storedState{Namespace: ns})
	s.put(ns)
	s.afterSave(ns.Name)
}

func (s *namespaceStore) put(ns *namespace) {
	if ns.Annotations == nil && ns.DeletedAt.IsZero() {
		delete(s.byName, ns.Name)
		return
	}
	s.byName[ns.Name] = ns
}

func (s *namespaceStore) markGone(object KnownObject) { s.save(&namespace{Name: object.key}) }

func (s *namespaceStore) apply(state *storedState, _ events.Data) {
	if state.Namespace != nil {
		s.put(state.Namespace)
	}
}

func (s *namespaceStore) dump() iter.Seq[record.Record] {
	return dumpEach(s.byName, func(ns *namespace) record.Record {
		return privateRecord(storedState{Namespace: ns})
	})
}

func (s *namespaceStore) known(_ objectFilter, yield func(KnownObject)) {
	for name, ns := range s.byName {
		yield(KnownObject{Kind: namespaceKind, UID: ns.UID, ResourceVersion: ns.ResourceVersion, key: name})
	}
}
