package normalize

import (
	"iter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// maxOwnerDepth is more owners than any real chain has. A longer chain is a cycle.
const maxOwnerDepth = 16

// intermediateOwner is an owner that is not a task. Either it stands between a pod and
// its task, as a Deployment's ReplicaSet does, or it is a schedule, such as a CronJob.
type intermediateOwner struct {
	UID             string            `json:"uid"`
	Kind            string            `json:"kind"`
	Namespace       string            `json:"namespace,omitempty"`
	ResourceVersion string            `json:"rv,omitempty"`
	Controller      *events.ObjectRef `json:"controller,omitempty"`
	// Completions is a Job's size, which numbers a JobSet's pods across its Jobs.
	Completions int `json:"completions,omitempty"`
	// Retries says that it replaces failed pods, whatever the owners above it do.
	Retries bool `json:"retries,omitempty"`
	// Expires is set once it is deleted. It is kept because its pods may still be to come.
	Expires time.Time `json:"expires,omitzero"`
}

func (o *intermediateOwner) isDeleted() bool { return !o.Expires.IsZero() }

func isIntermediateOwner(object metav1.Object, kind string) bool {
	return isScheduleKind(kind) || workloadController(object) != nil
}

// ownerGraph holds the intermediate owners, and follows them from a pod up to its task.
type ownerGraph struct {
	step   *step
	timers *timers
	// isTask reports whether a UID is that of a known task's owner.
	isTask func(uid string) bool
	// taskOfPod returns the task of the pod with a UID, or nil if it is no known pod's.
	taskOfPod func(uid string) *events.ObjectRef

	byUID map[string]*intermediateOwner
}

func newOwnerGraph(
	step *step,
	timers *timers,
	isTask func(uid string) bool,
	taskOfPod func(uid string) *events.ObjectRef,
) *ownerGraph {
	return &ownerGraph{
		step:      step,
		timers:    timers,
		isTask:    isTask,
		taskOfPod: taskOfPod,
		byUID:     map[string]*intermediateOwner{},
	}
}

func (g *ownerGraph) has(uid string) bool { return g.byUID[uid] != nil }

// completionsOf returns the size of a Job that another owner controls, if the Job is known.
func (g *ownerGraph) completionsOf(uid string) (int, bool) {
	job := g.byUID[uid]
	if job == nil {
		return 0, false
	}
	return job.Completions, true
}

// anyRetries reports whether an owner between a pod and its task replaces failed pods, as
// the Job inside a TrainJob does. controller is the pod's, and may be nil.
func (g *ownerGraph) anyRetries(controller *events.ObjectRef) bool {
	for range maxOwnerDepth {
		if controller == nil || !g.has(controller.UID) {
			return false
		}
		owner := g.byUID[controller.UID]
		if owner.Retries {
			return true
		}
		controller = owner.Controller
	}
	return false
}

// chainEnd says how a chain of controllers ends.
type chainEnd int

const (
	// chainIsComplete means that there is nothing more to learn.
	chainIsComplete chainEnd = iota
	// chainIsIncomplete means that the last owner has not been seen, and may have a controller.
	chainIsIncomplete
	// chainIsCycle means that the owners own each other.
	chainIsCycle
)

// topOwner follows controllers upward from ref, and returns the last one, which is the task.
func (g *ownerGraph) topOwner(ref *events.ObjectRef) (*events.ObjectRef, chainEnd) {
	current := ref
	lowestInCycle := ref
	for depth := range 2 * maxOwnerDepth {
		if g.isTask(current.UID) {
			return current, chainIsComplete
		}
		if task := g.taskOfPod(current.UID); task != nil {
			return task, chainIsComplete // A pod can be an owner: a Spark driver owns its executors.
		}
		owner := g.byUID[current.UID]
		if owner == nil {
			return current, chainIsIncomplete
		}
		if owner.Controller == nil {
			return current, chainIsComplete
		}
		current = owner.Controller

		// Every pod under a cycle must choose the same owner in it. The first half of
		// the walk gets into the cycle, and the second half finds its lowest UID.
		if depth <= maxOwnerDepth || current.UID < lowestInCycle.UID {
			lowestInCycle = current
		}
	}
	return lowestInCycle, chainIsCycle
}

// taskIDOf returns the id of the task that an owner belongs to, or is.
func (g *ownerGraph) taskIDOf(ref events.ObjectRef) string {
	top, _ := g.topOwner(&ref)
	return top.UID
}

// observe takes in an intermediate owner. Most of its versions change nothing that is kept.
func (g *ownerGraph) observe(object metav1.Object, w *workload, deleted bool) {
	owner := &intermediateOwner{
		UID:             cleanName(string(object.GetUID())),
		Kind:            groupKind(w.apiVersion, w.kind).String(),
		Namespace:       object.GetNamespace(),
		ResourceVersion: object.GetResourceVersion(),
		Completions:     w.completions,
		Retries:         w.Retries > 0,
	}
	if !isScheduleKind(w.kind) {
		owner.Controller = workloadController(object)
	}

	if owner.supersedes(g.byUID[owner.UID], deleted) {
		g.save(owner)
	}
	if deleted {
		g.markDeleted(owner.UID)
	}
}

// supersedes reports whether a version is worth a record. old is nil if it is the first.
func (o *intermediateOwner) supersedes(old *intermediateOwner, deleted bool) bool {
	if old == nil {
		return true
	}
	if Older(o.ResourceVersion, old.ResourceVersion) {
		return false
	}
	isBack := old.isDeleted() && !deleted
	return isBack || o.Retries != old.Retries || !sameState(o.Controller, old.Controller)
}

func (g *ownerGraph) markDeleted(uid string) {
	old := g.byUID[uid]
	if old == nil || old.isDeleted() {
		return
	}
	owner := new(*old)
	owner.Expires = g.step.now.Add(tombstoneLife)
	g.save(owner)
}

func (g *ownerGraph) save(owner *intermediateOwner) {
	g.step.writePrivate(storedState{IntermediateOwner: owner})
	g.put(owner)
}

func (g *ownerGraph) put(owner *intermediateOwner) {
	g.byUID[owner.UID] = owner
	g.timers.expireAt(timerKey{timerIntermediateOwner, owner.UID}, owner.Expires)
}

func (g *ownerGraph) markGone(object KnownObject) { g.markDeleted(object.UID) }

func (g *ownerGraph) resetVersion(object KnownObject) {
	if old := g.byUID[object.UID]; old != nil {
		owner := new(*old)
		owner.ResourceVersion = ""
		g.save(owner)
	}
}

func (g *ownerGraph) apply(state *storedState, _ events.Data) {
	if state.IntermediateOwner != nil {
		g.put(state.IntermediateOwner)
	}
}

func (g *ownerGraph) dump() iter.Seq[record.Record] {
	return dumpEach(g.byUID, func(owner *intermediateOwner) record.Record {
		return privateRecord(storedState{IntermediateOwner: owner})
	})
}

func (g *ownerGraph) known(_ objectFilter, yield func(KnownObject)) {
	for uid, owner := range g.byUID {
		if owner.isDeleted() {
			continue
		}
		yield(KnownObject{
			Kind:            schema.ParseGroupKind(owner.Kind),
			Namespace:       owner.Namespace,
			UID:             uid,
			ResourceVersion: owner.ResourceVersion,
		})
	}
}

func (g *ownerGraph) expire(key timerKey) {
	if key.kind == timerIntermediateOwner {
		delete(g.byUID, key.id)
	}
}
