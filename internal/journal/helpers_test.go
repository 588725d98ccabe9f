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
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

var testRole = Role{Name: "tester", Events: "taskwire.test.>"}

// foldedRecords is a State that lists the private state of each record that it has folded.
type foldedRecords []string

func (f *foldedRecords) Fold(_ *events.Event, private []byte) error {
	*f = append(*f, string(private))
	return nil
}

// numberedRecords returns count records whose private states are first, first+1 and so on.
// Every third has no event.
func numberedRecords(first, count int) []record.Record {
	var records []record.Record
	for number := first; number < first+count; number++ {
		rec := record.Record{Private: number}
		if number%3 != 2 {
			data := events.Data{Cluster: "test", Namespace: "ml", Pod: &events.Pod{UID: "u", Name: "p"}}
			rec.Event = new(events.New(strconv.Itoa(number), events.PodCreated, time.Now(), data))
		}
		records = append(records, rec)
	}
	return records
}

func openStream(t *testing.T, url string) *Stream {
	t.Helper()
	return openWith(t, Config{URL: url})
}

func openWith(t *testing.T, cfg Config) *Stream {
	t.Helper()
	stream, err := Open(t.Context(), cfg, testenv.Log(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stream.Close)
	return stream
}

// proxyTo returns a proxy in front of a NATS server, with which a test can break the connection.
func proxyTo(t *testing.T, url string) *testenv.Proxy {
	t.Helper()
	return testenv.NewProxy(t, strings.TrimPrefix(url, "nats://"))
}

func alwaysPermitted() bool { return true }

// takeRole waits until it has testRole, and returns the writer and what it folded on the way.
func takeRole(t *testing.T, stream *Stream) (*Writer, foldedRecords) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var folded foldedRecords
	writer, err := stream.Follow(testRole, &folded).Lead(ctx, alwaysPermitted)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { writer.stop(errClosed) })
	return writer, folded
}

func appendAndSync(t *testing.T, writer *Writer, records []record.Record, positions Positions) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	writer.Append(records, positions)
	if err := writer.Sync(ctx); err != nil {
		t.Fatal(err)
	}
}

// handOverAndExpect closes a writer and returns its successor. The successor must have folded
// the records numbered 0 to count-1, each once and in order.
func handOverAndExpect(t *testing.T, writer *Writer, stream *Stream, count int) *Writer {
	t.Helper()
	writer.Close(t.Context(), nil)
	successor, got := takeRole(t, stream)

	var want foldedRecords
	for number := range count {
		want = append(want, strconv.Itoa(number))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("folded %d records, want 0 to %d: %.300s", len(got), count-1, fmt.Sprint(got))
	}
	return successor
}

// dumpOf is an argument for SnapshotIfDue that gives the records numbered 0 to count-1.
func dumpOf(count int) func() iter.Seq[record.Record] {
	return func() iter.Seq[record.Record] { return slices.Values(numberedRecords(0, count)) }
}

// takeSnapshot stores the records numbered 0 to count-1 as a snapshot, and returns its name.
func takeSnapshot(t *testing.T, writer *Writer, count int) string {
	t.Helper()
	before, _ := writer.stream.Snapshots(t.Context())
	writer.requestSnapshot()

	var newest string
	testenv.Eventually(t, "a snapshot", func() error {
		writer.SnapshotIfDue(dumpOf(count))
		stored, err := writer.stream.Snapshots(t.Context())
		if err != nil {
			return err
		}
		names := stored[testRole.Name]
		if len(names) == 0 || slices.Contains(before[testRole.Name], names[0]) {
			return errors.New("there is no new snapshot yet")
		}
		newest = names[0]

		writer.mu.Lock()
		defer writer.mu.Unlock()
		if writer.snapshots.inProgress {
			return errors.New("the writer has not finished with it yet")
		}
		return nil
	})
	return newest
}

// purge removes messages from a JetStream stream, as retention or an operator would.
func purge(t *testing.T, stream *Stream, streamName string, options ...jetstream.StreamPurgeOpt) {
	t.Helper()
	target, err := stream.js.Stream(t.Context(), streamName)
	if err != nil {
		t.Fatal(err)
	}
	if err := target.Purge(t.Context(), options...); err != nil {
		t.Fatal(err)
	}
}

func readOne(t *testing.T, reader *Reader) Message {
	t.Helper()
	messages, err := reader.Next(t.Context(), 1)
	if err != nil {
		t.Fatal(err)
	}
	return messages[0]
}
