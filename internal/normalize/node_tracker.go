package normalize

import (
	"cmp"
	"iter"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/pkg/events"
)

var nodeKind = schema.GroupKind{Kind: "Node"}

// nodeTracker holds the nodes and publishes their changes. A change of readiness is
// published only once it has lasted for readinessDebounce, so that a flap alerts nobody.
//
// It knows each node's present only. Anything about a node's past would be kept in
// nodePrivate and added in save, which sees every change. Pods learn of it through view.
type nodeTracker struct {
	step   *step
	timers *timers
	cfg    *Config
	// afterSave is called whenever a change in a node has been stored.
	afterSave func(nodeChange)

	byName map[string]*node
}

// nodeChange is what a change in a node means for the rest of the state.
type nodeChange struct {
	name  string
	isNew bool
	// describedDevices says that its pods' accelerators can now be counted better.
	describedDevices bool
	// silenceChanged says that the node has stopped responding, or responds again.
	silenceChanged bool
	// lostDevice says that the node has just begun to offer too few accelerators, or to
	// report one as failed.
	lostDevice bool
	// trafficChanged says that it has joined or left the backends of load balancers.
	trafficChanged bool
}

func newNodeTracker(step *step, timers *timers, cfg *Config, afterSave func(nodeChange)) *nodeTracker {
	return &nodeTracker{
		step:      step,
		timers:    timers,
		cfg:       cfg,
		afterSave: afterSave,
		byName:    map[string]*node{},
	}
}

// get returns a node, or nil.
func (t *nodeTracker) get(name string) *node { return t.byName[name] }

// view is what the diagnosis of a pod needs to know of its node.
func (t *nodeTracker) view(name string) diagnose.NodeView {
	n := t.get(name)
	if n == nil {
		return diagnose.NodeView{}
	}

	view := diagnose.NodeView{Known: true, Ready: n.Node.Ready, DeviceProblem: n.deviceProblem()}
	if n.isSilent() {
		view.Silent = true
		view.MarkedSilentAt = n.Cause.At
		view.SilentReason = n.Cause.Reason
		view.SilentMessage = n.Cause.Message
	}
	if n.lacksDevices() {
		view.LostDevice = n.Cause.Reason
		view.DeviceLostAt = n.Cause.At
	}
	return view
}

// takingTraffic returns the names of the nodes that load balancers use, in no order.
func (t *nodeTracker) takingTraffic() []string {
	var names []string
	for name, n := range t.byName {
		if n.takesTraffic() {
			names = append(names, name)
		}
	}
	return names
}

func (t *nodeTracker) observe(obj *corev1.Node, deleted bool) {
	old := t.get(cleanName(obj.Name))
	clock := newNodeClock(obj, old, t.step.now)

	n := &node{}
	n.Node = readNode(obj, t.cfg.NodeGroupLabel, clock)
	reported := readReadiness(obj, n.Node.Name, clock)
	n.CheckedTimes = clock.checked
	n.ClockIsBehind = clock.ahead < 0
	n.ResourceVersion = obj.ResourceVersion
	_, n.ExcludedFromLB = obj.Labels[corev1.LabelNodeExcludeBalancers]

	if old != nil && t.isStale(obj, old) {
		return
	}
	if old != nil && old.Node.UID != n.Node.UID {
		// Another node has taken the name.
		t.markDeleted(old)
		old = nil
	}
	if old != nil && old.isDeleted() {
		if deleted {
			return
		}
		// The node is back in the watched scope. It is added anew, but its revisions go on.
		n.Revision = old.Revision
		old = nil
	}

	n.setAccelerators(obj, old, t.cfg.Accelerators)
	t.saveWithDebounce(n, old, reported)
	if deleted {
		t.markDeleted(t.get(n.Node.Name))
	}
}

// isStale reports whether an observation is older than the stored node. A list after a
// gap may still bring a deleted node back with an older version, as after a restore.
func (t *nodeTracker) isStale(obj *corev1.Node, old *node) bool {
	mayBeRestored := old.isDeleted() && t.step.origin.Reconstructed
	return Older(obj.ResourceVersion, old.ResourceVersion) && !mayBeRestored
}

// saveWithDebounce saves a node, but holds back a change in its readiness.
func (t *nodeTracker) saveWithDebounce(n, old *node, reported readiness) {
	if old != nil && old.unconfirmedChangeLastedUntil(reported) {
		t.confirmReadiness(old)
		old = t.get(n.Node.Name)
	}

	now := t.step.now
	if old == nil || reported.isReady() == old.Node.Ready {
		n.setReadiness(reported, old, now)
	} else {
		n.setReadiness(old.publishedReadiness(), old, now)
		n.Unconfirmed = new(reported)
		n.ConfirmAt = cmp.Or(old.ConfirmAt, now.Add(readinessDebounce))
	}
	t.save(n, old, reported.Since)
}

