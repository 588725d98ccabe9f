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
	resources := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("8"),
		corev1.ResourceMemory: resource.MustParse("32Gi"),
		corev1.ResourcePods:   resource.MustParse("1000"),
	}
	maps.Copy(resources, allocatable)

	nodes := c.Client.CoreV1().Nodes()
	_, err := nodes.Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}},
		Status:     corev1.NodeStatus{Capacity: resources, Allocatable: resources, Conditions: healthy()},
	}, metav1.CreateOptions{})
	must(t, "create node "+name, err)
	// Admission taints a new node as not ready. The controller that lifts the
	// taint takes seconds, and does not run under APIOnly.
	_, err = nodes.Patch(t.Context(), name, types.MergePatchType, []byte(`{"spec":{"taints":null}}`), metav1.PatchOptions{})
	must(t, "untaint node "+name, err)

	testenv.Eventually(t, "the Lease of node "+name, func() error { return c.renew(t.Context(), name) })
	c.keepRenewing(t, name)
}

// CutNode stops renewing a node's Lease, as a power cut would. The controllers
// notice after --node-monitor-grace-period, which Flags can shorten to 5 s.
func (c *Cluster) CutNode(name string) {
	c.t.Helper()
	c.mu.Lock()
	stop := c.renewals[name]
	c.mu.Unlock()
	if stop == nil {
		c.t.Fatalf("node %s did not come from AddNode", name)
		return
	}
	stop()
}

func (c *Cluster) keepRenewing(t testing.TB, name string) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	stop := func() {
		cancel()
		<-done
	}
	t.Cleanup(stop)
	c.mu.Lock()
	c.renewals[name] = stop
	c.mu.Unlock()

	go func() {
		defer close(done)
		for tick := time.Tick(time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				_ = c.renew(ctx, name) // the test may have stopped the API server
			}
		}
	}()
}

// renew uses server-side apply, which creates the Lease if need be.
func (c *Cluster) renew(ctx context.Context, name string) error {
	spec := coordinationv1.LeaseSpec().WithHolderIdentity(name).WithLeaseDurationSeconds(40).WithRenewTime(metav1.NowMicro())
	lease := coordinationv1.Lease(name, corev1.NamespaceNodeLease).WithSpec(spec)
	_, err := c.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Apply(ctx, lease, metav1.ApplyOptions{FieldManager: "kubelet"})
	return err
}

func healthy() []corev1.NodeCondition {
	now := metav1.Now()
	conditions := []corev1.NodeCondition{
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory"},
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure"},
		{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID"},
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", Message: "kubelet is posting ready status"},
	}
	for i := range conditions {
		conditions[i].LastHeartbeatTime, conditions[i].LastTransitionTime = now, now
	}
	return conditions
}
