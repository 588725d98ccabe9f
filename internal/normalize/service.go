package normalize

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/taskwire/taskwire/pkg/events"
)

const maxBackends = 2000

// service is what was last said of a Service.
type service struct {
	events.Data
	serviceMemo
}

type serviceMemo struct {
	RV      string `json:"rv,omitempty"`
	Dropped bool   `json:"dropped,omitempty"`
}

// slice is the ready endpoints in one EndpointSlice.
type slice struct {
	UID       string            `json:"uid"`
	Namespace string            `json:"namespace"`
	Service   string            `json:"service"`
	RV        string            `json:"rv,omitempty"`
	Ready     []events.Endpoint `json:"ready,omitempty"`
	Dropped   bool              `json:"dropped,omitempty"`
}

func (c *Core) observeService(obj *corev1.Service, deleted bool) {
	old := c.services[obj.Namespace+"/"+obj.Name]
	if old != nil && Older(obj.ResourceVersion, old.RV) {
		return
	}
	if old != nil && (deleted || old.Service.UID != string(obj.UID)) {
		c.deleteService(old)
		old = nil
	}
	if deleted {
		return
	}
	facts := &events.Service{UID: string(obj.UID), Name: name(obj.Name), Type: name(string(obj.Spec.Type)), ExternalTrafficPolicy: name(string(obj.Spec.ExternalTrafficPolicy))}
	for _, port := range obj.Spec.Ports[:min(len(obj.Spec.Ports), maxItems)] {
		facts.Ports = append(facts.Ports, events.Port{Name: name(port.Name), Protocol: name(string(port.Protocol)), Port: int(port.Port), NodePort: int(port.NodePort)})
	}
	for _, ingress := range obj.Status.LoadBalancer.Ingress[:min(len(obj.Status.LoadBalancer.Ingress), maxItems)] {
		facts.LoadBalancer = append(facts.LoadBalancer, name(cmp.Or(ingress.IP, ingress.Hostname)))
	}
	c.saveService(&service{events.Data{Namespace: name(obj.Namespace), Service: facts}, serviceMemo{RV: obj.ResourceVersion}}, old)
}

// saveService works out what stands behind a Service, and publishes what is new.
func (c *Core) saveService(s, old *service) {
	s.Service = new(*s.Service)
	facts := s.Service
	ready := c.readyEndpoints(s.key())
	facts.ReadyEndpoints, facts.Endpoints = len(ready), ready[:min(len(ready), maxBackends)]
	facts.Available = len(ready) > 0 || facts.Type == string(corev1.ServiceTypeExternalName)
	nodes := c.backendNodes(facts.ExternalTrafficPolicy, ready)
	facts.BackendNodeCount, facts.BackendNodes = len(nodes), nodes[:min(len(nodes), maxBackends)]

	verb := choose(facts.Available, events.ServiceAvailable, events.ServiceUnavailable)
	if old != nil {
		if s.Revision = old.Revision; same(facts, old.Service) {
			return
		} else if facts.Available == old.Service.Available {
			verb = events.ServiceUpdated
		}
	}
	c.publish(facts.UID, 0, &s.Data, note{Service: new(s.serviceMemo)}, []announcement{{Type: verb}})
	c.putService(s)
}

// readyEndpoints counts a pod once, though it is in a slice for each address family.
func (c *Core) readyEndpoints(service string) []events.Endpoint {
	var ready []events.Endpoint
	for _, s := range c.slices[service] {
		ready = append(ready, s.Ready...)
	}
	slices.SortFunc(ready, func(a, b events.Endpoint) int {
		return cmp.Or(cmp.Compare(a.Pod, b.Pod), cmp.Compare(a.Address, b.Address), cmp.Compare(a.Node, b.Node))
	})
	return slices.CompactFunc(ready, func(a, b events.Endpoint) bool { return a.Pod == b.Pod && (a.Pod != "" || a.Address == b.Address) })
}

func (c *Core) backendNodes(policy string, ready []events.Endpoint) []string {
	var nodes []string
	switch corev1.ServiceExternalTrafficPolicy(policy) {
	case corev1.ServiceExternalTrafficPolicyLocal:
		for _, endpoint := range ready {
			if endpoint.Node != "" {
				nodes = append(nodes, endpoint.Node)
			}
		}
	case corev1.ServiceExternalTrafficPolicyCluster:
		for name, n := range c.nodes {
			if len(ready) > 0 && n.takesTraffic() {
				nodes = append(nodes, name)
			}
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

func (n *node) takesTraffic() bool {
	return n != nil && n.Node.Ready && n.Node.DeletedAt.IsZero() && !n.Unbalanced
}

// nodesChanged updates the Services that any node can be a backend of.
func (c *Core) nodesChanged() {
	for _, key := range slices.Sorted(maps.Keys(c.services)) {
		if old := c.services[key]; old.Service.ExternalTrafficPolicy == string(corev1.ServiceExternalTrafficPolicyCluster) {
			c.saveService(new(*old), old)
		}
	}
}

func (c *Core) deleteService(old *service) {
	s := new(*old)
	s.Dropped = true
	c.publish(s.Service.UID, 0, &s.Data, note{Service: new(s.serviceMemo)}, []announcement{{Type: events.ServiceDeleted}})
	c.putService(s)
}

func (s *service) key() string { return s.Namespace + "/" + s.Service.Name }

func (c *Core) putService(s *service) {
	if c.services[s.key()] = s; s.Dropped {
		delete(c.services, s.key())
	}
}

func (c *Core) observeSlice(obj *discoveryv1.EndpointSlice, deleted bool) {
	s := &slice{UID: string(obj.UID), Namespace: obj.Namespace, Service: obj.Labels[discoveryv1.LabelServiceName], RV: obj.ResourceVersion, Dropped: deleted}
	for _, endpoint := range obj.Endpoints {
		if len(endpoint.Addresses) > 0 && valueOr(endpoint.Conditions.Ready, true) && !deleted {
			s.Ready = append(s.Ready, events.Endpoint{
				Address: name(endpoint.Addresses[0]), Node: name(valueOr(endpoint.NodeName, "")), Pod: name(valueOr(endpoint.TargetRef, corev1.ObjectReference{}).Name),
			})
		}
	}
	old := c.slices[s.key()][s.UID]
	if s.Service != "" && (old == nil && !deleted || old != nil && !Older(s.RV, old.RV) && (deleted || !same(s.Ready, old.Ready))) {
		c.saveSlice(s)
	}
}

func (c *Core) saveSlice(s *slice) {
	c.write(nil, note{Slice: s})
	c.putSlice(s)
	if old := c.services[s.key()]; old != nil {
		c.saveService(new(*old), old)
	}
}

func (s *slice) key() string { return s.Namespace + "/" + s.Service }

func (c *Core) putSlice(s *slice) {
	if c.slices[s.key()] == nil {
		c.slices[s.key()] = map[string]*slice{}
	}
	if c.slices[s.key()][s.UID] = s; s.Dropped {
		delete(c.slices[s.key()], s.UID)
	}
	if len(c.slices[s.key()]) == 0 {
		delete(c.slices, s.key())
	}
}
