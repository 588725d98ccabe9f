package normalize

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// makeParts makes the parts that hold the stored state, and connects them. The
// functions that it passes are the only ways in which one part reaches another.
//
// To add a kind of state:
//
//  1. Write a type that implements part, in a file of its own.
//  2. Give its records a field in storedState.
//  3. Make it and list it here. Fold, Dump, Find and expiry then include it.
//  4. Add its maps to stateOf in fold_test.go, which checks that a fold rebuilds them.
func (c *Core) makeParts() {
	c.tasks = newTaskStore(c.step, c.timers)
	c.pods = newPodStore(c.step, c.timers, c.tasks.countPod)
	c.owners = newOwnerGraph(c.step, c.timers, c.tasks.has, c.pods.taskOf)
	c.nodes = newNodeTracker(c.step, c.timers, &c.cfg, c.nodeSaved)
	c.endpoints = newEndpointStore(c.step, c.endpointsSaved)
	c.services = newServiceTracker(c.step, c.endpoints.ready, c.nodes.takingTraffic)
	c.resources = newResourceTracker(c.step, &c.cfg)
	c.kubeEvents = newEventTracker(c.step, c.timers, c.cfg.NormalEvents, c.givesHint)
	c.hints = newHintStore(c.step, c.timers)
	c.queues = newQueueTracker(c.step, c.cfg.SchedulerReasons, c.owners.taskIDOf, c.queueEntrySaved)
	c.runs = newScheduledRuns(c.step, c.timers)
	c.namespaces = newNamespaceStore(c.step, c.namespaceSaved)
	c.stalls = newStallStore(c.step)
	c.claims = newClaimStore(c.step, c.timers, c.pods.timesOf, c.claimSaved)

	// A snapshot is written in this order. Pods must come before tasks: a stored task
	// has counted its pods already, and would count them again if they followed it.
	c.parts = []registeredPart{
		{part: c.pods, markGone: c.markPodGone, resetVersion: c.pods.resetVersion},
		{part: c.tasks, markGone: c.markOwnerGone, resetVersion: c.tasks.resetVersion},
		{part: c.nodes, markGone: c.nodes.markGone, resetVersion: c.nodes.resetVersion},
		{part: c.services, markGone: c.services.markGone, resetVersion: c.services.resetVersion},
		{part: c.resources, markGone: c.resources.markGone, resetVersion: c.resources.resetVersion},
		{part: c.endpoints, markGone: c.endpoints.markGone, resetVersion: c.endpoints.resetVersion},
		{part: c.owners, markGone: c.owners.markGone, resetVersion: c.owners.resetVersion},
		{part: c.kubeEvents, markGone: c.markEventGone},
		{part: c.hints},
		{part: c.queues, markGone: c.queues.markGone, resetVersion: c.queues.resetVersion},
		{part: c.runs},
		{part: c.namespaces, markGone: c.namespaces.markGone},
		{part: c.stalls},
		{part: c.claims, markGone: c.claims.markGone, resetVersion: c.claims.resetVersion},
	}
}

// registeredPart is a part, and what to do about the objects that its known method
// yields. Both functions must look the object up again: it may have changed since.
type registeredPart struct {
	part
	// markGone is nil for a part that holds no Kubernetes objects.
	markGone func(KnownObject)
	// resetVersion is nil for a part that does not order objects by resourceVersion.
	resetVersion func(KnownObject)
}

// Fold applies a stored record: an event, which is nil for a private record, and the
// JSON of the record's private state.
func (c *Core) Fold(event *events.Event, private []byte) error {
	if len(private) == 0 {
		return nil
	}
	var state storedState
	if err := json.Unmarshal(private, &state); err != nil {
		return err
	}
	if state.Version > storedStateVersion {
		return fmt.Errorf("%w: format %d", errors.ErrUnsupported, state.Version)
	}

	var data events.Data
	if event != nil {
		data = event.Data
	} else if state.Data != nil {
		data = *state.Data
	}

	c.step.now = times.Latest(c.step.now, data.ObservedAt)
	c.releaseMemory()
	for _, part := range c.parts {
		part.apply(&state, data)
	}
	return nil
}

// Dump returns the whole state as it is now, as records for Fold. They can be
// read later, from any goroutine. Pods, tasks and nodes come as events, so that
// the archiver can read a snapshot too.
func (c *Core) Dump() iter.Seq[record.Record] {
	dumps := make([]iter.Seq[record.Record], len(c.parts))
	for i, part := range c.parts {
		dumps[i] = part.dump()
	}

	return func(yield func(record.Record) bool) {
		for _, dump := range dumps {
			for r := range dump {
				if !yield(r) {
					return
				}
			}
		}
	}
}

// forgetExpired drops deleted objects and hints whose time is up. That needs no
// record, because a fold does the same.
func (c *Core) forgetExpired() {
	for {
		key, ok := c.timers.popExpired(c.step.now)
		if !ok {
			return
		}
		for _, part := range c.parts {
			part.expire(key)
		}
	}
}
