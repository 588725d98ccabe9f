package journal

import (
	"context"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// The names of the roles. They are part of the stored subjects and snapshot names.
const (
	// WatcherRolePrefix is followed by the name of the cluster that is watched.
	WatcherRolePrefix = "watcher_"
	// NotifierRole is the role of the process that turns events into alerts.
	NotifierRole = "notifier"
)

// RoleMetadata returns what each role's last marker says, by the role's name.
func (s *Stream) RoleMetadata(ctx context.Context) (map[string]map[string]string, error) {
	stream, err := s.lookUp(ctx)
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(Role{Name: "*"}.markerSubject(identity(stream.CachedInfo()))))
	if err != nil {
		return nil, err
	}
	facts := map[string]map[string]string{}
	for subject := range info.State.Subjects {
		_, last, err := lastMarker(ctx, stream, subject)
		if err != nil {
			return nil, err
		}
		facts[strings.Split(subject, ".")[1]] = last.Facts
	}
	return facts, nil
}
