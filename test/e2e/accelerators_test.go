package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/testenv"
)

// The node "dra" has two GPUs and two NICs. The real scheduler gives the GPUs and one NIC to the claim "shared".
const (
	deviceClass = `{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: %[1]s},
		spec: {selectors: [{cel: {expression: 'device.driver == "%[1]s"'}}]}}`
	twoDevices = `{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: %[1]s},
		spec: {driver: %[1]s, nodeName: dra, pool: {name: dra, generation: 1, resourceSliceCount: 1},
			devices: [{name: device-0}, {name: device-1}]}}`
	sharedClaim = `{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: shared},
		spec: {devices: {requests: [
			{name: gpus, exactly: {deviceClassName: gpu.nvidia.com, count: 2}},
			{name: nic, exactly: {deviceClassName: dra.net}}]}}}`

	ownAccelerators = "accelerators:\n  - {resources: [example.com/accel], unitsPerDevice: 10}\n"
)

func TestAcceleratorsAreCountedFromTheClusterToTheBill(t *testing.T) {
	t.Parallel()
	cluster, natsURL := startCluster(t), testenv.NATS(t).URL()
	cluster.addLabeledNode(t, "sliced", resourceList("nvidia.com/gpu", "8"),
		`{"nvidia.com/gpu.product": "T4-SHARED", "nvidia.com/gpu.replicas": "4"}`)
	cluster.addLabeledNode(t, "dra", nil, `{"nvidia.com/gpu.product": "H100", "nvidia.com/gpu.count": "2"}`)
	cluster.AddNode(t, "own", resourceList("example.com/accel", "10"))
	cluster.AddNode(t, "sgx", resourceList("sgx.intel.com/epc", "1Gi"))
	for _, driver := range []string{"gpu.nvidia.com", "dra.net"} {
		cluster.createClusterWide(t, "deviceclasses", fmt.Sprintf(deviceClass, driver))
		cluster.createClusterWide(t, "resourceslices", fmt.Sprintf(twoDevices, driver))
	}
	cluster.createObject(t, "resource.k8s.io", "resourceclaims", sharedClaim)

	checked := runCommand(t, "check", "watcher", "--kubeconfig", cluster.Kubeconfig, "--nats-url", natsURL)
	if !strings.Contains(checked, "nodes offer example.com/accel") || strings.Contains(checked, "sgx") {
		t.Errorf("with no table of its own, taskwire check printed:\n%s", checked)
	}

	claiming := podSpec(nil)
	claiming.ResourceClaims = []corev1.PodResourceClaim{{Name: "devices", ResourceClaimName: new("shared")}}
	specs := map[string]corev1.PodSpec{
		"replica":  podSpec(resourceList("nvidia.com/gpu", "1")),
		"own":      podSpec(resourceList("example.com/accel", "5")),
		"enclave":  podSpec(resourceList("sgx.intel.com/epc", "512Mi")),
		"sharer-a": claiming,
		"sharer-b": claiming,
	}
	const hours = 100
	scheduledAt := time.Now().Add(-hours * time.Hour)
	for name, spec := range specs {
		cluster.CreatePodAt(t, "ml", &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, scheduledAt)
	}
	for _, pod := range cluster.WaitPods(t, "ml", "", len(specs)) {
		cluster.RunPod(t, "ml", pod.Name)
		cluster.backdateScheduling(t, pod.Name, scheduledAt)
	}

	cluster.startWatcher(t, natsURL, "--config", tempFile(t, "taskwire.yaml", ownAccelerators))
	archiver := start(t, "archiver", "--nats-url", natsURL, "--database-url", testenv.Postgres(t))
	listNodes := func() string { return runCommand(t, "nodes", "--server", archiver.address) }
	for _, inUse := range []string{"0.3/2 T4", "2/2 H100", "0.5/1 example.com/accel"} {
		awaitText(t, listNodes, inUse)
	}

	// Kubernetes empties the claim once its pods have ended.
	for name := range specs {
		cluster.EndPod(t, "ml", name, "Completed", 0)
	}
	awaitText(t, func() string { return cluster.describeClaim(t, "shared") }, "allocated: false")
	for _, inUse := range []string{"0/2 T4", "0/2 H100", "0/1 example.com/accel"} {
		awaitText(t, listNodes, inUse)
	}

	var usage api.Usage
	noError(t, json.Unmarshal([]byte(must(archiver.get("/api/v1/usage"))(t)), &usage))
	const want = hours * (0.25 + 0.5 + 2)
	if got := usage.Total.GPUHours; math.Abs(got-want) > 1 {
		t.Errorf("the bill has %g GPU-hours, want %g", got, want)
	}
}

// addLabeledNode adds a node, and then its labels, which are a JSON object.
func (c testCluster) addLabeledNode(t *testing.T, name string, allocatable corev1.ResourceList, labels string) {
	t.Helper()
	c.AddNode(t, name, allocatable)
	patch := []byte(`{"metadata": {"labels": ` + labels + `}}`)
	must(c.Client.CoreV1().Nodes().Patch(t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{}))(t)
}

// createClusterWide creates one of DRA's objects that have no namespace.
func (c testCluster) createClusterWide(t *testing.T, plural, manifest string) {
	t.Helper()
	client := c.dynamicClient("resource.k8s.io", plural)
	must(client.Create(t.Context(), parseObject(t, manifest), metav1.CreateOptions{}))(t)
}

// backdateScheduling makes a pod seem to have held its node since a time in the past.
func (c testCluster) backdateScheduling(t *testing.T, name string, at time.Time) {
	t.Helper()
	c.SetStatus(t, "ml", name, func(pod *corev1.Pod) {
		for i, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled {
				pod.Status.Conditions[i].LastTransitionTime = metav1.NewTime(at)
			}
		}
	})
}

func (c testCluster) describeClaim(t *testing.T, name string) string {
	t.Helper()
	claim := must(c.Client.ResourceV1().ResourceClaims("ml").Get(t.Context(), name, metav1.GetOptions{}))(t)
	return fmt.Sprintf("allocated: %t", claim.Status.Allocation != nil)
}
