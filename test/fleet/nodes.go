package fleet

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	gpuResource = corev1.ResourceName("nvidia.com/gpu")
	gpusPerNode = 8

	// Kubernetes marks a node noticeTime after it has gone silent, and evicts its pods evictionTime later.
	noticeTime   = 50 * time.Second
	evictionTime = 5 * time.Minute
)

type node struct {
	object *corev1.Node
	// flaw says what is wrong with a bad node. hadFault marks a sound one that has failed once.
	flaw     string
	hadFault bool

	// isAway keeps new work off the node, and more trouble too.
	isAway bool
	jobs   []*job
}

func (n *node) name() string { return n.object.Name }

func (n *node) freeGPUs() int {
	if n.isAway {
		return 0
	}
	free := gpusPerNode
	for _, j := range n.jobs {
		free -= j.gpus
	}
	return free
}

// runningPods returns the node's pods whose gangs are at work.
func (n *node) runningPods() []*pod {
	var pods []*pod
	for _, j := range n.jobs {
		if j.isRunning {
			pods = append(pods, j.pods[slices.Index(j.nodes, n)])
		}
	}
	return pods
}

func (w *world) addNodes(count int) {
	for i := range count {
		n := &node{}
		w.nodes = append(w.nodes, n)
		w.join(n, fmt.Sprintf("gpu-%03d", i))
	}
}

// join registers a machine under a name. Like any new node, it is not ready at first.
func (w *world) join(n *node, name string) {
	uid := types.UID(fmt.Sprint(name, "-", w.resourceVersion))
	n.object = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: uid, CreationTimestamp: w.timestamp()}}
	n.object.Status.Capacity = gpus(gpusPerNode)
	n.object.Status.Allocatable = gpus(gpusPerNode)
	n.isAway = true
	w.setReady(n, corev1.ConditionFalse, "KubeletNotReady", "container runtime network not ready")
	w.after(30*time.Second, func() { w.comeBack(n) })
}

func gpus(count int) corev1.ResourceList {
	return corev1.ResourceList{gpuResource: *resource.NewQuantity(int64(count), resource.DecimalSI)}
}

func (w *world) editNode(n *node, edit func(*corev1.Node)) {
	edit(n.object)
	w.show(n.object.DeepCopy())
}

func (w *world) setReady(n *node, status corev1.ConditionStatus, reason, message string) {
	w.editNode(n, func(object *corev1.Node) {
		object.Status.Conditions = []corev1.NodeCondition{{
			Type:               corev1.NodeReady,
			Status:             status,
			Reason:             reason,
			Message:            message,
			LastTransitionTime: w.timestamp(),
		}}
	})
}

func (w *world) markSilent(n *node) {
	w.setReady(n, corev1.ConditionUnknown, "NodeStatusUnknown", "Kubelet stopped posting node status.")
}

func (w *world) setGPUs(n *node, count int) {
	w.editNode(n, func(object *corev1.Node) { object.Status.Allocatable = gpus(count) })
}

// comeBack makes a node ready and whole, and lets it take work again.
func (w *world) comeBack(n *node) {
	n.isAway = false
	n.object.Spec = corev1.NodeSpec{}
	n.object.Status.Allocatable = gpus(gpusPerNode)
	w.setReady(n, corev1.ConditionTrue, "KubeletReady", "")
}

// replace deletes a node, and has a new machine join under its name after a time.
func (w *world) replace(n *node, delay time.Duration) {
	w.showDeleted(n.object.DeepCopy())
	w.after(delay, func() { w.join(n, n.name()) })
}

// goSilent has a node stop dead. The peers of its pods fail long before the cluster notices.
func (w *world) goSilent(n *node) {
	n.isAway = true
	for _, p := range n.runningPods() {
		w.fail(p, lostWithNode)
	}
	w.after(noticeTime, func() { w.markSilent(n) })
}
