package feed

import (
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/normalize"
)

// A position's key is [plain:]resource[/namespace][?selector], so a new scope
// has no position. Its value is resourceVersion@milliseconds, where the time is
// one before which nothing can be missing: the start of a gap, should one follow.

const plainPrefix = "plain:"

func keyOf(s *source) string {
	key := s.resource.String()
	if s.resource.Plain {
		key = plainPrefix + key
	}
	if s.namespace != "" {
		key += "/" + s.namespace
	}
	if s.selector != "" {
		key += "?" + s.selector
	}
	return key
}

// resourceIn is the resource of a key, or empty for a plain one.
func resourceIn(key string) string {
	if strings.HasPrefix(key, plainPrefix) {
		return ""
	}
	if end := strings.IndexAny(key, "/?"); end >= 0 {
		return key[:end]
	}
	return key
}

func (s *source) resume(stored string) {
	version, stamp, _ := strings.Cut(stored, "@")
	millis, _ := strconv.ParseInt(stamp, 10, 64)
	s.version = version
	s.current.Store(millis)
}

// positionAt is the position once everything up to a version has been dealt
// with, and nothing that happened before a time is still to come.
func (s *source) positionAt(version string, current time.Time) journal.Positions {
	return journal.Positions{s.key: version + "@" + strconv.FormatInt(max(s.current.Load(), current.UnixMilli()), 10)}
}

// advance moves on with no observation.
func (s *source) advance(version string, current time.Time) {
	s.feed.sink.Append(nil, s.positionAt(version, current))
	s.reached(version, current)
}

func (s *source) reached(version string, current time.Time) {
	s.version = version
	s.current.Store(max(s.current.Load(), current.UnixMilli()))
}

// changedAt is a time before which a change cannot have been made. When we
// read it says nothing: it may have waited in a backlog.
func changedAt(object metav1.Object) time.Time {
	at := object.GetCreationTimestamp().Time
	for _, entry := range object.GetManagedFields() {
		if entry.Time != nil && entry.Time.After(at) {
			at = entry.Time.Time
		}
	}
	if now := time.Now(); at.After(now) {
		return now
	}
	return at
}

func (s *source) covers(k normalize.KnownObject) bool {
	return k.Kind == s.resource.Kind && k.MetadataOnly == s.resource.Plain && (s.namespace == "" || s.namespace == k.Namespace)
}
