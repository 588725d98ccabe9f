package normalize

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/journal/record"
)

// Core holds one cluster's normalized state. It is not safe for concurrent use.
type Core struct {
	cfg    Config
	step   *step
	timers *timers

	// These parts hold the stored state. They are made in core_parts.go.
	pods       *podStore
	tasks      *taskStore
	nodes      *nodeTracker
	services   *serviceTracker
	resources  *resourceTracker
	endpoints  *endpointStore
	owners     *ownerGraph
	kubeEvents *eventTracker
	hints      *hintStore
	queues     *queueTracker
	runs       *scheduledRuns
	namespaces *namespaceStore
	stalls     *stallStore
	claims     *claimStore
	// parts is the same parts again, for what is done to all of them.
	parts []registeredPart

	// These keep nothing from one step to the next.
	podReader *podReader
	logs      *logCapture

	// deviceNames holds the resources and DRA drivers that pods have used. It is not stored, so each
	// leader says again which of them the table of accelerators lacks.
	deviceNames map[string]bool
	// wrongClocks holds the nodes whose clocks have been reported as wrong. It is not stored either.
	wrongClocks map[string]bool
}

// Observation is an object as a watch or a list gave it.
type Observation struct {
	Object  metav1.Object
	Deleted bool
	Origin
}

// Origin says how something came to be seen. The zero value is a live watch.
type Origin struct {
	// Initial marks what the first list of a scope found. It may be long past.
	Initial bool
	// Reconstructed marks a change that was worked out after a gap, and not seen.
	Reconstructed bool
}

// New returns a core that knows nothing yet.
func New(cfg Config) *Core {
	if cfg.Selector != nil && cfg.Selector.Empty() {
		cfg.Selector = nil
	}
	c := &Core{cfg: cfg, step: &step{cluster: cfg.Cluster}, timers: newTimers(), deviceNames: map[string]bool{}}
	c.wrongClocks = map[string]bool{}
	c.podReader = newPodReader(&c.cfg)
	c.logs = &logCapture{step: c.step}
	c.makeParts()
	return c
}

// Observe takes in one observation and returns what it changed. The records
// must be stored together. An observation older than the state is ignored.
func (c *Core) Observe(obs Observation, now time.Time) []record.Record {
	if obs.Initial && c.isWatching(string(obs.Object.GetUID())) {
		// This is the first list of a new scope, but an earlier scope had the object
		// too. A change in it is therefore recent, and must not pass as long past.
		obs.Origin = Origin{Reconstructed: true}
	}
	c.beginStep(now, obs.Origin, obs.Object.GetResourceVersion())

	switch object := obs.Object.(type) {
	case *corev1.Pod:
		c.observePod(object, obs.Deleted)
	case *corev1.Node:
		c.nodes.observe(object, obs.Deleted)
	case *corev1.Event:
		c.observeEvent(object, obs.Deleted)
	case *corev1.Namespace:
		c.namespaces.observe(object, obs.Deleted)
	case *corev1.Service:
		c.services.observe(object, obs.Deleted)
	case *discoveryv1.EndpointSlice:
		c.endpoints.observe(object, obs.Deleted)
	case *metav1.PartialObjectMetadata:
		c.resources.observe(object, obs.Deleted)
	default:
		if queueObject, ok := asQueueObject(object); ok {
			c.queues.observe(queueObject, obs.Deleted)
		} else if claim, ok := asClaim(object); ok {
			c.observeClaim(claim, obs.Deleted)
		} else {
			c.observeOwner(object, obs.Deleted)
		}
	}
	return c.step.records
}

// isWatching reports whether a pod or an owner has been published and is still there.
func (c *Core) isWatching(uid string) bool {
	if p := c.pods.get(uid); p != nil && !p.isDeleted() {
		return true
	}
	t := c.tasks.get(uid)
	return t != nil && t.hasLiveOwner() && !t.AwaitingFirstPod
}

// beginStep starts the handling of one input. Its records gather in c.step.records.
func (c *Core) beginStep(now time.Time, origin Origin, trigger string) {
	c.step.begin(now, origin, trigger)
	c.releaseMemory()
}

// These say how many pods and tasks stay ready for use between steps. A task is needed for every
// change of its pods. A pod is seldom needed again soon, and is quicker to pack while it is still
// in the processor's cache. Tests lower both.
var (
	podsKeptUnpacked  = 16
	tasksKeptUnpacked = 256
)

// releaseMemory packs the pods and tasks, and forgets what has expired. It runs before
// every step and every folded record, so a pod or a task is good only until the next.
func (c *Core) releaseMemory() {
	c.pods.pack(podsKeptUnpacked)
	c.tasks.pack(tasksKeptUnpacked)
	c.forgetExpired()
}
