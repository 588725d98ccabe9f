package fleet

// This file has the trouble that is a node's own fault.

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// flaw is what is wrong with a bad node.
type flaw struct {
	name string
	// strikesEvery is roughly the time between two of its faults.
	strikesEvery time.Duration
	strike       func(*world, *node)
}

// flaws has an entry for each bad node. The last two leave no sign but the order of the exits.
var flaws = []flaw{
	{name: "ECC errors", strikesEvery: 4 * day, strike: failPod(eccError)},
	{name: "rare ECC errors", strikesEvery: 6 * day, strike: failPod(eccError)},
	{name: "a GPU that falls off the bus", strikesEvery: 4 * day, strike: loseGPU(gpuOffTheBus)},
	{name: "a GPU that goes without a word", strikesEvery: 5 * day, strike: loseGPU(plainExit)},
	{name: "freezes, and is registered anew", strikesEvery: 5 * day, strike: freezeAndRejoin},
	{name: "a link that flaps", strikesEvery: 4 * day, strike: flap},
	{name: "plain exits", strikesEvery: 2 * day, strike: failPod(plainExit)},
	{name: "hangs", strikesEvery: 3 * day, strike: failPod(hang)},
}

// BadNodes is how many nodes are bad, in a cluster of any size.
var BadNodes = len(flaws)

// oneOffFaults each strike one sound node, once.
var oneOffFaults = []func(*world, *node){
	failPod(eccError), failPod(eccError), loseGPU(gpuOffTheBus), freezeAndRejoin, flap, flap,
}

// planFaults chooses the nodes at random. A bad node goes bad at some time in the first twelve days.
func (w *world) planFaults() {
	order := w.random.Perm(len(w.nodes))
	for i, f := range flaws {
		n := w.nodes[order[i]]
		n.flaw = f.name
		w.after(w.upTo(12*day), func() { w.strikeAgainAndAgain(n, f) })
	}
	for i, strike := range oneOffFaults {
		n := w.nodes[order[len(flaws)+i]]
		w.whenPresent(n, w.upTo(month), func() {
			n.hadFault = true
			strike(w, n)
		})
	}
}

func (w *world) strikeAgainAndAgain(n *node, f flaw) {
	w.whenPresent(n, 0, func() { f.strike(w, n) })
	w.after(w.roughly(f.strikesEvery), func() { w.strikeAgainAndAgain(n, f) })
}

// whenPresent plans something for a node, which does not happen if the node is away by then.
func (w *world) whenPresent(n *node, delay time.Duration, do func()) {
	w.after(delay, func() {
		if !n.isAway {
			do()
		}
	})
}

// failPod returns a fault that ends one of a node's pods, and goes unseen if the node is idle.
func failPod(how failure) func(*world, *node) {
	return func(w *world, n *node) {
		if pods := n.runningPods(); len(pods) > 0 {
			w.fail(pick(w, pods), how)
		}
	}
}

// loseGPU returns a fault that the device plugin reports only after the pod has died of it.
func loseGPU(how failure) func(*world, *node) {
	return func(w *world, n *node) {
		failPod(how)(w, n)
		n.isAway = true
		w.after(25*time.Second, func() { w.setGPUs(n, gpusPerNode-1) })
		w.after(w.roughly(6*time.Hour), func() { w.comeBack(n) })
	}
}

// freezeAndRejoin has a node stop until an operator cordons it, deletes it and boots it again.
func freezeAndRejoin(w *world, n *node) {
	w.goSilent(n)
	w.after(20*time.Minute, func() { w.editNode(n, cordon) })
	w.after(time.Hour, func() { w.replace(n, w.roughly(time.Hour)) })
}

func cordon(object *corev1.Node) { object.Spec.Unschedulable = true }

// flap has a node go and come back twice.
func flap(w *world, n *node) {
	w.goSilent(n)
	w.after(8*time.Minute, func() { w.setReady(n, corev1.ConditionTrue, "KubeletReady", "") })
	w.after(11*time.Minute, func() { w.markSilent(n) })
	w.after(16*time.Minute, func() { w.comeBack(n) })
}
