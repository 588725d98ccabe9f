package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestASnapshotOutlivesRetention(t *testing.T) {
	stream := openStream(t, testenv.NATS(t).URL())
	writer, _ := takeRole(t, stream)
	appendAndSync(t, writer, numberedRecords(0, 10), Positions{"pods": "10"})
	endOfFirstRecords, _ := stream.End(t.Context())
	for range snapshotsKept + 1 {
		takeSnapshot(t, writer, 10)
	}
	appendAndSync(t, writer, numberedRecords(10, 5), nil)
	purge(t, stream, events.Stream, jetstream.WithPurgeSequence(endOfFirstRecords+1))

	successor := handOverAndExpect(t, writer, stream, 15)
	if successor.Discontinuity != "" || successor.Start["pods"] != "10" {
		t.Errorf("the successor reports %q and starts at %v", successor.Discontinuity, successor.Start)
	}
	if stored, _ := stream.Snapshots(t.Context()); len(stored[testRole.Name]) != snapshotsKept {
		t.Errorf("the snapshots are %v, want %d", stored, snapshotsKept)
	}
}

func overwriteSnapshot(t *testing.T, stream *Stream, name string) {
	bucket, _ := stream.js.ObjectStore(t.Context(), SnapshotBucket)
	if _, err := bucket.PutString(t.Context(), name, "not a snapshot"); err != nil {
		t.Fatal(err)
	}
}

func removeSnapshotChunks(t *testing.T, stream *Stream, name string) {
	bucket, _ := stream.js.ObjectStore(t.Context(), SnapshotBucket)
	info, _ := bucket.GetInfo(t.Context(), name)
	purge(t, stream, snapshotStream, jetstream.WithPurgeSubject(snapshotChunkPrefix+info.NUID))
}

func TestADamagedSnapshotFallsBackToTheOneBefore(t *testing.T) {
	tests := []struct {
		name   string
		damage func(t *testing.T, stream *Stream, snapshotName string)
	}{
		{name: "other bytes", damage: overwriteSnapshot},
		{name: "lost chunks", damage: removeSnapshotChunks},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			stream := openStream(t, testenv.NATS(t).URL())
			writer, _ := takeRole(t, stream)
			appendAndSync(t, writer, numberedRecords(0, 4), nil)
			endOfFirstRecords, _ := stream.End(t.Context())
			takeSnapshot(t, writer, 4)
			appendAndSync(t, writer, numberedRecords(4, 4), nil)
			newest := takeSnapshot(t, writer, 8)

			// After this, only the older snapshot has the first four records.
			test.damage(t, stream, newest)
			purge(t, stream, events.Stream, jetstream.WithPurgeSequence(endOfFirstRecords+1))

			if successor := handOverAndExpect(t, writer, stream, 8); successor.Discontinuity != "" {
				t.Errorf("the successor reports %q", successor.Discontinuity)
			}
		})
	}
}

func TestRecordsThatExpiredWithNoSnapshotAreReported(t *testing.T) {
	stream := openStream(t, testenv.NATS(t).URL())
	writer, _ := takeRole(t, stream)
	appendAndSync(t, writer, numberedRecords(0, 10), nil)
	purge(t, stream, events.Stream, jetstream.WithPurgeSequence(5))
	writer.Close(t.Context(), nil)

	if successor, _ := takeRole(t, stream); successor.Discontinuity != Expired {
		t.Errorf("the successor reports %q, want Expired", successor.Discontinuity)
	}

	// A new role on the same trimmed stream has lost nothing.
	newRole := Role{Name: "other", Events: "taskwire.other.>"}
	other, err := stream.Follow(newRole, new(foldedRecords)).Lead(t.Context(), alwaysPermitted)
	if err != nil {
		t.Fatal(err)
	}
	if other.Discontinuity != "" {
		t.Errorf("a new role reports %q", other.Discontinuity)
	}
	other.Close(t.Context(), nil)
}

func TestASnapshotIsTakenAgainWhenRetentionNearsIt(t *testing.T) {
	stream := openStream(t, testenv.NATS(t).URL())
	writer, _ := takeRole(t, stream)
	first := takeSnapshot(t, writer, 0)
	appendAndSync(t, writer, numberedRecords(0, 50), nil)
	purge(t, stream, events.Stream, jetstream.WithPurgeKeep(10))

	testenv.Eventually(t, "a new snapshot", func() error {
		writer.SnapshotIfDue(dumpOf(50))
		stored, _ := stream.Snapshots(t.Context())
		if names := stored[testRole.Name]; len(names) == 0 || names[0] == first {
			return fmt.Errorf("there are only %v", stored)
		}
		return nil
	})
	handOverAndExpect(t, writer, stream, 50)
}

