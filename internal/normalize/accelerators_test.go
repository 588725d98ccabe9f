package normalize

import (
	"fmt"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

const (
	claim1 = "resource.k8s.io/v1 ResourceClaim c1"
	claim2 = "resource.k8s.io/v1 ResourceClaim c2"

	deallocated = "status: {allocation: null, reservedFor: null}"
)

// timeSliced is a node with two T4s, each of which it offers some number of times.
func timeSliced(replicas int) string {
	return fmt.Sprintf(`
		metadata: {labels: {nvidia.com/gpu.product: T4-SHARED, nvidia.com/gpu.replicas: '%d'}},
		status: {capacity: {nvidia.com/gpu: %[2]d}, allocatable: {nvidia.com/gpu: %[2]d}}`, replicas, 2*replicas)
}

// allocated gives a claim devices, each written "driver/device".
func allocated(devices ...string) string {
	var results []string
	for _, device := range devices {
		driver, name, _ := strings.Cut(device, "/")
		results = append(results, fmt.Sprintf("{request: r, pool: n1, driver: %s, device: %s}", driver, name))
	}
	return "status: {allocation: {devices: {results: [" + strings.Join(results, ", ") + "]}}}"
}

func reservedFor(pods ...string) string {
	var consumers []string
	for _, pod := range pods {
		consumers = append(consumers, fmt.Sprintf("{resource: pods, name: %[1]s, uid: %[1]s}", pod))
	}
	return "status: {reservedFor: [" + strings.Join(consumers, ", ") + "]}"
}

func (c *fakeCluster) wantAccelerators(pod, want string) {
	c.t.Helper()
	equal(c.t, c.latest(events.KindPod, pod).Pod.Accelerators, want)
}

func TestAPodIsCountedWhenItIsScheduledAndKeepsThatCount(t *testing.T) {
	c := newFakeCluster(t)
	c.apply(node1, nodeReady("True", 0), timeSliced(4))
	equal(t, c.latest(events.KindNode, "n1").Node.Accelerators, "[{nvidia.com/gpu 8 2 T4}]")

	c.applyPod("early", requesting("nvidia.com/gpu"), unscheduled)
	c.wantAccelerators("early", "[]")
	c.applyPod("early", "spec: {nodeName: n1}")
	c.wantAccelerators("early", "[{nvidia.com/gpu 0.25 T4}]")

	// The program that writes the labels is down for a while, and then the GPUs are divided anew.
	c.apply(node1, "metadata: {labels: null}")
	c.applyPod("meanwhile", requesting("nvidia.com/gpu"))
	c.apply(node1, timeSliced(2))
	c.applyPod("late", requesting("nvidia.com/gpu"))
	c.applyPod("early", succeededAt(5))

	c.wantAccelerators("early", "[{nvidia.com/gpu 0.25 T4}]")
	c.wantAccelerators("meanwhile", "[{nvidia.com/gpu 0.25 T4}]")
	c.wantAccelerators("late", "[{nvidia.com/gpu 0.5 T4}]")
}

func TestAPodIsCountedAgainWhenItsNodeOrItsLabelsComeLate(t *testing.T) {
	c := newFakeCluster(t)
	c.advanceTo(10)
	c.applyPod("live", requesting("nvidia.com/gpu"), running)
	c.applyPod("ended", requesting("nvidia.com/gpu"), "metadata: {creationTimestamp: T+0}", succeededAt(9))
	c.applyPod("namesake", requesting("nvidia.com/gpu"), "metadata: {creationTimestamp: T+0}", succeededAt(2))
	c.wantAccelerators("live", "[{nvidia.com/gpu 1 }]")

	c.apply(node1, "metadata: {creationTimestamp: T+3, labels: {karpenter.k8s.aws/instance-gpu-name: t4}}")
	c.wantAccelerators("live", "[{nvidia.com/gpu 1 t4}]")
	c.wantAccelerators("ended", "[{nvidia.com/gpu 1 t4}]")
	c.wantAccelerators("namesake", "[{nvidia.com/gpu 1 }]")

	c.apply(node1, timeSliced(4))
	c.wantAccelerators("live", "[{nvidia.com/gpu 0.25 T4}]")
	c.wantVerbs(events.KindPod, "ended", "created succeeded")
}

func TestEachContainersPercentageIsOfItsOwnGPUs(t *testing.T) {
	c := newFakeCluster(t)
	c.applyPod("p", `spec: {containers: [
		{name: main, resources: {limits: {nvidia.com/gpu: 2, nvidia.com/gpucores: 30}}},
		{name: small, resources: {limits: {nvidia.com/gpu: 1, nvidia.com/gpucores: 10}}},
		{name: whole, resources: {limits: {nvidia.com/gpu: 1}}}]}`)
	c.wantAccelerators("p", "[{nvidia.com/gpu 1.7 }]")
}

func TestALossIsToldInDevicesAndTiedToThePodsThatShareThem(t *testing.T) {
	c := newFakeCluster(t)
	c.apply(node1, nodeReady("True", 0), "status: {allocatable: {nvidia.com/gpu: 8, koordinator.sh/gpu-core: 800}}")
	c.advanceTo(9)
	c.applyPod("p", requesting("koordinator.sh/gpu-core"), failedAt(9))
	c.apply(node1, "status: {allocatable: {nvidia.com/gpu: 7, koordinator.sh/gpu-core: 700}}")

	equal(t, c.latest(events.KindNode, "n1").Cause.Summary, "Node n1 has lost 1 of its 8 nvidia.com/gpu.")
	c.wantPod("p", "failed device_lost infrastructure")
}

func TestAClaimCountsInWhateverOrderTheWatchesArrive(t *testing.T) {
	devices := allocated("gpu.nvidia.com/gpu-0", "gpu.nvidia.com/gpu-1-mig-3g40gb-9-4", "dra.net/eth1")
	steps := map[rune]func(*fakeCluster){
		'n': func(c *fakeCluster) { c.apply(node1, "metadata: {labels: {nvidia.com/gpu.product: H100}}") },
		'r': func(c *fakeCluster) { c.applyPod("p", running) },
		'e': func(c *fakeCluster) { c.applyPod("p", succeededAt(5)) },
		'a': func(c *fakeCluster) { c.apply(claim1, devices, reservedFor("p")) },
		'd': func(c *fakeCluster) {
			c.apply(claim1, deallocated)
			c.delete(claim1)
		},
	}
	// The node; the pod runs and ends; the claim is allocated and deallocated.
	for _, order := range []string{"nared", "nraed", "nadre", "nread", "aredn", "radne"} {
		t.Run(order, func(t *testing.T) {
			c := newFakeCluster(t)
			for _, step := range order {
				steps[step](c)
			}
			c.wantAccelerators("p", "[{gpu.nvidia.com 1.428571 H100}]")

			c.advanceTo(2 * 3600)
			c.deletePod("p")
			c.wantAccelerators("p", "[{gpu.nvidia.com 1.428571 H100}]")
			equal(t, len(c.live.claims.byUID)+len(c.live.claims.uidsByPod), 0)
			equal(t, c.notices, "[]")
		})
	}
}

func TestPodsThatShareAClaimPayForItOnce(t *testing.T) {
	c := newFakeCluster(t)
	c.apply(claim1, allocated("gpu.nvidia.com/gpu-0"), reservedFor("a"))
	c.applyPod("a", running)
	c.wantAccelerators("a", "[{gpu.nvidia.com 1 }]")

	c.advanceTo(60)
	c.apply(claim1, reservedFor("a", "b"))
	c.applyPod("b", runningSince(61))
	c.wantAccelerators("a", "[{gpu.nvidia.com 0.5 }]")
	c.wantAccelerators("b", "[{gpu.nvidia.com 0.5 }]")

	// Pod a had the GPU for 60 s alone, and for 40 s with b.
	c.advanceTo(100)
	c.applyPod("a", succeededAt(100))
	c.apply(claim1, reservedFor("b"))
	c.wantAccelerators("a", "[{gpu.nvidia.com 0.8 }]")
	c.wantAccelerators("b", "[{gpu.nvidia.com 1 }]")

	// Pod b ends long after a has been forgotten. It pays for all but 20 of its 10,000 seconds.
	c.deletePod("a")
	c.advanceTo(10060)
	c.apply(claim1, deallocated)
	c.applyPod("b", succeededAt(10060))
	c.wantAccelerators("b", "[{gpu.nvidia.com 0.998 }]")
}

func TestWhatAClaimAddsToAPod(t *testing.T) {
	const (
		adminAccess = `status: {allocation: {devices: {results: [
			{request: r, pool: n1, driver: gpu.nvidia.com, device: gpu-0, adminAccess: true}]}}}`
		forRequests = "metadata: {annotations: {resource.kubernetes.io/extended-resource-claim: 'true'}}"
	)
	oneGPU := allocated("gpu.nvidia.com/gpu-0")

	c := newFakeCluster(t)
	c.applyPod("monitor", running)
	c.apply(claim1, adminAccess, reservedFor("monitor"))
	c.wantAccelerators("monitor", "[]")

	c.applyPod("extended", requesting("nvidia.com/gpu"))
	c.apply(claim2, forRequests, oneGPU, reservedFor("extended"))
	c.wantAccelerators("extended", "[{nvidia.com/gpu 1 }]")

	c.applyPod("two", running)
	c.apply("resource.k8s.io/v1 ResourceClaim c3", oneGPU, reservedFor("two"))
	c.apply("resource.k8s.io/v1beta1 ResourceClaim c4", allocated("gpu.nvidia.com/gpu-1"), reservedFor("two"))
	c.wantAccelerators("two", "[{gpu.nvidia.com 2 }]")

	c.apply("resource.k8s.io/v1 ResourceClaim bad", "status: {allocation: 3}", reservedFor("two"))
	c.markGone(c.live.Find(func(object KnownObject) bool { return object.Kind == ClaimKind })...)
	c.wantAccelerators("two", "[{gpu.nvidia.com 2 }]")
	equal(t, len(c.eventsAbout(events.KindTask, "c3")), 0)
}

func TestANodeWithOnlyDRAHasItsGPUsAndExplainsTheirPods(t *testing.T) {
	c := newFakeCluster(t)
	c.apply(node1, nodeReady("True", 0),
		"metadata: {labels: {nvidia.com/gpu.product: H100, nvidia.com/gpu.count: '8'}}")
	equal(t, c.latest(events.KindNode, "n1").Node.Accelerators, "[{gpu.nvidia.com 8 8 H100}]")

	c.apply(claim1, allocated("gpu.nvidia.com/gpu-0"), reservedFor("p"))
	c.apply(node1, conditions("Ready", "AcceleratedHardwareReady=False:NvidiaDoubleBitError"))
	c.applyPod("p", failedAt(25))
	c.wantPod("p", "failed device_lost infrastructure")

	// A device plugin that offers nothing is not DRA.
	c.apply(node1, "status: {capacity: {nvidia.com/gpu: 0}}")
	equal(t, c.latest(events.KindNode, "n1").Node.Accelerators, "[]")
}

func TestAnUnknownResourceOrDriverIsNamedOnce(t *testing.T) {
	c := newFakeCluster(t)
	c.applyPod("a", requesting("example.com/accel"))
	c.applyPod("b", requesting("example.com/accel"))
	c.applyPod("nic", requesting("rdma/hca"))
	c.apply(claim1, allocated("accel.example.com/a0"), reservedFor("a"))
	c.apply(claim2, allocated("accel.example.com/a1"), reservedFor("b"))

	c.wantAccelerators("a", "[]")
	if len(c.notices) != 2 {
		t.Fatalf("got the notices %q", c.notices)
	}
	wantContains(t, c.notices[0], "the resource example.com/accel, which is not counted")
	wantContains(t, c.notices[1], "the DRA driver accel.example.com, which is not counted")
}
