package journal

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

// snapshot stores the records 0 to n-1 as the writer's state, and returns the snapshot's name.
func snapshot(t *testing.T, w *Writer, n int) (name string) {
	t.Helper()
	before, _ := w.stream.Snapshots(t.Context())
	w.mu.Lock()
	w.snapshots.urgent = true
	w.mu.Unlock()
	testenv.Eventually(t, "a snapshot", func() error {
		w.SnapshotIfDue(func() iter.Seq[record.Record] { return slices.Values(numbered(0, n)) })
		stored, err := w.stream.Snapshots(t.Context())
		w.mu.Lock()
		defer w.mu.Unlock()
		if err != nil || w.snapshots.busy || len(stored[role.Name]) == 0 || slices.Contains(before[role.Name], stored[role.Name][0]) {
			return errors.Join(err, errors.New("not yet"))
		}
		name = stored[role.Name][0]
		return nil
	})
	return name
}

func purge(t *testing.T, s *Stream, name string, opts ...jetstream.StreamPurgeOpt) {
	t.Helper()
	stream, err := s.js.Stream(t.Context(), name)
	if err == nil {
		err = stream.Purge(t.Context(), opts...)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestASnapshotOutlivesRetention(t *testing.T) {
	s := connect(t, testenv.NATS(t).URL())
	w, _ := lead(t, s)
	store(t, w, numbered(0, 10), Positions{"pods": "10"})
	end, _ := s.End(t.Context())
	for range 3 {
		snapshot(t, w, 10)
	}
	store(t, w, numbered(10, 5), nil)
	purge(t, s, events.Stream, jetstream.WithPurgeSequence(end+1))

	if next := succeed(t, w, s, 15); next.Discontinuity != "" || next.Start["pods"] != "10" {
		t.Errorf("lost %q, positions %v", next.Discontinuity, next.Start)
	}
	if stored, _ := s.Snapshots(t.Context()); len(stored[role.Name]) != snapshotsKept {
		t.Errorf("snapshots %v", stored)
	}
}

func TestADamagedSnapshotFallsBackToTheOneBefore(t *testing.T) {
	for name, damage := range map[string]func(*testing.T, *Stream, jetstream.ObjectStore, string){
		"other bytes": func(t *testing.T, _ *Stream, bucket jetstream.ObjectStore, name string) {
			if _, err := bucket.PutString(t.Context(), name, "not a snapshot"); err != nil {
				t.Fatal(err)
			}
		},
		"lost chunks": func(t *testing.T, s *Stream, bucket jetstream.ObjectStore, name string) {
			info, _ := bucket.GetInfo(t.Context(), name)
			purge(t, s, "OBJ_"+SnapshotBucket, jetstream.WithPurgeSubject("$O."+SnapshotBucket+".C."+info.NUID))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := connect(t, testenv.NATS(t).URL())
			w, _ := lead(t, s)
			store(t, w, numbered(0, 4), nil)
			end, _ := s.End(t.Context())
			snapshot(t, w, 4)
			store(t, w, numbered(4, 4), nil)
			newest := snapshot(t, w, 8)
			bucket, _ := s.js.ObjectStore(t.Context(), SnapshotBucket)
			damage(t, s, bucket, newest)
			purge(t, s, events.Stream, jetstream.WithPurgeSequence(end+1))
			if next := succeed(t, w, s, 8); next.Discontinuity != "" {
				t.Errorf("lost %q", next.Discontinuity)
			}
		})
	}
}

func TestAStateWithAHoleSaysSo(t *testing.T) {
	s := connect(t, testenv.NATS(t).URL())
	w, _ := lead(t, s)
	store(t, w, numbered(0, 10), nil)
	purge(t, s, events.Stream, jetstream.WithPurgeSequence(5))
	w.Close(t.Context(), nil)
	if next, _ := lead(t, s); next.Discontinuity != Expired {
		t.Errorf("lost %q", next.Discontinuity)
	}

	// A role that starts on a stream that others have filled has lost nothing.
	other, err := s.Follow(Role{Name: "other", Events: "taskwire.other.>"}, new(memos)).Lead(t.Context(), func() bool { return true })
	if err != nil || other.Discontinuity != "" {
		t.Fatalf("lost %q, %v", other.Discontinuity, err)
	}
	other.Close(t.Context(), nil)
}

func TestASnapshotIsTakenAgainWhenRetentionNearsIt(t *testing.T) {
	s := connect(t, testenv.NATS(t).URL())
	w, _ := lead(t, s)
	first := snapshot(t, w, 0)
	store(t, w, numbered(0, 50), nil)
	purge(t, s, events.Stream, jetstream.WithPurgeKeep(10))
	testenv.Eventually(t, "a new snapshot", func() error {
		w.SnapshotIfDue(func() iter.Seq[record.Record] { return slices.Values(numbered(0, 50)) })
		if stored, _ := s.Snapshots(t.Context()); len(stored[role.Name]) == 0 || stored[role.Name][0] == first {
			return fmt.Errorf("only %v", stored)
		}
		return nil
	})
	succeed(t, w, s, 50)
}

func TestAMemoTooLargeForAHeaderIsKept(t *testing.T) {
	s := connect(t, testenv.NATS(t).URL())
	w, _ := lead(t, s)
	large, records := strings.Repeat("é", 100<<10), numbered(0, 1)
	records[0].Private = large
	store(t, w, records, nil)
	w.Close(t.Context(), nil)
	if _, got := lead(t, s); len(got) != 1 || got[0] != strconv.Quote(large) {
		t.Errorf("folded %d records", len(got))
	}
}

func TestALostAnswerDoesNotHoldUpASnapshot(t *testing.T) {
	t.Parallel()
	server := testenv.NATS(t)
	w, _ := lead(t, connect(t, server.URL()))
	name := snapshot(t, w, 3)
	proxy := testenv.NewProxy(t, strings.TrimPrefix(server.URL(), "nats://"))
	s := connect(t, proxy.Address)

	proxy.Set(testenv.LoseAnswers)
	ended := make(chan error, 2)
	go func() {
		_, err := s.ReadSnapshot(t.Context(), name, nil)
		ended <- err
	}()
	go func() { ended <- s.saveSnapshot(t.Context(), Snapshot{Role: "other"}, slices.Values(numbered(0, 3))) }()
	testenv.Eventually(t, "both to give up", func() error {
		if len(ended) < 2 {
			return errors.New("still waiting for the answer")
		}
		return nil
	})
	for range 2 {
		if err := <-ended; err == nil || errors.Is(err, ErrDamaged) || errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want an error that is worth another try", err)
		}
	}
}