// unconfirmedChangeLastedUntil reports whether reported undoes an unconfirmed change
// that had lasted long enough by the cluster's own times. A backlog can bring both ends
// of a long outage at once, before the timer has fired.
func (n *node) unconfirmedChangeLastedUntil(reported readiness) bool {
	if n.Unconfirmed == nil || n.Unconfirmed.Since.IsZero() {
		return false
	}
	undone := reported.isReady() == n.Node.Ready
	return undone && reported.Since.Sub(n.Unconfirmed.Since) > readinessDebounce
}

// confirmReadiness publishes a node's unconfirmed change of readiness.
func (t *nodeTracker) confirmReadiness(old *node) {
	n := old.edit()
	n.setReadiness(*old.Unconfirmed, old, t.step.now)
	t.save(n, old, old.Unconfirmed.Since)
}

// markDeleted publishes a node's deletion, unless old is nil or deleted already.
func (t *nodeTracker) markDeleted(old *node) {
	if old == nil || old.isDeleted() {
		return
	}
	if old.Unconfirmed != nil && !old.Unconfirmed.isReady() {
		// The node will not come back to say otherwise.
		t.confirmReadiness(old)
		old = t.get(old.Node.Name)
	}

	n := old.edit()
	n.Node.DeletedAt = t.step.now
	n.Unconfirmed = nil
	n.ConfirmAt = time.Time{}
	t.save(n, old, time.Time{})
}

// save publishes what is new about a node, stores it, and reports the change. old is
// nil for a new node.
func (t *nodeTracker) save(n, old *node, readinessSince time.Time) {
	if old != nil {
		n.Revision = old.Revision
	}
	transitions := nodeTransitions(n, old, readinessSince)
	if len(transitions) == 0 && n.equal(&old.nodePrivate) {
		return
	}

	t.publish(n, transitions)
	hasFewerDevices := n.lacksDevices() && old != nil && !old.lacksDevices()
	reportsNewFailure := n.deviceProblem() != nil && !sameState(n.deviceProblem(), old.deviceProblem())
	t.afterSave(nodeChange{
		name:             n.Node.Name,
		isNew:            old == nil,
		describedDevices: n.describesDevicesAnew(old),
		silenceChanged:   n.isSilent() != old.isSilent(),
		lostDevice:       hasFewerDevices || reportsNewFailure,
		trafficChanged:   n.takesTraffic() != old.takesTraffic(),
	})
}

func (t *nodeTracker) publish(n *node, transitions []transition) {
	t.step.publish(change{
		objectID:    n.Node.UID,
		data:        &n.Data,
		private:     storedState{Node: new(n.nodePrivate)},
		transitions: transitions,
	})
	t.put(n)
}

func (t *nodeTracker) put(n *node) {
	t.byName[n.Node.Name] = n
	key := timerKey{timerNode, n.Node.Name}
	t.timers.delays.set(key, n.ConfirmAt, originOf(&n.Data))
	t.timers.expireAt(key, t.step.expiry(n.Node.DeletedAt, tombstoneLife))
}

func (t *nodeTracker) markGone(object KnownObject) { t.markDeleted(t.get(object.key)) }

func (t *nodeTracker) resetVersion(object KnownObject) {
	if old := t.get(object.key); old != nil {
		n := old.edit()
		n.ResourceVersion = ""
		t.publish(n, nil)
	}
}

func (t *nodeTracker) apply(state *storedState, data events.Data) {
	if state.Node != nil && data.Node != nil {
		t.put(&node{Data: data, nodePrivate: *state.Node})
	}
}

func (t *nodeTracker) dump() iter.Seq[record.Record] {
	return dumpEach(t.byName, func(n *node) record.Record {
		event := snapshotEvent(events.NodeUpdated, n.Node.UID, n.Data)
		return newRecord(event, storedState{Node: &n.nodePrivate})
	})
}

func (t *nodeTracker) known(_ objectFilter, yield func(KnownObject)) {
	for name, n := range t.byName {
		if !n.isDeleted() {
			yield(KnownObject{Kind: nodeKind, UID: n.Node.UID, ResourceVersion: n.ResourceVersion, key: name})
		}
	}
}

func (t *nodeTracker) expire(key timerKey) {
	if key.kind == timerNode {
		delete(t.byName, key.id)
	}
}
