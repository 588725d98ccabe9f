package normalize

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// maxBackends bounds the endpoints, and the nodes, that a Service's event lists.
const maxBackends = 2000

var serviceKind = schema.GroupKind{Kind: "Service"}

// service is the data of a Service's last event, and the state that no event carries.
type service struct {
	events.Data
	servicePrivate
}

type servicePrivate struct {
	ResourceVersion string `json:"rv,omitempty"`
	// Dropped marks the record that forgets the Service.
	Dropped bool `json:"dropped,omitempty"`
}

// serviceKey is how a Service is found. Its EndpointSlices know only its name.
func serviceKey(namespace, name string) string { return namespace + "/" + name }

func (s *service) key() string { return serviceKey(s.Namespace, s.Service.Name) }

func (s *service) edit() *service {
	edited := *s
	edited.Service = new(*s.Service)
	return &edited
}

func (s *service) trafficPolicy() corev1.ServiceExternalTrafficPolicy {
	return corev1.ServiceExternalTrafficPolicy(s.Service.ExternalTrafficPolicy)
}

// serviceTracker holds the Services, and publishes whether each is available and what
// stands behind it.
type serviceTracker struct {
	neverExpires
	step *step
	// readyEndpoints returns the ready endpoints of the Service with a key.
	readyEndpoints func(serviceKey string) []events.Endpoint
	// nodesTakingTraffic returns the names of the nodes that load balancers use.
	nodesTakingTraffic func() []string

	byKey map[string]*service
}

func newServiceTracker(
	step *step,
	readyEndpoints func(serviceKey string) []events.Endpoint,
	nodesTakingTraffic func() []string,
) *serviceTracker {
	return &serviceTracker{
		step:               step,
		readyEndpoints:     readyEndpoints,
		nodesTakingTraffic: nodesTakingTraffic,
		byKey:              map[string]*service{},
	}
}

func (t *serviceTracker) observe(obj *corev1.Service, deleted bool) {
	old := t.byKey[serviceKey(obj.Namespace, obj.Name)]
	if old != nil {
		if Older(obj.ResourceVersion, old.ResourceVersion) {
			return
		}
		nameWasReused := old.Service.UID != string(obj.UID)
		if deleted || nameWasReused {
			t.markDeleted(old)
			old = nil
		}
	}
	if !deleted {
		t.save(readService(obj), old)
	}
}

func readService(obj *corev1.Service) *service {
	facts := &events.Service{
		UID:                   string(obj.UID),
		Name:                  cleanName(obj.Name),
		Type:                  cleanName(string(obj.Spec.Type)),
		ExternalTrafficPolicy: cleanName(string(obj.Spec.ExternalTrafficPolicy)),
	}
	for _, port := range atMost(obj.Spec.Ports, maxItems) {
		facts.Ports = append(facts.Ports, events.Port{
			Name:     cleanName(port.Name),
			Protocol: cleanName(string(port.Protocol)),
			Port:     int(port.Port),
			NodePort: int(port.NodePort),
		})
	}
	for _, ingress := range atMost(obj.Status.LoadBalancer.Ingress, maxItems) {
		facts.LoadBalancer = append(facts.LoadBalancer, cleanName(cmp.Or(ingress.IP, ingress.Hostname)))
	}
	return &service{
		Data:           events.Data{Namespace: cleanName(obj.Namespace), Service: facts},
		servicePrivate: servicePrivate{ResourceVersion: obj.ResourceVersion},
	}
}

// refresh works out a Service's backends again, if it is known.
func (t *serviceTracker) refresh(key string) {
	if old := t.byKey[key]; old != nil {
		t.save(old.edit(), old)
	}
}

// refreshClusterWide refreshes the Services that have every node as a backend.
func (t *serviceTracker) refreshClusterWide() {
	for _, key := range slices.Sorted(maps.Keys(t.byKey)) {
		if t.byKey[key].trafficPolicy() == corev1.ServiceExternalTrafficPolicyCluster {
			t.refresh(key)
		}
	}
}

// save sets an edited Service's backends, and publishes what is new. old is nil for a
// new Service.
func (t *serviceTracker) save(s, old *service) {
	t.setBackends(s)
	if old != nil {
		if sameState(s.Service, old.Service) {
			return
		}
		s.Revision = old.Revision
	}

	var eventType events.Type
	switch {
	case old != nil && s.Service.Available == old.Service.Available:
		eventType = events.ServiceUpdated
	case s.Service.Available:
		eventType = events.ServiceAvailable
	default:
		eventType = events.ServiceUnavailable
	}
	t.publish(s, transition{eventType: eventType})
}

func (t *serviceTracker) setBackends(s *service) {
	facts := s.Service
	ready := t.readyEndpoints(s.key())
	facts.ReadyEndpoints = len(ready)
	facts.Endpoints = atMost(ready, maxBackends)
	facts.Available = len(ready) > 0 || facts.Type == string(corev1.ServiceTypeExternalName)

	nodes := t.backendNodes(s.trafficPolicy(), ready)
	facts.BackendNodeCount = len(nodes)
	facts.BackendNodes = atMost(nodes, maxBackends)
}

// backendNodes returns the sorted names of the nodes through which a load balancer
// reaches a Service's ready endpoints.
func (t *serviceTracker) backendNodes(policy corev1.ServiceExternalTrafficPolicy, ready []events.Endpoint) []string {
	if len(ready) == 0 {
		return nil
	}

	var nodes []string
	switch policy {
	case corev1.ServiceExternalTrafficPolicyLocal:
		for _, endpoint := range ready {
			if endpoint.Node != "" {
				nodes = append(nodes, endpoint.Node)
			}
		}
	case corev1.ServiceExternalTrafficPolicyCluster:
		nodes = t.nodesTakingTraffic()
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

func (t *serviceTracker) markDeleted(old *service) {
	s := old.edit()
	s.Dropped = true
	t.publish(s, transition{eventType: events.ServiceDeleted})
}

func (t *serviceTracker) publish(s *service, transitions ...transition) {
	t.step.publish(change{
		objectID:    s.Service.UID,
		data:        &s.Data,
		private:     storedState{Service: new(s.servicePrivate)},
		transitions: transitions,
	})
	t.put(s)
}

func (t *serviceTracker) put(s *service) {
	if s.Dropped {
		delete(t.byKey, s.key())
		return
	}
	t.byKey[s.key()] = s
}

func (t *serviceTracker) markGone(object KnownObject) {
	if old := t.byKey[object.key]; old != nil {
		t.markDeleted(old)
	}
}

func (t *serviceTracker) resetVersion(object KnownObject) {
	if old := t.byKey[object.key]; old != nil {
		s := old.edit()
		s.ResourceVersion = ""
		t.publish(s)
	}
}

func (t *serviceTracker) apply(state *storedState, data events.Data) {
	if state.Service != nil && data.Service != nil {
		t.put(&service{Data: data, servicePrivate: *state.Service})
	}
}

func (t *serviceTracker) dump() iter.Seq[record.Record] {
	return dumpEach(t.byKey, func(s *service) record.Record {
		return privateRecord(storedState{Data: &s.Data, Service: &s.servicePrivate})
	})
}

func (t *serviceTracker) known(_ objectFilter, yield func(KnownObject)) {
	for key, s := range t.byKey {
		yield(KnownObject{
			Kind:            serviceKind,
			Namespace:       s.Namespace,
			UID:             s.Service.UID,
			ResourceVersion: s.ResourceVersion,
			key:             key,
		})
	}
}
