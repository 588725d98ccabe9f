package journal

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	fastjson "github.com/goccy/go-json"
	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/pkg/events"
)

// ErrDamaged marks a snapshot that cannot be read to its end. Try the one before it.
var ErrDamaged = errors.New("the snapshot is damaged")

// errBadRecord marks a snapshot with a record that arrived whole, but cannot be used. Unlike other
// damage, that is never the fault of the transfer.
var errBadRecord = fmt.Errorf("%w: a record cannot be read", ErrDamaged)

// ReadSnapshot passes each of a snapshot's records to fold, and returns its header. With a
// nil fold it only checks that the snapshot can be read to its end.
//
// The record of an object that still exists has an event that gives the object's state.
// That event was made for the snapshot, and was never on the stream. The other records have
// only private state.
func (s *Stream) ReadSnapshot(
	ctx context.Context, name string, fold func(event *events.Event, private []byte) error,
) (Snapshot, error) {
	download := startTransfer(ctx)
	defer download.close()

	object, err := s.getSnapshotObject(download.ctx, name)
	download.stallTimer.Stop() // From here on, snapshotLines watches for a stall.
	if errors.Is(err, jetstream.ErrBadObjectMeta) {
		return Snapshot{}, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if err != nil {
		return Snapshot{}, download.explain(err)
	}
	lines := newSnapshotLines(download.ctx, object)
	defer lines.close()

	header, err := lines.readHeader()
	if err != nil {
		return header, download.explain(s.damagedUnlessDisconnected(err))
	}
	if header.Format > snapshotFormat {
		return header, fmt.Errorf("%w: snapshot format %d", errors.ErrUnsupported, header.Format)
	}

	for {
		line, err := lines.next()
		if errors.Is(err, io.EOF) && len(line) == 0 {
			return header, nil
		}
		if err != nil {
			return header, download.explain(s.damagedUnlessDisconnected(err))
		}
		if fold == nil {
			continue
		}

		var rec recordJSON
		if err := fastjson.Unmarshal(line, &rec); err != nil {
			return header, fmt.Errorf("%w: %w", errBadRecord, err)
		}
		if err := fold(rec.Event, rec.Private); err != nil {
			return header, err
		}
	}
}

func (s *Stream) getSnapshotObject(ctx context.Context, name string) (jetstream.ObjectResult, error) {
	store, err := s.js.ObjectStore(ctx, SnapshotBucket)
	if err != nil {
		return nil, err
	}
	return store.Get(ctx, name)
}

// damagedUnlessDisconnected blames a failed read on the snapshot only if the connection is
// up. Otherwise an outage would make a follower skip a good snapshot.
func (s *Stream) damagedUnlessDisconnected(readErr error) error {
	if err := s.Connected(); err != nil {
		return err
	}
	return fmt.Errorf("%w: %w", ErrDamaged, readErr)
}

// snapshotLines decompresses a snapshot and reads it line by line.
//
// If some of an object's chunks are lost, the client reports no error. It waits for them,
// in a Read that cannot be interrupted. So a goroutine copies the object into a pipe, and
// we close the pipe with an error when no line has come for stallTimeout.
type snapshotLines struct {
	lines           *bufio.Reader
	pipe            *io.PipeReader
	stallTimer      *time.Timer
	stopWatchingCtx func() bool
}

func newSnapshotLines(ctx context.Context, object jetstream.ObjectResult) *snapshotLines {
	pipeReader, pipeWriter := io.Pipe()
	go func() {
		defer object.Close()
		_, err := io.Copy(pipeWriter, object)
		pipeWriter.CloseWithError(err)
	}()

	onStall := func() { pipeWriter.CloseWithError(errors.New("part of it is missing")) }
	onCancel := func() { pipeWriter.CloseWithError(ctx.Err()) }
	return &snapshotLines{
		lines:           bufio.NewReader(s2.NewReader(pipeReader)),
		pipe:            pipeReader,
		stallTimer:      time.AfterFunc(stallTimeout, onStall),
		stopWatchingCtx: context.AfterFunc(ctx, onCancel),
	}
}

// next returns the next line, as bufio.Reader.ReadBytes does.
func (l *snapshotLines) next() ([]byte, error) {
	line, err := l.lines.ReadBytes('\n')
	l.stallTimer.Reset(stallTimeout)
	return line, err
}

// readHeader parses the first line.
func (l *snapshotLines) readHeader() (Snapshot, error) {
	line, err := l.next()
	if err != nil {
		return Snapshot{}, err
	}
	var header Snapshot
	err = json.Unmarshal(line, &header)
	return header, err
}

func (l *snapshotLines) close() {
	l.stopWatchingCtx()
	l.stallTimer.Stop()
	_ = l.pipe.Close()
}
