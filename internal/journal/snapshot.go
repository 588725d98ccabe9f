package journal

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	fastjson "github.com/goccy/go-json"
	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// SnapshotBucket is the object store that holds each role's last two snapshots.
	SnapshotBucket = "TASKWIRE_SNAPSHOTS"
	snapshotFormat = 1
	snapshotsKept  = 2
	// A transfer may take snapshotTime, but stand still for only stallTime.
	snapshotTime = 5 * time.Minute
	stallTime    = 2 * requestTimeout
)

var errStalled = errors.New("NATS did not answer")

// transfer gives the context for moving one snapshot, which the timer ends. The
// client waits for each answer until its context ends, and a server that dies sends none.
func transfer(parent context.Context) (ctx context.Context, silence *time.Timer, stop func()) {
	ctx, expire := context.WithTimeout(parent, snapshotTime)
	ctx, cancel := context.WithCancelCause(ctx)
	silence = time.AfterFunc(stallTime, func() { cancel(errStalled) })
	return ctx, silence, func() {
		silence.Stop()
		expire()
	}
}

// Snapshot is a role's whole state as of one message on the stream.
//
// It is stored as S2-compressed lines of JSON, one for each record, under the
// name <role>/<Unix nanoseconds>. The first line is this header.
type Snapshot struct {
	Format    int               `json:"format"`
	Role      string            `json:"role"`
	Cursor    Cursor            `json:"cursor"`
	Metadata  map[string]string `json:"facts,omitempty"`
	Positions Positions         `json:"positions,omitempty"`
}

// Snapshots lists the names of the stored snapshots of each role, newest first.
func (s *Stream) Snapshots(ctx context.Context) (map[string][]string, error) {
	store, err := s.js.ObjectStore(ctx, SnapshotBucket)
	var objects []*jetstream.ObjectInfo
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, stallTime)
		defer cancel()
		objects, err = store.List(ctx)
	}
	if err != nil && !errors.Is(err, jetstream.ErrBucketNotFound) && !errors.Is(err, jetstream.ErrNoObjectsFound) {
		return nil, err
	}
	slices.SortFunc(objects, func(a, b *jetstream.ObjectInfo) int { return cmp.Compare(b.Name, a.Name) })
	byRole := map[string][]string{}
	for _, object := range objects {
		role, _, _ := strings.Cut(object.Name, "/")
		byRole[role] = append(byRole[role], object.Name)
	}
	return byRole, nil
}

// ErrDamaged marks a snapshot that cannot be read to its end. Try the one before.
var ErrDamaged = errors.New("the snapshot is damaged")

// ReadSnapshot passes each of a snapshot's records to fold. An object that
// exists has an event with its present state, which was never on the stream;
// the rest are private. With a nil fold it only checks that the snapshot is whole.
func (s *Stream) ReadSnapshot(ctx context.Context, name string, fold func(e *events.Event, memo []byte) error) (Snapshot, error) {
	ctx, silence, stop := transfer(ctx)
	defer stop()
	var header Snapshot
	var object jetstream.ObjectResult
	store, err := s.js.ObjectStore(ctx, SnapshotBucket)
	if err == nil {
		object, err = store.Get(ctx, name)
	}
	if silence.Stop(); err != nil {
		return header, cmp.Or(context.Cause(ctx), err)
	}
	// Lost chunks show only as silence, and a read that waits for them cannot be
	// interrupted, so it is left behind a pipe.
	from, to := io.Pipe()
	defer from.Close()
	go func() {
		defer object.Close()
		_, err := io.Copy(to, object)
		to.CloseWithError(err)
	}()
	stalled := time.AfterFunc(stallTime, func() { to.CloseWithError(errors.New("part of it is missing")) })
	defer stalled.Stop()
	defer context.AfterFunc(ctx, func() { to.CloseWithError(ctx.Err()) })()

	lines := bufio.NewReader(s2.NewReader(from))
	for first := true; ; first = false {
		text, err := lines.ReadBytes('\n')
		stalled.Reset(stallTime)
		if errors.Is(err, io.EOF) && len(text) == 0 && !first {
			return header, nil
		}
		var line whole
		if err == nil && first {
			err = json.Unmarshal(text, &header)
		} else if err == nil && fold != nil {
			err = fastjson.Unmarshal(text, &line)
		}
		switch {
		case err != nil:
			return header, cmp.Or(context.Cause(ctx), s.Connected(), fmt.Errorf("%w: %w", ErrDamaged, err))
		case header.Format > snapshotFormat:
			return header, fmt.Errorf("%w: snapshot format %d", errors.ErrUnsupported, header.Format)
		case !first && fold != nil:
			if err := fold(line.Event, line.Memo); err != nil {
				return header, err
			}
		}
	}
}

// saveSnapshot streams records into the object store, and then removes old snapshots.
func (s *Stream) saveSnapshot(ctx context.Context, header Snapshot, records iter.Seq[record.Record]) error {
	store, err := s.snapshotStore(ctx)
	if err != nil {
		return err
	}
	putting, silence, stop := transfer(ctx)
	defer stop()
	from, to := io.Pipe()
	defer from.Close()
	go func() { to.CloseWithError(writeSnapshot(moving{to, silence}, header, records)) }()
	if _, err := store.Put(putting, jetstream.ObjectMeta{Name: fmt.Sprintf("%s/%020d", header.Role, header.Cursor.Stamp)}, from); err != nil {
		return cmp.Or(context.Cause(putting), err)
	}
	stored, err := s.Snapshots(ctx)
	names := stored[header.Role]
	for _, old := range names[min(len(names), snapshotsKept):] {
		err = errors.Join(err, s.removeSnapshot(ctx, store, old))
	}
	return err
}

// moving puts a transfer's timer off with each write, for long enough that a slow
// disk can store all that is still on its way after the last.
type moving struct {
	to      io.Writer
	silence *time.Timer
}

func (m moving) Write(p []byte) (int, error) {
	defer m.silence.Reset(5 * stallTime)
	return m.to.Write(p)
}

func writeSnapshot(to io.Writer, header Snapshot, records iter.Seq[record.Record]) error {
	compressed := s2.NewWriter(to, s2.WriterConcurrency(1), s2.WriterBlockSize(256<<10))
	err := json.NewEncoder(compressed).Encode(header)
	var line []byte
	for r := range records {
		if err != nil {
			break
		}
		if line, err = appendWhole(line[:0], r); err == nil {
			_, err = compressed.Write(append(line, '\n'))
		}
	}
	return errors.Join(err, compressed.Close())
}

func (s *Stream) snapshotStore(ctx context.Context) (jetstream.ObjectStore, error) {
	store, err := s.js.ObjectStore(ctx, SnapshotBucket)
	if !errors.Is(err, jetstream.ErrBucketNotFound) {
		return store, err
	}
	stream, err := s.lookUp(ctx)
	if err != nil {
		return nil, err
	}
	return s.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{
		Bucket: SnapshotBucket, Description: "The state of Taskwire's watchers and notifier", Replicas: stream.CachedInfo().Config.Replicas,
	})
}

// removeSnapshot also purges the note of the deletion, which would stay for ever.
func (s *Stream) removeSnapshot(ctx context.Context, store jetstream.ObjectStore, name string) error {
	if err := store.Delete(ctx, name); err != nil {
		return err
	}
	backing, err := s.js.Stream(ctx, "OBJ_"+SnapshotBucket)
	if err != nil {
		return err
	}
	return backing.Purge(ctx, jetstream.WithPurgeSubject("$O."+SnapshotBucket+".M."+base64.URLEncoding.EncodeToString([]byte(name))))
}
