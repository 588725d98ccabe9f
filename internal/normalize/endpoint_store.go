package normalize

import (
	"cmp"
	"iter"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

var endpointSliceKind = schema.GroupKind{Group: "discovery.k8s.io", Kind: "EndpointSlice"}

// endpointSlice is the ready endpoints in one EndpointSlice.
type endpointSlice struct {
	UID             string            `json:"uid"`
	Namespace       string            `json:"namespace"`
	Service         string            `json:"service"`
	ResourceVersion string            `json:"rv,omitempty"`
	Ready           []events.Endpoint `json:"ready,omitempty"`
	// Dropped marks the record that forgets the slice.
	Dropped bool `json:"dropped,omitempty"`
}

func (s *endpointSlice) serviceKey() string { return serviceKey(s.Namespace, s.Service) }

// endpointStore holds the EndpointSlices. They are kept apart from their Services,
// which may arrive before or after them.
type endpointStore struct {
	neverExpires
	step *step
	// afterSave is called with a Service's key when one of its slices has changed.
	afterSave func(serviceKey string)

	// byService is by the Service's key, and then by the slice's UID.
	byService map[string]map[string]*endpointSlice
}

func newEndpointStore(step *step, afterSave func(serviceKey string)) *endpointStore {
	return &endpointStore{step: step, afterSave: afterSave, byService: map[string]map[string]*endpointSlice{}}
}

// ready returns a Service's ready endpoints, sorted. It counts a pod once, though the
// pod is in one slice for each address family.
func (s *endpointStore) ready(serviceKey string) []events.Endpoint {
	var ready []events.Endpoint
	for _, slice := range s.byService[serviceKey] {
		ready = append(ready, slice.Ready...)
	}
	slices.SortFunc(ready, func(a, b events.Endpoint) int {
		return cmp.Or(cmp.Compare(a.Pod, b.Pod), cmp.Compare(a.Address, b.Address), cmp.Compare(a.Node, b.Node))
	})
	return slices.CompactFunc(ready, isSameBackend)
}

func isSameBackend(a, b events.Endpoint) bool {
	if a.Pod == "" && b.Pod == "" {
		return a.Address == b.Address
	}
	return a.Pod == b.Pod
}

func (s *endpointStore) observe(obj *discoveryv1.EndpointSlice, deleted bool) {
	slice := &endpointSlice{
		UID:             string(obj.UID),
		Namespace:       obj.Namespace,
		Service:         obj.Labels[discoveryv1.LabelServiceName],
		ResourceVersion: obj.ResourceVersion,
		Dropped:         deleted,
	}
	if slice.Service == "" {
		return
	}
	if !deleted {
		slice.Ready = readReadyEndpoints(obj)
	}

	if slice.supersedes(s.byService[slice.serviceKey()][slice.UID]) {
		s.save(slice)
	}
}

// supersedes reports whether a version is worth a record. old is nil if it is the first.
func (s *endpointSlice) supersedes(old *endpointSlice) bool {
	if old == nil {
		return !s.Dropped
	}
	if Older(s.ResourceVersion, old.ResourceVersion) {
		return false
	}
	return s.Dropped || !sameState(s.Ready, old.Ready)
}

func readReadyEndpoints(obj *discoveryv1.EndpointSlice) []events.Endpoint {
	var ready []events.Endpoint
	for _, endpoint := range obj.Endpoints {
		// The API says to take an endpoint for ready if its readiness is not known.
		if len(endpoint.Addresses) == 0 || !ptr.Deref(endpoint.Conditions.Ready, true) {
			continue
		}
		found := events.Endpoint{
			Address: cleanName(endpoint.Addresses[0]),
			Node:    cleanName(ptr.Deref(endpoint.NodeName, "")),
		}
		if endpoint.TargetRef != nil {
			found.Pod = cleanName(endpoint.TargetRef.Name)
		}
		ready = append(ready, found)
	}
	return ready
}

func (s *endpointStore) save(slice *endpointSlice) {
	s.step.writePrivate(storedState{EndpointSlice: slice})
	s.put(slice)
	s.afterSave(slice.serviceKey())
}

func (s *endpointStore) put(slice *endpointSlice) {
	key := slice.serviceKey()
	if slice.Dropped {
		delete(s.byService[key], slice.UID)
		if len(s.byService[key]) == 0 {
			delete(s.byService, key)
		}
		return
	}

	if s.byService[key] == nil {
		s.byService[key] = map[string]*endpointSlice{}
	}
	s.byService[key][slice.UID] = slice
}

func (s *endpointStore) markGone(object KnownObject) {
	if old := s.byService[object.key][object.UID]; old != nil {
		slice := new(*old)
		slice.Dropped = true
		s.save(slice)
	}
}

func (s *endpointStore) resetVersion(object KnownObject) {
	if old := s.byService[object.key][object.UID]; old != nil {
		slice := new(*old)
		slice.ResourceVersion = ""
		s.save(slice)
	}
}

func (s *endpointStore) apply(state *storedState, _ events.Data) {
	if state.EndpointSlice != nil {
		s.put(state.EndpointSlice)
	}
}

func (s *endpointStore) dump() iter.Seq[record.Record] {
	var records []record.Record
	for _, ofService := range s.byService {
		for _, slice := range ofService {
			records = append(records, privateRecord(storedState{EndpointSlice: slice}))
		}
	}
	return slices.Values(records)
}

func (s *endpointStore) known(_ objectFilter, yield func(KnownObject)) {
	for key, ofService := range s.byService {
		for uid, slice := range ofService {
			yield(KnownObject{
				Kind:            endpointSliceKind,
				Namespace:       slice.Namespace,
				UID:             uid,
				ResourceVersion: slice.ResourceVersion,
				key:             key,
			})
		}
	}
}
