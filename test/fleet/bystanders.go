package fleet

// This file has the trouble that is no node's fault: users' bugs, and the running of the cluster.

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// One new job in buggyJobOdds has a bug.
	buggyJobOdds = 7
	// nodesPerSwitch is how many nodes an outage takes, if the cluster is large enough.
	nodesPerSwitch = 23
)

// bug ends every run of a job in the same rank.
type bug struct {
	failure      failure
	rank         int
	strikesAfter time.Duration
}

// userFailures are about half such as a bad node could cause too.
var userFailures = []failure{
	keyError, keyError, keyError, outOfMemory, outOfMemory, cudaOutOfMemory, cudaOutOfMemory, badImport,
	plainExit, plainExit, plainExit, illegalAccess, killed, hang,
}

func (w *world) newBug(j *job) *bug {
	b := &bug{
		failure:      pick(w, userFailures),
		rank:         w.random.IntN(j.size),
		strikesAfter: pick(w, []time.Duration{2 * time.Minute, 30 * time.Minute, 4 * time.Hour}),
	}
	if w.oneIn(3) {
		b.rank = 0 // It saves the checkpoints.
	}
	return b
}

func (w *world) hitBug(j *job) { w.fail(j.pods[j.bug.rank], j.bug.failure) }

// planOperations plans so many of each for every hundred nodes.
func (w *world) planOperations() {
	operations := []struct {
		count int
		do    func(*world, *node)
	}{
		{count: 30, do: failPod(preemption)},
		{count: 6, do: maintain},
		{count: 3, do: scaleDown},
		{count: 3, do: reclaim},
		{count: 10, do: restartDevicePlugin},
		{count: 3, do: runBrokenSweep},
	}
	for _, operation := range operations {
		for range max(operation.count*len(w.nodes)/100, 1) {
			n := pick(w, w.nodes)
			w.whenPresent(n, w.upTo(month), func() { operation.do(w, n) })
		}
	}
	w.after(day+w.upTo(month-2*day), w.loseSwitch)
}

func (w *world) empty(n *node, how failure) {
	n.isAway = true
	for _, p := range n.runningPods() {
		w.fail(p, how)
	}
}

// maintain drains a node and reboots it. Its GPUs are missing for a while after that.
func maintain(w *world, n *node) {
	w.editNode(n, cordon)
	w.empty(n, drain)
	w.after(20*time.Minute, func() { w.markSilent(n) })
	w.after(40*time.Minute, func() {
		n.object.Status.Allocatable = gpus(0)
		w.setReady(n, corev1.ConditionTrue, "KubeletReady", "")
	})
	w.after(time.Hour, func() { w.comeBack(n) })
}

// scaleDown is an autoscaler's removal of a node, which it later adds again.
func scaleDown(w *world, n *node) {
	w.editNode(n, func(object *corev1.Node) {
		taint := corev1.Taint{Key: "ToBeDeletedByClusterAutoscaler", Effect: corev1.TaintEffectNoSchedule}
		object.Spec.Taints = []corev1.Taint{taint}
	})
	w.empty(n, drain)
	w.after(15*time.Minute, func() { w.markSilent(n) })
	w.after(17*time.Minute, func() { w.replace(n, w.roughly(8*time.Hour)) })
}

// reclaim is a cloud's taking back of a spot instance, which has half a minute to shut down.
func reclaim(w *world, n *node) {
	w.setReady(n, corev1.ConditionFalse, "KubeletNotReady", "node is shutting down")
	w.empty(n, shutdown)
	w.after(30*time.Second+noticeTime, func() { w.markSilent(n) })
	w.after(15*time.Minute, func() { w.replace(n, w.roughly(time.Hour)) })
}

func restartDevicePlugin(w *world, n *node) {
	w.setGPUs(n, 0)
	w.whenPresent(n, 40*time.Second, func() { w.setGPUs(n, gpusPerNode) })
}

// runBrokenSweep has one user start small jobs that all exit with no word. They fill one node.
func runBrokenSweep(w *world, _ *node) {
	user := w.random.IntN(userCount)
	for range gpusPerNode {
		w.submit(&job{user: user, size: 1, gpus: 1, bug: &bug{failure: plainExit, strikesAfter: 5 * time.Minute}})
	}
}

// loseSwitch cuts off neighbouring nodes within half a minute.
func (w *world) loseSwitch() {
	count := min(nodesPerSwitch, len(w.nodes)/5)
	first := w.random.IntN(len(w.nodes) - count)
	for _, n := range w.nodes[first : first+count] {
		w.whenPresent(n, w.upTo(30*time.Second), func() {
			w.goSilent(n)
			w.after(w.roughly(40*time.Minute), func() { w.comeBack(n) })
		})
	}
}
