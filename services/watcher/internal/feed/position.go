package feed

import (
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
)

// A position says how far one watch has got. Positions are stored in the journal and read by later releases, so the
// formats of their keys and values must not change.
//
// The key is [plain:]resource[/namespace][?selector], such as "pods/ml?team=vision". A watch with another namespace or
// selector therefore has no position, and starts with a list.
//
// The value is resourceVersion@time, such as "48213@1767225600000". The time is in Unix milliseconds, and no change
// from before it is still to come. If the watch cannot be resumed, that time is the start of the gap.

const (
	// metadataOnlyPrefix starts the key of a watch that reads only metadata.
	metadataOnlyPrefix = "plain:"
	// deletePosition is the value that removes a key from the journal.
	deletePosition = ""
)

func positionKey(resource cluster.Resource, namespace, selector string) string {
	key := resource.String()
	if resource.MetadataOnly {
		key = metadataOnlyPrefix + key
	}
	if namespace != "" {
		key += "/" + namespace
	}
	if selector != "" {
		key += "?" + selector
	}
	return key
}

// resourceInKey returns the resource that a position's key names, such as "jobs.batch". It returns an empty string for
// a watch that reads only metadata.
func resourceInKey(key string) string {
	if strings.HasPrefix(key, metadataOnlyPrefix) {
		return ""
	}
	if end := strings.IndexAny(key, "/?"); end >= 0 {
		return key[:end]
	}
	return key
}

// loadPosition takes over a stored position. An empty one leaves the watch with no position.
func (rw *resourceWatch) loadPosition(stored string) {
	version, timestamp, _ := strings.Cut(stored, "@")
	millis, _ := strconv.ParseInt(timestamp, 10, 64)
	rw.version = version
	rw.currentAsOfMillis.Store(millis)
}

// currentAsOf returns a time before which every change has been handled.
func (rw *resourceWatch) currentAsOf() time.Time {
	return time.UnixMilli(rw.currentAsOfMillis.Load())
}

// positionAt returns the position to store once every change up to a version, and before a time, has been handled.
func (rw *resourceWatch) positionAt(version string, asOf time.Time) journal.Positions {
	return journal.Positions{rw.key: version + "@" + strconv.FormatInt(rw.latestMillis(asOf), 10)}
}

// setPosition moves the position in memory. The caller has already handed it to the journal.
func (rw *resourceWatch) setPosition(version string, asOf time.Time) {
	rw.version = version
	rw.currentAsOfMillis.Store(rw.latestMillis(asOf))
}

// storePosition moves the position when there is no observation to store it with, as after a bookmark.
func (rw *resourceWatch) storePosition(version string, asOf time.Time) {
	rw.feed.storePositions(rw.positionAt(version, asOf))
	rw.setPosition(version, asOf)
}

// latestMillis returns the later of asOf and the position's time, which never goes backwards.
func (rw *resourceWatch) latestMillis(asOf time.Time) int64 {
	return max(rw.currentAsOfMillis.Load(), asOf.UnixMilli())
}

// earliestTimeOfChange returns a time before which an object's latest change cannot have been made: the newest time in
// its metadata. The time at which we read the change would not do, since it may have waited in a backlog.
func earliestTimeOfChange(object metav1.Object) time.Time {
	newest := object.GetCreationTimestamp().Time
	for _, entry := range object.GetManagedFields() {
		if entry.Time != nil && entry.Time.After(newest) {
			newest = entry.Time.Time
		}
	}
	// The API server's clock can be ahead of ours.
	if now := time.Now(); newest.After(now) {
		return now
	}
	return newest
}
