package normalize

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestAServicesBackendNodesFollowItsTrafficPolicyAndTheNodes(t *testing.T) {
	web := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "ml", Name: "web", UID: "web"}}
	web.Spec.ExternalTrafficPolicy = "Local"
	web.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: "lb.example.com"}}

	notReady := discoveryv1.EndpointConditions{Ready: new(false)}
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ml",
			UID:       "s",
			Labels:    map[string]string{discoveryv1.LabelServiceName: "web"},
		},
		Endpoints: []discoveryv1.Endpoint{
			{Addresses: []string{"10.0.0.1"}, NodeName: new("n1")},
			{Addresses: []string{"10.0.0.2"}, NodeName: new("n2"), Conditions: notReady},
		},
	}

	c := newFakeCluster(t)
	wantBackendNodes := func(want ...string) {
		t.Helper()
		got := c.latest(events.KindService, "web").Service
		equal(t, got.BackendNodes, want)
		equal(t, got.ReadyEndpoints, 1)
		equal(t, got.LoadBalancer, "[lb.example.com]")
	}
	c.apply(node1, nodeReady("True", 0))
	c.apply(node2, nodeReady("True", 0))

	// With the policy Local, only a node with a ready endpoint takes traffic.
	c.observe(Observation{Object: web})
	c.observe(Observation{Object: slice})
	wantBackendNodes("n1")

	web.Spec.ExternalTrafficPolicy = "Cluster"
	c.observe(Observation{Object: web})
	wantBackendNodes("n1", "n2")

	c.delete(node2)
	wantBackendNodes("n1")

	c.observe(Observation{Object: slice, Deleted: true})
	c.observe(Observation{Object: web, Deleted: true})
	c.wantVerbs(events.KindService, "web", "unavailable available unavailable deleted")
}
