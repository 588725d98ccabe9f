package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// SnapshotBucket is the object store that holds each role's last two snapshots.
	SnapshotBucket = "TASKWIRE_SNAPSHOTS"
	snapshotsKept  = 2

	// snapshotFormat is the version that we write, and the newest that we can read.
	snapshotFormat = 1
)

// JetStream keeps an object store in a stream of its own, with one subject for each
// object's chunks and one for its metadata.
const (
	snapshotStream      = "OBJ_" + SnapshotBucket
	snapshotChunkPrefix = "$O." + SnapshotBucket + ".C."
	snapshotMetaPrefix  = "$O." + SnapshotBucket + ".M."
)

const (
	// transferTimeout limits reading or writing one snapshot.
	transferTimeout = 5 * time.Minute
	// stallTimeout limits how long a transfer may make no progress.
	stallTimeout = 2 * requestTimeout
)

var errStalled = errors.New("NATS did not answer")

// Snapshot is the header of a snapshot, which is a role's whole state as of one marker.
//
// A snapshot is an object named <role>/<Unix nanoseconds>. It holds lines of JSON,
// compressed with S2: first this header, and then a [recordJSON] for each record.
// The JSON names are a stored format.
type Snapshot struct {
	Format int    `json:"format"`
	Role   string `json:"role"`
	// Cursor is the marker. The snapshot includes every record before it, and none after.
	Cursor    Cursor            `json:"cursor"`
	Metadata  map[string]string `json:"facts,omitempty"`
	Positions Positions         `json:"positions,omitempty"`
}

// objectName pads the time with zeros, so that sorting by name sorts by time.
func (s Snapshot) objectName() string { return fmt.Sprintf("%s/%020d", s.Role, s.Cursor.Stamp) }

// Snapshots returns the names of each role's stored snapshots, newest first.
func (s *Stream) Snapshots(ctx context.Context) (map[string][]string, error) {
	objects, err := s.listSnapshotObjects(ctx)
	noneYet := errors.Is(err, jetstream.ErrBucketNotFound) || errors.Is(err, jetstream.ErrNoObjectsFound)
	if err != nil && !noneYet {
		return nil, err
	}

	slices.SortFunc(objects, func(a, b *jetstream.ObjectInfo) int { return cmp.Compare(b.Name, a.Name) })
	namesByRole := map[string][]string{}
	for _, object := range objects {
		role, _, _ := strings.Cut(object.Name, "/")
		namesByRole[role] = append(namesByRole[role], object.Name)
	}
	return namesByRole, nil
}

func (s *Stream) listSnapshotObjects(ctx context.Context) ([]*jetstream.ObjectInfo, error) {
	store, err := s.js.ObjectStore(ctx, SnapshotBucket)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	return store.List(ctx)
}

// transfer holds the time limits for reading or writing one snapshot.
//
// The object store's client waits for each answer until its context ends, and a server that
// dies sends none. With only transferTimeout, that would hold us up for five minutes.
type transfer struct {
	ctx    context.Context
	cancel context.CancelFunc
	// stallTimer cancels ctx with errStalled, unless it is reset or stopped in time.
	stallTimer *time.Timer
}

func startTransfer(parent context.Context) transfer {
	limited, cancel := context.WithTimeout(parent, transferTimeout)
	ctx, cancelWithCause := context.WithCancelCause(limited)
	return transfer{
		ctx:        ctx,
		cancel:     cancel,
		stallTimer: time.AfterFunc(stallTimeout, func() { cancelWithCause(errStalled) }),
	}
}

func (t transfer) close() {
	t.stallTimer.Stop()
	t.cancel()
}

// explain returns the reason why the transfer was ended, if it was, and otherwise err.
// For a stall the client's own error says only "context canceled".
func (t transfer) explain(err error) error {
	if cause := context.Cause(t.ctx); cause != nil {
		return cause
	}
	return err
}
