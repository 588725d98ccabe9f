package explain

import (
	"cmp"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// The states of a node.
const (
	nodeReady    = "ready"
	nodeNotReady = "notready"
	nodeCordoned = "cordoned"
	nodeDeleted  = "deleted"
	nodeUnknown  = "unknown"
)

// NodeVersion is a node as it was from some time on.
type NodeVersion struct {
	At    time.Time
	Node  *events.Node
	Cause *events.Cause
}

func (v *NodeVersion) state() string {
	switch {
	case !v.Node.DeletedAt.IsZero():
		return nodeDeleted
	case !v.Node.Ready:
		return nodeNotReady
	case v.Node.Cordoned:
		return nodeCordoned
	}
	return nodeReady
}

// NodePast is what the archive has of the nodes of one name, whatever the window of the question.
type NodePast struct {
	// Events are in the order of their publication.
	Events []api.Event
	// Latest is the node's record, or nil. It can be newer than any event, if it came from a snapshot.
	Latest *NodeVersion
	// RecentIncidents are those since RecentSince, which is [api.HealthWindow] ago.
	RecentIncidents []api.NodeIncident
	RecentSince     time.Time
}

// Node fills in a history's state, health, states and conditions. The history must have its window.
func Node(history *api.NodeHistory, past NodePast) {
	history.State = nodeUnknown
	if latest := past.Latest; latest != nil {
		history.State = latest.state()
		history.Node = latest.Node
		history.Cause = latest.Cause
	}

	versions := nodeVersions(past)
	history.Health = nodeHealth(versions, past)

	isOutsideWindow := func(period api.Period) bool {
		endedBefore := !period.Until.IsZero() && !period.Until.After(history.Since)
		return endedBefore || period.From.After(history.Until)
	}
	history.States = slices.DeleteFunc(nodeStates(versions), func(state api.NodeState) bool {
		return isOutsideWindow(state.Period)
	})
	history.Conditions = slices.DeleteFunc(nodeConditions(versions), func(condition api.NodeCondition) bool {
		return isOutsideWindow(condition.Period)
	})
}

// nodeVersions returns the versions of a node, oldest first.
func nodeVersions(past NodePast) []NodeVersion {
	var versions []NodeVersion
	wasJustAddedReady := false
	var lastDeletion time.Time
	for _, archived := range withoutOutdated(past.Events) {
		event := archived.Event
		// The node.ready that comes with node.added says nothing new, and can be dated long before it.
		repeatsAddition := wasJustAddedReady && event.Type == events.NodeReady
		wasJustAddedReady = event.Type == events.NodeAdded && event.Data.Node.Ready
		if repeatsAddition {
			continue
		}

		// A deletion is dated when it was seen, which can be after the creation of the next node of the name.
		at := times.Latest(versionTime(&event, versions), lastDeletion)
		versions = append(versions, NodeVersion{At: at, Node: event.Data.Node, Cause: event.Data.Cause})
		if !event.Data.Node.DeletedAt.IsZero() {
			lastDeletion = at
		}
	}
	slices.SortStableFunc(versions, func(a, b NodeVersion) int { return a.At.Compare(b.At) })

	if past.Latest == nil {
		return versions
	}
	latest := *past.Latest
	if len(versions) > 0 {
		latest.At = times.Latest(latest.At, versions[len(versions)-1].At)
	}
	return append(versions, latest)
}

// versionTime returns from when a node is known to have been as an event says. node.added is dated at the node's
// creation, which says nothing of a node that the watcher found later, or found again.
func versionTime(event *events.Event, earlier []NodeVersion) time.Time {
	if event.Type != events.NodeAdded {
		return effectiveTime(event)
	}
	data := &event.Data
	wasKnown := slices.ContainsFunc(earlier, func(v NodeVersion) bool { return v.Node.UID == data.Node.UID })
	if data.Initial || data.Reconstructed || wasKnown {
		return data.ObservedAt
	}
	return effectiveTime(event)
}

// nodeStates returns a period for each run of versions that have the same state.
func nodeStates(versions []NodeVersion) []api.NodeState {
	states := []api.NodeState{}
	for _, version := range versions {
		if len(states) > 0 {
			current := &states[len(states)-1]
			if current.State == version.state() {
				continue
			}
			current.Until = version.At
		}

		state := api.NodeState{Period: api.Period{From: version.At}, State: version.state()}
		if state.State == nodeNotReady && version.Cause != nil {
			state.Summary = version.Cause.Summary
		}
		states = append(states, state)
	}
	return states
}

// nodeConditions returns a period for each time that the node had a problem.
func nodeConditions(versions []NodeVersion) []api.NodeCondition {
	var ended, open []api.NodeCondition
	for _, version := range versions {
		present := conditionsOf(&version)
		for _, condition := range open {
			i := slices.IndexFunc(present, func(c api.NodeCondition) bool { return c.Type == condition.Type })
			if i >= 0 {
				present[i] = condition // It goes on from when it began.
				continue
			}
			condition.Until = times.Latest(version.At, condition.From)
			ended = append(ended, condition)
		}
		open = present
	}

	all := append([]api.NodeCondition{}, slices.Concat(ended, open)...)
	slices.SortStableFunc(all, func(a, b api.NodeCondition) int { return a.From.Compare(b.From) })
	return all
}

// conditionsOf returns the problems of one version of a node, as periods that have not ended.
func conditionsOf(version *NodeVersion) []api.NodeCondition {
	if version.state() == nodeDeleted {
		return nil
	}
	var conditions []api.NodeCondition
	if cause := version.Cause; cause != nil && cause.Code == events.CauseDeviceLost {
		conditions = append(conditions, api.NodeCondition{
			Period:  api.Period{From: cmp.Or(cause.At, version.At)},
			Type:    string(cause.Code),
			Summary: cause.Summary,
		})
	}
	for _, problem := range version.Node.Problems {
		condition := api.NodeCondition{
			Period:  api.Period{From: cmp.Or(problem.Since, version.At)},
			Type:    problem.Type,
			Summary: cmp.Or(problem.Message, problem.Reason),
		}
		if problem.Status != "" {
			condition.Type += "=" + problem.Status
		}
		conditions = append(conditions, condition)
	}
	return conditions
}