func TestASnapshotTransferGivesUpWhenTheServerStopsAnswering(t *testing.T) {
	t.Parallel()
	server := testenv.NATS(t)
	writer, _ := takeRole(t, openStream(t, server.URL()))
	name := takeSnapshot(t, writer, 3)
	proxy := proxyTo(t, server.URL())
	stream := openStream(t, proxy.Address)

	proxy.Set(testenv.LoseAnswers)
	results := make(chan error, 2)
	go func() {
		_, err := stream.ReadSnapshot(t.Context(), name, nil)
		results <- err
	}()
	go func() {
		results <- stream.saveSnapshot(t.Context(), Snapshot{Role: "other"}, slices.Values(numberedRecords(0, 3)))
	}()

	testenv.Eventually(t, "the read and the write to give up", func() error {
		if len(results) < cap(results) {
			return errors.New("still waiting for the answer")
		}
		return nil
	})
	for range cap(results) {
		if err := <-results; err == nil || errors.Is(err, ErrDamaged) || errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want an error that is worth another try", err)
		}
	}
}

func TestTheChunksOfAnInterruptedSnapshotAreRemoved(t *testing.T) {
	t.Parallel()
	stream := openStream(t, testenv.NATS(t).URL())
	writer, _ := takeRole(t, stream)
	otherRoles := Snapshot{Role: "other"}
	if err := stream.saveSnapshot(t.Context(), otherRoles, slices.Values(numberedRecords(0, 3))); err != nil {
		t.Fatal(err)
	}

	// An upload stores its chunks first, and then the metadata that names them.
	const interrupted = snapshotChunkPrefix + "interrupted"
	if _, err := stream.js.Publish(t.Context(), interrupted, []byte("chunk")); err != nil {
		t.Fatal(err)
	}
	bucket, _ := stream.js.Stream(t.Context(), snapshotStream)

	older := takeSnapshot(t, writer, 3)
	if _, err := bucket.GetLastMsgForSubject(t.Context(), interrupted); err != nil {
		t.Errorf("an upload that may still be running has lost its chunk: %v", err)
	}

	stream.uploadAbandonedAfter = 0
	newer := takeSnapshot(t, writer, 3)
	if _, err := bucket.GetLastMsgForSubject(t.Context(), interrupted); !errors.Is(err, jetstream.ErrMsgNotFound) {
		t.Errorf("looking for the abandoned chunk gave %v, want it gone", err)
	}
	for _, name := range []string{otherRoles.objectName(), older, newer} {
		if _, err := stream.ReadSnapshot(t.Context(), name, nil); err != nil {
			t.Errorf("snapshot %s: %v", name, err)
		}
	}
}

func TestASnapshotThatDoesNotFitLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	stream := openStream(t, testenv.NATS(t).URL())
	small := jetstream.ObjectStoreConfig{Bucket: SnapshotBucket, MaxBytes: 4096}
	if _, err := stream.js.CreateObjectStore(t.Context(), small); err != nil {
		t.Fatal(err)
	}

	records := []record.Record{{Private: randomText(20 << 10)}}
	err := stream.saveSnapshot(t.Context(), Snapshot{Role: "other"}, slices.Values(records))
	if err == nil || !strings.Contains(err.Error(), "max_bytes") {
		t.Errorf("got %v, want an error that names the limit", err)
	}
	bucket, _ := stream.js.Stream(t.Context(), snapshotStream)
	if count := bucket.CachedInfo().State.Msgs; count > 0 {
		t.Errorf("the bucket holds %d messages", count)
	}
}

// numbersOnly is a State that refuses a record whose private state is not a number.
type numbersOnly struct{ foldedRecords }

func (n *numbersOnly) Fold(event *events.Event, private []byte) error {
	if _, err := strconv.Atoi(string(private)); err != nil {
		return err
	}
	return n.foldedRecords.Fold(event, private)
}

func TestASnapshotThatCannotBeFoldedIsNotTriedAgain(t *testing.T) {
	t.Parallel()
	stream := openStream(t, testenv.NATS(t).URL())
	writer, _ := takeRole(t, stream)
	appendAndSync(t, writer, numberedRecords(0, 2), nil)
	writer.Close(t.Context(), nil)
	header := Snapshot{Role: testRole.Name, Cursor: writer.Since}
	if err := stream.saveSnapshot(t.Context(), header, slices.Values([]record.Record{{Private: "text"}})); err != nil {
		t.Fatal(err)
	}

	_, err := stream.Follow(testRole, new(numbersOnly)).Lead(t.Context(), alwaysPermitted)
	if !errors.Is(err, ErrDeposed) {
		t.Fatalf("the first try gave %v, want ErrDeposed", err)
	}
	state := new(numbersOnly)
	successor, err := stream.Follow(testRole, state).Lead(t.Context(), alwaysPermitted)
	if err != nil {
		t.Fatal(err)
	}
	defer successor.Close(t.Context(), nil)
	if !slices.Equal(state.foldedRecords, foldedRecords{"0", "1"}) {
		t.Errorf("folded %v, want the stream's records", state.foldedRecords)
	}
}
