package journal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/embedded/natsd"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/pkg/events"
)

var role = Role{Name: "tester", Events: "taskwire.test.>"}

// memos is a state that lists what it has folded.
type memos []string

func (m *memos) Fold(_ *events.Event, memo []byte) error {
	*m = append(*m, string(memo))
	return nil
}

func connect(t *testing.T, url string) *Stream {
	t.Helper()
	s, err := Open(t.Context(), Config{URL: url}, testenv.Log(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func lead(t *testing.T, s *Stream) (*Writer, memos) {
	t.Helper()
	var state memos
	w, err := s.Follow(role, &state).Lead(t.Context(), func() bool { return true })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { w.end(errClosed) })
	return w, state
}

// numbered is records with the memos from, from+1 and so on. Every third is private.
func numbered(from, n int) []record.Record {
	var records []record.Record
	for i := from; i < from+n; i++ {
		e := events.New(strconv.Itoa(i), events.PodCreated, time.Now(), events.Data{Cluster: "test", Namespace: "ml", Pod: &events.Pod{UID: "u", Name: "p"}})
		if records = append(records, record.Record{Event: &e, Private: i}); i%3 == 2 {
			records[len(records)-1].Event = nil
		}
	}
	return records
}

func store(t *testing.T, w *Writer, records []record.Record, positions Positions) {
	t.Helper()
	w.Append(records, positions)
	if err := w.Sync(t.Context()); err != nil {
		t.Fatal(err)
	}
}

// succeed closes a writer, and checks that the next one finds records 0 to n-1, once each.
func succeed(t *testing.T, w *Writer, s *Stream, n int) *Writer {
	t.Helper()
	w.Close(t.Context(), nil)
	next, got := lead(t, s)
	var want memos
	for i := range n {
		want = append(want, strconv.Itoa(i))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("folded %d records, want 0 to %d: %.300s", len(got), n-1, fmt.Sprint(got))
	}
	return next
}

func TestASuccessorFindsEveryRecordAndPosition(t *testing.T) {
	s := connect(t, testenv.NATS(t).URL())
	w, _ := lead(t, s)
	store(t, w, numbered(0, 1), Positions{"pods": "1", "old": "7"})
	store(t, w, numbered(1, 2500), Positions{"pods": "2"}) // more than one batch can hold
	w.Append(nil, Positions{"nodes": "é", "old": ""})
	next := succeed(t, w, s, 2501)
	if got := fmt.Sprint(next.Start); got != "map[nodes:é pods:2]" {
		t.Errorf("positions %s", got)
	}
}

func TestAnAppendWhoseAnswerIsLostIsStoredOnce(t *testing.T) {
	for _, size := range []int{1, 5} {
		t.Run(fmt.Sprint(size, " records"), func(t *testing.T) {
			t.Parallel()
			server := testenv.NATS(t)
			proxy := testenv.NewProxy(t, strings.TrimPrefix(server.URL(), "nats://"))
			direct := connect(t, server.URL())
			w, _ := lead(t, connect(t, proxy.Address))
			store(t, w, nil, Positions{"pods": "0"})

			proxy.Set(testenv.LoseAnswers)
			w.Append(numbered(0, size), Positions{"pods": "1"})
			testenv.Eventually(t, "the append to land unanswered", func() error {
				if last, _ := direct.Last(t.Context(), role.Events); last.Seq == 0 || proxy.Lost() == 0 {
					return errors.New("not yet")
				}
				return nil
			})
			proxy.Set(testenv.Healthy)
			store(t, w, numbered(size, 2), nil)
			if next := succeed(t, w, direct, size+2); next.Start["pods"] != "1" {
				t.Errorf("positions %v", next.Start)
			}
		})
	}
}

func TestWhatGathersInAnOutageIsStoredAfterIt(t *testing.T) {
	server := testenv.NATS(t)
	s := connect(t, server.URL())
	w, _ := lead(t, s)
	store(t, w, numbered(0, 3), nil)
	server.Stop()
	for i := 3; i < 1500; i++ {
		w.Append(numbered(i, 1), nil)
	}
	server.Start()
	store(t, w, nil, nil)
	succeed(t, w, s, 1500)
}

func TestAWriterThatWasCutOffAndReplacedStoresNothing(t *testing.T) {
	t.Parallel()
	server := testenv.NATS(t)
	proxy := testenv.NewProxy(t, strings.TrimPrefix(server.URL(), "nats://"))
	old, _ := lead(t, connect(t, proxy.Address))
	store(t, old, numbered(0, 2), nil)

	proxy.Set(testenv.Hang)
	old.Append(numbered(100, 4), Positions{"pods": "stale"})
	s := connect(t, server.URL())
	w, _ := lead(t, s) // after ten still seconds
	store(t, w, numbered(2, 1), nil)
	proxy.Set(testenv.Healthy) // What it held arrives now.

	<-old.Done()
	if !errors.Is(old.Err(), ErrDeposed) {
		t.Errorf("the old writer ended with %v", old.Err())
	}
	if next := succeed(t, w, s, 3); len(next.Start) > 0 {
		t.Errorf("positions %v", next.Start)
	}
}

func TestTheServerRefusesAnAppendUnderAnOldMarker(t *testing.T) {
	s := connect(t, testenv.NATS(t).URL())
	old, _ := lead(t, s)
	old.Close(t.Context(), nil)
	w, _ := lead(t, s)
	for _, size := range []int{1, 3} {
		var stale step
		for _, r := range numbered(100, size) {
			messages, _ := role.encode(r)
			stale.messages = append(stale.messages, messages...)
		}
		if err := old.publish(t.Context(), stale.messages, "stale"); err == nil {
			t.Errorf("%d stale records were taken", size)
		}
	}
	succeed(t, w, s, 0)
}

func TestANewStreamDeposesTheWriterAndIsReadFromItsStart(t *testing.T) {
	s := connect(t, testenv.NATS(t).URL())
	old, _ := lead(t, s)
	store(t, old, numbered(0, 20), nil)
	cursor, _ := s.Last(t.Context(), ">")
	reader := s.Read(cursor, role.Events)
	defer reader.Close()

	if err := s.js.DeleteStream(t.Context(), events.Stream); err != nil {
		t.Fatal(err)
	}
	old.Append(numbered(20, 1), nil)
	<-old.Done()
	w, state := lead(t, s)
	if !errors.Is(old.Err(), ErrDeposed) || len(state) > 0 {
		t.Fatalf("old writer: %v; folded %v", old.Err(), state)
	}
	store(t, w, numbered(0, 1), nil)
	got, err := reader.Next(t.Context(), 1)
	if err != nil || got[0].Discontinuity != Replaced || got[0].Cursor.Seq >= cursor.Seq {
		t.Errorf("read %+v, %v", got, err)
	}
}

func TestAReaderSaysWhenRetentionOvertookIt(t *testing.T) {
	s := connect(t, testenv.NATS(t).URL())
	w, _ := lead(t, s)
	store(t, w, numbered(0, 10), nil)
	stream, _ := s.lookUp(t.Context())
	if err := stream.Purge(t.Context(), jetstream.WithPurgeSequence(8)); err != nil {
		t.Fatal(err)
	}
	reader := s.Read(w.Since)
	defer reader.Close()
	if got, err := reader.Next(t.Context(), 1); err != nil || got[0].Discontinuity != Expired || got[0].Cursor.Seq != 8 {
		t.Errorf("read %+v, %v", got, err)
	}
}

func TestACursorHoldsAcrossARestartAndATuningOfTheStream(t *testing.T) {
	server := testenv.NATS(t)
	s := connect(t, server.URL())
	w, _ := lead(t, s)
	store(t, w, numbered(0, 1), nil)
	stream, _ := s.lookUp(t.Context())
	tuned := stream.CachedInfo().Config
	tuned.MaxAge = time.Hour
	if _, err := s.js.UpdateStream(t.Context(), tuned); err != nil {
		t.Fatal(err)
	}
	server.Stop()
	server.Start()

	again := connect(t, server.URL())
	reader := again.Read(w.Since)
	defer reader.Close()
	if got, err := reader.Next(t.Context(), 1); err != nil || got[0].Discontinuity != "" || got[0].Cursor.Seq != w.Since.Seq+1 {
		t.Errorf("read %+v, %v", got, err)
	}
	if stream, _ = again.lookUp(t.Context()); stream.CachedInfo().Config.MaxAge != time.Hour {
		t.Error("the operator's retention was overwritten")
	}
}

func TestBadAddressesAreRefusedWithoutShowingThem(t *testing.T) {
	for _, url := range []string{"", "http://secret@host", "nats://user:secret@", "nats://user:secret@host:port", "nats://a,,nats://secret@b"} {
		if _, err := Open(context.Background(), Config{URL: url}, testenv.Log(t)); !usage.Is(err) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", url, err)
		}
	}
}

func TestTooOld(t *testing.T) {
	for version, want := range map[string]bool{"2.10.22": true, "2.11.9": true, "2.12.0": false, "2.15.3-RC.1": false, "3.0.0": false} {
		if tooOld(version) != want {
			t.Errorf("tooOld(%s) = %v", version, !want)
		}
	}
}

func TestTheBufferHasABoundAndIsStoredAfterTheOutage(t *testing.T) {
	t.Parallel()
	server := testenv.NATS(t)
	w, _ := lead(t, connect(t, server.URL()))
	server.Stop()
	large := []record.Record{{Private: strings.Repeat("x", 512<<10)}}
	for w.Buffered() < BufferBytes {
		if err := w.WaitForRoom(t.Context()); err != nil {
			t.Fatal(err)
		}
		w.Append(large, nil)
	}
	gaveUp, cancel := context.WithCancel(t.Context())
	cancel()
	if w.WaitForRoom(gaveUp) == nil {
		t.Error("a full buffer takes more")
	}
	server.Start()
	if store(t, w, nil, nil); w.Buffered() != 0 || w.WaitForRoom(gaveUp) != nil {
		t.Errorf("%d bytes are left", w.Buffered())
	}
}

func TestAStreamRestoredToAnOlderStateDeposesTheWriter(t *testing.T) {
	address, live, backup := testenv.FreeAddr(t), t.TempDir(), t.TempDir()
	serve := func(dir string) *natsd.Server {
		server, err := natsd.Start(t.Context(), natsd.Config{Dir: dir, Listen: address})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(server.Stop)
		return server
	}
	server := serve(live)
	w, _ := lead(t, connect(t, address))
	store(t, w, numbered(0, 2), nil)
	server.Stop()
	if err := os.CopyFS(backup, os.DirFS(live)); err != nil {
		t.Fatal(err)
	}
	server = serve(live)
	store(t, w, numbered(2, 2), nil)
	server.Stop()
	serve(backup)
	if <-w.Done(); !errors.Is(w.Err(), ErrDeposed) || DiscontinuityIn(w.Err()) != Restored {
		t.Errorf("the writer ended with %v", w.Err())
	}
}
