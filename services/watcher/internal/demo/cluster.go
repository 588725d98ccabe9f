package demo

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taskwire/taskwire/internal/journal/record"
)

const (
	day = 24 * time.Hour
	// forever is longer than anyone will run the demo.
	forever = 3650 * day

	gpuNodeCount  = 24
	cpuNodeCount  = 6
	gpusPerNode   = 8
	coresPerNode  = 128
	memoryPerCore = 8 << 30
	nodeAge       = 30 * day

	// h100NodeCount is how many of the GPU nodes have H100s. They come first, and the others have A100s.
	h100NodeCount = 16

	gpuResource = corev1.ResourceName("nvidia.com/gpu")
)

// cluster is the state of the simulation.
type cluster struct {
	// now is when the demo started. It divides the past from the present, and does not move.
	now    time.Time
	random *rand.Rand

	gpuNodes []*node
	cpuNodes []*node
	// pending are the changes that have been planned and not yet played.
	pending []change
}

// node is a simulated node, and the work that has been planned for it.
type node struct {
	object *corev1.Node
	// slots is the node's capacity: its GPUs, or its cores if it has no GPUs.
	slots        int
	reservations []reservation
}

func newCluster(now time.Time) *cluster {
	c := &cluster{now: now, random: rand.New(rand.NewPCG(1, 2))}
	for i := range gpuNodeCount {
		pool := "h100"
		if i >= h100NodeCount {
			pool = "a100"
		}
		c.gpuNodes = append(c.gpuNodes, c.newNode(fmt.Sprintf("gpu-%02d", i+1), pool, gpusPerNode))
	}
	for i := range cpuNodeCount {
		c.cpuNodes = append(c.cpuNodes, c.newNode(fmt.Sprintf("cpu-%02d", i+1), "general", 0))
	}
	return c
}

func (c *cluster) newNode(name, pool string, gpus int) *node {
	object := &corev1.Node{ObjectMeta: objectMeta("", name, c.ago(nodeAge))}
	object.Labels = map[string]string{"karpenter.sh/nodepool": pool}
	object.Status = corev1.NodeStatus{
		Capacity:    resourceList(coresPerNode, gpus),
		Allocatable: resourceList(coresPerNode, gpus),
		Conditions: []corev1.NodeCondition{{
			Type:               corev1.NodeReady,
			Status:             corev1.ConditionTrue,
			LastTransitionTime: object.CreationTimestamp,
		}},
	}
	if gpus == 0 {
		return &node{object: object, slots: coresPerNode}
	}
	object.Labels["nvidia.com/gpu.product"] = strings.ToUpper(pool) + "-80GB"
	return &node{object: object, slots: gpus}
}

// add plans changes. Those that are due at the same time are played in the order in which they were added.
func (c *cluster) add(changes ...change) { c.pending = append(c.pending, changes...) }

// addNodes plans the arrival of every node.
func (c *cluster) addNodes() {
	for _, n := range slices.Concat(c.gpuNodes, c.cpuNodes) {
		c.add(change{at: n.object.CreationTimestamp.Time, object: n.object, initial: true})
	}
}

// breakNode plans a change to a node's status, after which the node takes no more work.
func (c *cluster) breakNode(n *node, at time.Time, edit func(*corev1.NodeStatus)) {
	c.breakNodeFor(n, at, forever, edit)
}

// breakNodeFor is like breakNode, but the node is repaired after a time.
func (c *cluster) breakNodeFor(n *node, at time.Time, repairTime time.Duration, edit func(*corev1.NodeStatus)) {
	broken := n.object.DeepCopy()
	edit(&broken.Status)
	repairedAt := at.Add(repairTime)
	c.add(change{at: at, object: broken}, change{at: repairedAt, object: n.object.DeepCopy()})
	n.reserve(n.slots, at, repairedAt)
}

// ago returns the time that long before the demo started.
func (c *cluster) ago(d time.Duration) time.Time { return c.now.Add(-d) }

// roughly returns a random length of time between a half and one and a half times d, in whole seconds.
func (c *cluster) roughly(d time.Duration) time.Duration {
	factor := 0.5 + c.random.Float64()
	return time.Duration(float64(d) * factor).Truncate(time.Second)
}

// oneIn returns true once in n calls, on average.
func (c *cluster) oneIn(n int) bool { return c.random.IntN(n) == 0 }

// pick returns one of the choices at random.
func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func resourceList(cpus, gpus int) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(int64(cpus), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(int64(cpus)*memoryPerCore, resource.BinarySI),
		gpuResource:           *resource.NewQuantity(int64(gpus), resource.DecimalSI),
	}
}

// objectMeta derives the UID from the name, so that running the demo again cannot list a task twice.
func objectMeta(namespace, name string, created time.Time) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace:         namespace,
		Name:              name,
		UID:               uidFor(namespace, name),
		CreationTimestamp: metav1.NewTime(created),
	}
}

func uidFor(namespace, name string) types.UID {
	id := record.ID(namespace, name)
	return types.UID(fmt.Sprintf("%s-%s-%s-%s-%s", id[:8], id[8:12], id[12:16], id[16:20], id[20:]))
}
