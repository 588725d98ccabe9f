// Package normalize turns Kubernetes objects into Taskwire's events. It is the
// watcher's pure core: it has no network and no clock.
//
// A pod's way through it: readPod copies the facts, judge decides the state and
// the cause, savePod publishes what differs from last time, and settle does the
// same for the pod's task. Every step compares whole states, so a watch, a list
// and a replay need one code path, and watches may arrive in any order.
//
// Every change of state is returned as a record, and [Core.Fold] rebuilds the
// state from those records alone.
package normalize

import (
	"reflect"
	"regexp"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize/grouping"
	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/internal/normalize/packedmap"
	"github.com/taskwire/taskwire/internal/normalize/scheduling"
	"github.com/taskwire/taskwire/internal/normalize/workloads"
	"github.com/taskwire/taskwire/internal/util/keyedheap"
	"github.com/taskwire/taskwire/pkg/events"
)

// Config is what the core needs to know of the watcher's settings.
type Config struct {
	Cluster string
	// Selector is the label selector of the pod watch, if it has one. An owner
	// then becomes a task only if it, its pod template or one of its pods matches.
	Selector labels.Selector

	// Labels and Annotations match the keys to carry on events. Nil matches none.
	Labels, Annotations *regexp.Regexp
	// UserKeys are the labels and annotations that name a user, before the usual one.
	UserKeys       []string
	NodeGroupLabel string
	// NormalEvents publishes every Normal Event.
	NormalEvents bool

	Workloads        workloads.Table
	Groups           grouping.Table
	Signatures       logscan.Table
	SchedulerReasons scheduling.Table

	// Notice, if set, hears once of each task that has to be judged by its pods
	// because something is amiss with its owner.
	Notice func(string)
}

// Observation is an object as a watch or a list gave it.
type Observation struct {
	Object  metav1.Object
	Deleted bool
	Origin
}

// Origin says how something came to be seen. The zero value is a live watch.
type Origin struct {
	Initial       bool
	Reconstructed bool
}

// Core holds one cluster's normalized state. It is not safe for concurrent use.
type Core struct {
	cfg Config

	// Pods and tasks are many. One that is got is good until the next step.
	pods        *packedmap.Map[pod]  // by UID
	tasks       *packedmap.Map[task] // by id
	links       map[string]*link     // by UID
	nodes       map[string]*node     // by name
	occurrences map[string]*occurrence
	clues       map[string]*clues  // by pod UID, task id or ticket UID
	tickets     map[string]*ticket // by UID
	runs        map[string]*run
	namespaces  map[string]*namespace        // by name
	services    map[string]*service          // by namespace/name
	slices      map[string]map[string]*slice // by their Service's, then by UID
	plains      map[string]*plain            // by UID

	// Indexes, which follow from the above.
	podAliases map[string]string                       // namespace/name, or a mirror pod's other UID
	podsOnNode map[string]map[string]bool              // those that have not ended
	troubled   map[string]*keyedheap.Map[string, *pod] // by task: its live pods that have a cause
	ticketFor  map[string]string                       // what a ticket is about, to its UID
	gangs      map[string]string                       // to the id of the task whose pods name it
	// unseenOwners is by task.
	unseenOwners map[string]unseenOwner
	timers       timers

	// The step under way.
	now      time.Time
	origin   Origin
	trigger  string // the resourceVersion that caused it
	out      []record.Record
	badExits []FailedExit
	requests corev1.ResourceList // scratch
}

// New returns a core that knows nothing yet.
func New(cfg Config) *Core {
	if cfg.Selector != nil && cfg.Selector.Empty() {
		cfg.Selector = nil
	}
	return &Core{
		cfg:          cfg,
		pods:         packedmap.New[pod](),
		tasks:        packedmap.New[task](),
		links:        map[string]*link{},
		nodes:        map[string]*node{},
		occurrences:  map[string]*occurrence{},
		clues:        map[string]*clues{},
		tickets:      map[string]*ticket{},
		runs:         map[string]*run{},
		namespaces:   map[string]*namespace{},
		services:     map[string]*service{},
		slices:       map[string]map[string]*slice{},
		plains:       map[string]*plain{},
		ticketFor:    map[string]string{},
		gangs:        map[string]string{},
		podAliases:   map[string]string{},
		podsOnNode:   map[string]map[string]bool{},
		troubled:     map[string]*keyedheap.Map[string, *pod]{},
		unseenOwners: map[string]unseenOwner{},
		timers:       newTimers(),
		requests:     corev1.ResourceList{},
	}
}

