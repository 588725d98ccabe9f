package feed

import (
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/normalize"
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
//
// While changes are held (held.go), later ones are stored before them. The resourceVersion is then the one before the
// oldest held change, and two more parts follow, as in "48213@1767225600000@48290@48214,48260". They say that all
// changes up to 48290 are stored, except for 48214 and 48260. The next leader watches from 48213, and skips the others.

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

// replay is what the last leader has stored beyond the resourceVersion that it left to resume from. The zero value
// means nothing.
type replay struct {
	// through is the last version that it read.
	through string
	// unstored are the versions up to there that it was still holding.
	unstored []string
}

// isStored reports whether the change with a version has been stored already.
func (r *replay) isStored(version string) bool {
	if r.through == "" {
		return false
	}
	wasRead := version == r.through || normalize.Older(version, r.through)
	return wasRead && !slices.Contains(r.unstored, version)
}

// loadPosition takes over a stored position. An empty one leaves the watch with no position.
func (rw *resourceWatch) loadPosition(stored string) {
	version, rest, _ := strings.Cut(stored, "@")
	timestamp, rest, _ := strings.Cut(rest, "@")
	through, unstored, _ := strings.Cut(rest, "@")

	millis, _ := strconv.ParseInt(timestamp, 10, 64)
	rw.version = version
	rw.currentAsOfMillis.Store(millis)
	rw.replay = replay{through: through, unstored: strings.Split(unstored, ",")}
}

// currentAsOf returns a time before which every change has been read.
func (rw *resourceWatch) currentAsOf() time.Time {
	return time.UnixMilli(rw.currentAsOfMillis.Load())
}

// newestVersion is the last resourceVersion that this leader or the one before it has read.
func (rw *resourceWatch) newestVersion() string {
	if rw.replay.through != "" {
		return rw.replay.through
	}
	return rw.version
}

// resumePoint is the first two parts of a position.
type resumePoint struct {
	version string
	millis  int64
}

// pointAt returns the point that the watch reaches by reading up to a version, and a time. Its time never goes back.
func (rw *resourceWatch) pointAt(version string, asOf time.Time) resumePoint {
	return resumePoint{version: version, millis: max(rw.currentAsOfMillis.Load(), asOf.UnixMilli())}
}

// presentPoint returns the point that the watch has read up to. The caller holds rw.mu.
func (rw *resourceWatch) presentPoint() resumePoint { return rw.pointAt(rw.version, time.Time{}) }

// positionAt returns the position to store if the watch has read up to a point, and some changes are still held. The
// caller holds rw.mu.
func (rw *resourceWatch) positionAt(read resumePoint, held []*heldChange) journal.Positions {
	resume := read
	if len(held) > 0 {
		resume = held[0].before
	}
	position := resume.version + "@" + strconv.FormatInt(resume.millis, 10)

	isReplaying := rw.replay.through != "" && normalize.Older(read.version, rw.replay.through)
	if len(held) == 0 && !isReplaying {
		return journal.Positions{rw.key: position}
	}

	through := read.version
	var unstored []string
	for _, change := range held {
		unstored = append(unstored, change.version)
	}
	if isReplaying {
		through = rw.replay.through
		for _, version := range rw.replay.unstored {
			if normalize.Older(read.version, version) {
				unstored = append(unstored, version)
			}
		}
	}
	return journal.Positions{rw.key: position + "@" + through + "@" + strings.Join(unstored, ",")}
}

// moveTo notes that the watch has read up to a point. The caller holds rw.mu.
func (rw *resourceWatch) moveTo(read resumePoint) {
	rw.version = read.version
	rw.currentAsOfMillis.Store(read.millis)
	if rw.replay.through != "" && !normalize.Older(read.version, rw.replay.through) {
		rw.replay = replay{}
	}
	rw.progress.Advance()
}

// storePosition moves the position when there is no observation to store it with, as after a bookmark.
func (rw *resourceWatch) storePosition(version string, asOf time.Time) {
	rw.mu.Lock()
	defer rw.mu.Unlock()
	read := rw.pointAt(version, asOf)
	rw.feed.storePositions(rw.positionAt(read, rw.held.inOrder))
	rw.moveTo(read)
}

// endReplay is for a list of the present, which replaces all that the last leader has read. After a restore, the
// versions that it read will also be given to other changes.
func (rw *resourceWatch) endReplay() {
	rw.mu.Lock()
	defer rw.mu.Unlock()
	rw.replay = replay{}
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
