package journal

import (
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// The names of the roles. They are part of the stored subjects and snapshot names.
const (
	// WatcherRolePrefix is followed by the name of the cluster that is watched.
	WatcherRolePrefix = "watcher_"
	// NotifierRole is the role of the process that turns events into alerts.
	NotifierRole = "notifier"
)

// privatePrefix starts every subject that is not meant for subscribers. Each role has three:
//
//	_taskwire.<role>.marker.<stream id>   its markers
//	_taskwire.<role>.state                its records that have no event
//	_taskwire.<role>.large                its records that do not fit in a header or a batch
const privatePrefix = "_taskwire."

// Role returns the name of the role that wrote the message. It is empty for one that another program published.
func (m *Message) Role() string { return m.Header.Get(roleHeader) }

// Role is a job that one process at a time may do, and that job's part of the stream.
type Role struct {
	// Name is one subject token.
	Name string
	// Events is a subject filter that covers the events that the role writes.
	Events string
	// Metadata is stored in every marker and snapshot. A watcher puts its cluster's
	// identity here.
	Metadata map[string]string
	// Accept, if set, is given the Metadata that an earlier writer stored. It returns an
	// error if this process must not carry on from that writer, for example because the
	// writer watched another cluster under the same name.
	Accept func(metadata map[string]string) error
	// ObserveBeforeTakeover makes a process watch the newest marker for a full staleAfter
	// before it takes the role, however old that marker is. After a NATS outage, this
	// gives the old writer time to store what it has buffered.
	ObserveBeforeTakeover bool
	// Linger is how long a busy writer waits for more steps before it appends. An atomic batch
	// costs a single nats-server milliseconds, however small it is.
	Linger time.Duration
}

// MarkerFilter is a subject filter that matches the role's markers.
func (r Role) MarkerFilter() string { return r.markerPrefix() + ">" }

// StateSubject is the subject of the role's records that have no event.
func (r Role) StateSubject() string { return privatePrefix + r.Name + ".state" }

// privateFilter is a subject filter that matches all of the role's private subjects.
func (r Role) privateFilter() string { return privatePrefix + r.Name + ".>" }

func (r Role) markerPrefix() string { return privatePrefix + r.Name + ".marker." }

// markerSubject is the subject of the role's markers. It includes the stream's id because
// a re-created stream reuses sequence numbers. Without the id, a new leader's marker could
// get the very sequence that a deposed writer expects, and that writer would pass the fence.
func (r Role) markerSubject(streamID string) string { return r.markerPrefix() + streamID }

// largeSubject is the subject of a record whose private state is too large for a header.
// The message holds that state and a copy of the event. The event itself is published
// just before it, without the state. The parts of a large step go here too: see large_step.go.
func (r Role) largeSubject() string { return privatePrefix + r.Name + ".large" }

// checkPredecessor returns an error if the role refuses an earlier writer's metadata.
func (r Role) checkPredecessor(metadata map[string]string) error {
	if r.Accept == nil {
		return nil
	}
	return r.Accept(metadata)
}

// RoleMetadata returns the metadata in each role's newest marker, by the role's name.
func (s *Stream) RoleMetadata(ctx context.Context) (map[string]map[string]string, error) {
	stream, err := s.lookUp(ctx)
	if err != nil {
		return nil, err
	}
	allMarkers := Role{Name: "*"}.markerSubject(streamIDOf(stream))
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(allMarkers))
	if err != nil {
		return nil, err
	}

	byRole := map[string]map[string]string{}
	for subject := range info.State.Subjects {
		newest, err := fetchNewestMarker(ctx, stream, subject)
		if err != nil {
			return nil, err
		}
		name, _, _ := strings.Cut(strings.TrimPrefix(subject, privatePrefix), ".")
		byRole[name] = newest.Metadata
	}
	return byRole, nil
}
