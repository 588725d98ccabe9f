package kube

import (
	"context"
	"maps"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationv1 "k8s.io/client-go/applyconfigurations/coordination/v1"

	"github.com/taskwire/taskwire/internal/testenv"
)

// AddNode adds a node that is Ready and takes pods, and renews its Lease until
// CutNode or the end of t. It has 8 CPUs, 32 GiB and room for 1000 pods, except
// where allocatable says otherwise.
func (c *Cluster) AddNode(t testing.TB, name string, allocatable corev1.ResourceList) {
	t.Helper()
	c.createNode(t, healthyNode(name, allocatable))
	testenv.Eventually(t, "the Lease of node "+name, func() error { return c.renewLease(t.Context(), name) })
	c.keepRenewing(t, name)
}

func healthyNode(name string, allocatable corev1.ResourceList) *corev1.Node {
	resources := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("8"),
		corev1.ResourceMemory: resource.MustParse("32Gi"),
		corev1.ResourcePods:   resource.MustParse("1000"),
	}
	maps.Copy(resources, allocatable)

	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:   name,
			Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"},
		},
		Status: corev1.NodeStatus{Capacity: resources, Allocatable: resources, Conditions: healthyConditions()},
	}
}

func (c *Cluster) createNode(t testing.TB, node *corev1.Node) {
	t.Helper()
	name := node.Name
	nodes := c.Client.CoreV1().Nodes()
	_, err := nodes.Create(t.Context(), node, metav1.CreateOptions{})
	must(t, "create node "+name, err)

	// Admission taints a new node as not ready. The controller that lifts the
	// taint takes seconds, and does not run under APIOnly.
	removeTaints := []byte(`{"spec":{"taints":null}}`)
	_, err = nodes.Patch(t.Context(), name, types.MergePatchType, removeTaints, metav1.PatchOptions{})
	must(t, "untaint node "+name, err)
}

// CutNode stops renewing a node's Lease, as a power cut would. The controllers
// notice after --node-monitor-grace-period, which Flags can shorten to 5 s.
func (c *Cluster) CutNode(name string) {
	c.t.Helper()
	c.mu.Lock()
	stop := c.stopRenewing[name]
	c.mu.Unlock()
	if stop == nil {
		c.t.Fatalf("node %s did not come from AddNode", name)
		return
	}
	stop()
}

// keepRenewing renews a node's Lease every second, until CutNode or the end of t.
func (c *Cluster) keepRenewing(t testing.TB, name string) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	stop := func() {
		cancel()
		<-done
	}
	t.Cleanup(stop)
	c.mu.Lock()
	c.stopRenewing[name] = stop
	c.mu.Unlock()

	go func() {
		defer close(done)
		ticker := time.NewTicker(time.Second)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				_ = c.renewLease(ctx, name) // This fails while the test has the API server stopped.
			}
		}
	}()
}

// renewLease renews a node's Lease. It uses server-side apply, which creates the Lease if there is none.
func (c *Cluster) renewLease(ctx context.Context, node string) error {
	spec := coordinationv1.LeaseSpec().
		WithHolderIdentity(node).
		WithLeaseDurationSeconds(40).
		WithRenewTime(metav1.NowMicro())
	lease := coordinationv1.Lease(node, corev1.NamespaceNodeLease).WithSpec(spec)

	leases := c.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	_, err := leases.Apply(ctx, lease, metav1.ApplyOptions{FieldManager: "kubelet"})
	return err
}

// healthyConditions returns the conditions that the kubelet of a healthy node reports.
func healthyConditions() []corev1.NodeCondition {
	now := metav1.Now()
	conditions := []corev1.NodeCondition{
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory"},
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure"},
		{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID"},
		{
			Type:    corev1.NodeReady,
			Status:  corev1.ConditionTrue,
			Reason:  "KubeletReady",
			Message: "kubelet is posting ready status",
		},
	}
	for i := range conditions {
		conditions[i].LastHeartbeatTime = now
		conditions[i].LastTransitionTime = now
	}
	return conditions
}