// Observe takes in one observation and returns what it changed. The records
// must be stored together. An observation older than the state is ignored.
func (c *Core) Observe(obs Observation, now time.Time) []record.Record {
	if obs.Initial && c.watching(string(obs.Object.GetUID())) {
		obs.Origin = Origin{Reconstructed: true} // The list is a new scope's, but this is no old news.
	}
	return c.step(now, obs.Origin, obs.Object.GetResourceVersion(), func() {
		switch object := obs.Object.(type) {
		case *corev1.Pod:
			c.observePod(object, obs.Deleted)
		case *corev1.Node:
			c.observeNode(object, obs.Deleted)
		case *corev1.Event:
			c.observeEvent(object, obs.Deleted)
		case *corev1.Namespace:
			c.observeNamespace(object, obs.Deleted)
		case *corev1.Service:
			c.observeService(object, obs.Deleted)
		case *discoveryv1.EndpointSlice:
			c.observeSlice(object, obs.Deleted)
		case *metav1.PartialObjectMetadata:
			c.observePlain(object, obs.Deleted)
		default:
			if isTicket(object) {
				c.observeTicket(object.(*unstructured.Unstructured), obs.Deleted)
			} else {
				c.observeOwner(object, obs.Deleted)
			}
		}
	})
}

// watching reports a pod or an owner that has been observed and is still there.
func (c *Core) watching(uid string) bool {
	p, t := c.pods.Get(uid), c.tasks.Get(uid)
	return p != nil && p.Pod.DeletedAt.IsZero() || t != nil && t.Owner != nil && !t.Owner.Gone && !t.Dormant
}

func (c *Core) step(now time.Time, origin Origin, trigger string, change func()) []record.Record {
	c.now, c.origin, c.trigger, c.out = now.UTC().Truncate(time.Millisecond), origin, trigger, nil
	c.badExits = nil
	c.tidy()
	change()
	return c.out
}

// keptUnpacked is how many pods, and how many tasks, stay ready for use. Tests lower it.
var keptUnpacked = 256

// tidy comes before every change of state.
func (c *Core) tidy() {
	c.pods.Pack(keptUnpacked)
	c.tasks.Pack(keptUnpacked)
	c.forgetExpired()
}

// stamp marks data as written by the present step.
func (c *Core) stamp(data *events.Data) {
	data.Cluster, data.ObservedAt = c.cfg.Cluster, c.now
	data.Initial, data.Reconstructed = c.origin.Initial, c.origin.Reconstructed
}

// announcement is an event to publish: its type, and when it happened.
type announcement struct {
	events.Type
	at time.Time
}

// publish records an object's new state: in one event for each announcement,
// or privately if there is none.
func (c *Core) publish(objectID string, attempt int, data *events.Data, memo note, news []announcement) {
	c.stamp(data)
	if len(news) == 0 {
		private := *data
		memo.Data = &private
		c.write(nil, memo)
	}
	for _, a := range news {
		data.Revision++
		facts := []string{c.cfg.Cluster, objectID, strconv.Itoa(attempt), string(a.Type)}
		if recurs(a.Type) {
			// One resourceVersion can be behind several events: its own and a timer's.
			facts = append(facts, c.trigger, strconv.FormatUint(data.Revision, 10))
		}
		e := events.New(record.ID(facts...), a.Type, a.at, *data)
		c.write(&e, memo)
	}
}

func (c *Core) write(e *events.Event, memo note) {
	memo.Version = noteVersion
	c.out = append(c.out, record.Record{Event: e, Private: memo})
}

func recurs(t events.Type) bool {
	switch t.Verb() {
	case "created", "scheduled", "terminating", "succeeded", "failed", "stopped":
		return false
	case "deleted": // Anything else can leave the watched scope and come back.
		return t != events.PodDeleted && t != events.TaskDeleted
	}
	return true
}

// Older reports whether resourceVersion a comes before b. It is false if
// either cannot be ordered.
func Older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

// same compares states. Every time in a state is in UTC with no monotonic
// reading, and every empty list or map is nil, so that this holds across JSON.
func same(a, b any) bool { return reflect.DeepEqual(a, b) }
