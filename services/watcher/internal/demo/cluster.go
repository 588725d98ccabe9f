package demo

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taskwire/taskwire/internal/journal/record"
)

const (
	gpu = corev1.ResourceName("nvidia.com/gpu")
	day = 24 * time.Hour
	// forever is the length of what outlasts any showing.
	forever = 3650 * day
)

// cluster is the simulation's nodes, and the cues that have not been played yet.
type cluster struct {
	now              time.Time
	random           *rand.Rand
	gpuPool, cpuPool []*node
	cues             []cue
}

// A node has slots: its GPUs, or else its cores.
type node struct {
	object   *corev1.Node
	slots    int
	bookings []booking
}

type booking struct {
	from, until time.Time
	slots       int
}

func newCluster(now time.Time) *cluster {
	c := &cluster{now: now, random: rand.New(rand.NewPCG(1, 2))}
	for i := range 24 {
		c.gpuPool = append(c.gpuPool, c.newNode(fmt.Sprintf("gpu-%02d", i+1), "h100", 8))
	}
	for i := range 6 {
		c.cpuPool = append(c.cpuPool, c.newNode(fmt.Sprintf("cpu-%02d", i+1), "general", 0))
	}
	return c
}

func (c *cluster) newNode(name, pool string, gpus int) *node {
	const cores = 128
	n := &node{slots: cores, object: &corev1.Node{ObjectMeta: meta("", name, c.now.Add(-30*day))}}
	n.object.Labels = map[string]string{"karpenter.sh/nodepool": pool}
	if gpus > 0 {
		n.slots, n.object.Labels["nvidia.com/gpu.product"] = gpus, "H100-80GB"
	}
	n.object.Status = corev1.NodeStatus{
		Capacity: resources(cores, gpus), Allocatable: resources(cores, gpus),
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: n.object.CreationTimestamp}},
	}
	return n
}

// addNodes cues every node's arrival.
func (c *cluster) addNodes() {
	for _, n := range slices.Concat(c.gpuPool, c.cpuPool) {
		c.cues = append(c.cues, cue{at: n.object.CreationTimestamp.Time, object: n.object, old: true})
	}
}

// breakNode changes a node, which then takes no more work.
func (c *cluster) breakNode(n *node, at time.Time, change func(*corev1.NodeStatus)) {
	broken := n.object.DeepCopy()
	change(&broken.Status)
	c.cues = append(c.cues, cue{at: at, object: broken})
	n.bookings = append(n.bookings, booking{at, at.Add(forever), n.slots})
}

// room is how many slots are free throughout a time, at the least.
func (n *node) room(from, until time.Time) int {
	free := n.slots
	for _, b := range n.bookings {
		if b.from.Before(until) && from.Before(b.until) {
			free -= b.slots
		}
	}
	return max(free, 0)
}

func resources(cpus, gpus int) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(int64(cpus), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(int64(cpus)*8<<30, resource.BinarySI),
		gpu:                   *resource.NewQuantity(int64(gpus), resource.DecimalSI),
	}
}

// meta derives the UID from the name, so that no showing can list a task twice.
func meta(namespace, name string, created time.Time) metav1.ObjectMeta {
	id := record.ID(namespace, name)
	uid := fmt.Sprintf("%s-%s-%s-%s-%s", id[:8], id[8:12], id[12:16], id[16:20], id[20:])
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(uid), CreationTimestamp: metav1.NewTime(created)}
}

// about is a length of time, give or take a half.
func (c *cluster) about(d time.Duration) time.Duration {
	return time.Duration(float64(d) * (0.5 + c.random.Float64())).Truncate(time.Second)
}
