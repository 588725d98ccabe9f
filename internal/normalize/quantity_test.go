package normalize

import (
	"fmt"
	"math"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/taskwire/taskwire/pkg/events"
)

// largestAmount is the greatest float64 that an int64 can hold.
var largestAmount = math.Nextafter(math.MaxInt64, 0)

func TestAQuantityOfAnySizeKeepsItsSign(t *testing.T) {
	tests := []struct {
		quantity   string
		cpu, bytes float64
	}{
		{quantity: "1500m", cpu: 1.5, bytes: 2},
		{quantity: "1e-30", cpu: 0.001, bytes: 1},
		{quantity: "1Ei", cpu: 1 << 60, bytes: 1 << 60},
		{quantity: "8Ei", cpu: largestAmount, bytes: largestAmount},
		{quantity: "1e400", cpu: largestAmount, bytes: largestAmount},
		{quantity: "-1"},
	}
	for _, test := range tests {
		t.Run(test.quantity, func(t *testing.T) {
			c := newFakeCluster(t)
			list := fmt.Sprintf("{cpu: %[1]q, memory: %[1]q}", test.quantity)
			c.applyPod("p", fmt.Sprintf(
				"spec: {containers: [{name: main, resources: {requests: %[1]s, limits: %[1]s}}]}", list))

			pod := c.latest(events.KindPod, "p").Pod
			equal(t, pod.Requests["cpu"], test.cpu)
			equal(t, pod.Requests["memory"], test.bytes)
			equal(t, pod.Containers[0].MemoryLimit, int64(test.bytes))
		})
	}
}

// Adding these two exactly would take a number with a billion digits.
func TestAHugeRequestIsAddedToASmallOne(t *testing.T) {
	c := newFakeCluster(t)
	pod := c.nextVersion("v1 Pod p", []string{`spec: {containers: [
		{name: a}, {name: b, resources: {requests: {cpu: 1m, memory: 1.5Gi}}}]}`}).(*corev1.Pod)
	pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("1e999999999"),
		corev1.ResourceMemory: resource.MustParse("0e999999999"),
	}
	c.observe(Observation{Object: pod})
	equal(t, c.latest(events.KindPod, "p").Pod.Requests, map[string]float64{"cpu": largestAmount, "memory": 3 << 29})
}

func TestTheDevicesThatAPodHasOnlyLimitsOnAreBounded(t *testing.T) {
	var limits []string
	for i := range 200 {
		limits = append(limits, fmt.Sprintf("example.com/d%d: 1", i))
	}
	c := newFakeCluster(t)
	c.applyPod("p", "spec: {containers: [{name: main, resources: {limits: {"+strings.Join(limits, ", ")+"}}}]}")
	equal(t, len(c.latest(events.KindPod, "p").Pod.Requests), maxItems)
}
