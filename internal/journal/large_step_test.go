package journal

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

// publishedIDs returns the ids of testRole's events, in the order of the stream.
func publishedIDs(t *testing.T, stream *Stream) []string {
	t.Helper()
	reader := stream.Read(Cursor{}, testRole.Events)
	defer reader.Close()

	var ids []string
	for {
		msg := readOne(t, reader)
		event, err := events.Decode(msg.Data)
		if err != nil {
			t.Fatal(err)
		}
		ids = append(ids, event.ID)
		if msg.Pending == 0 {
			return ids
		}
	}
}

// crashWhenFull lets the stream take about capacity messages, and calls write. Once the writer can store no further
// batch, it is stopped with the rest in its queue.
func crashWhenFull(t *testing.T, writer *Writer, capacity int, write func()) {
	t.Helper()
	stream := writer.stream
	changeStream(t, stream, func(cfg *jetstream.StreamConfig) {
		cfg.Discard, cfg.MaxMsgs = jetstream.DiscardNew, int64(capacity)
	})
	write()
	testenv.Eventually(t, "the stream to fill", func() error {
		end, err := stream.End(t.Context())
		if err != nil || end+maxBatchMessages > uint64(capacity) || writer.Buffered() == 0 {
			return err
		}
		return errors.New("another batch fits")
	})
	writer.stop(errClosed)
	<-writer.runEnded
	_ = stream.conn.Flush()

	// A marker keeps an append that is still on its way from being stored, and spares the successor its wait.
	writer.releaseRole(context.Background())
	changeStream(t, stream, func(cfg *jetstream.StreamConfig) { cfg.MaxMsgs = -1 })
}

func TestACrashInTheMiddleOfALargeStepLosesNothingAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	const count = 2500
	records := numberedRecords(0, count)
	var wantIDs []string
	for _, rec := range records {
		if rec.Event != nil {
			wantIDs = append(wantIDs, rec.Event.ID)
		}
	}

	tests := []struct {
		name       string
		capacity   int
		wantStored bool
	}{
		{name: "after the first batch", capacity: 1100},
		{name: "after the second", capacity: 2100},
		{name: "after the third", capacity: 3100, wantStored: true},
		{name: "after the fourth", capacity: 4100, wantStored: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			stream := openStream(t, startServer(t, jetStreamBlock(t, ampleStorage)))
			writer, _ := takeRole(t, stream)
			crashWhenFull(t, writer, test.capacity, func() { writer.Append(records, Positions{"pods": "after"}) })

			successor, folded := takeRole(t, stream)
			wantFolded, wantPosition := 0, ""
			if test.wantStored {
				wantFolded, wantPosition = count, "after"
			}
			if len(folded) != wantFolded || successor.Start["pods"] != wantPosition {
				t.Fatalf("the successor has %d records at %v, want %d", len(folded), successor.Start, wantFolded)
			}
			if !test.wantStored {
				successor.Append(records, Positions{"pods": "after"}) // It reads the input again.
			}

			third := handOverAndExpect(t, successor, stream, count)
			appendAndSync(t, third, nil, nil)
			if got := publishedIDs(t, stream); !slices.Equal(got, wantIDs) {
				t.Errorf("the stream has %d events, want %d, each once and in order", len(got), len(wantIDs))
			}
		})
	}
}

func TestAStepOfManyBytesIsStoredInMessagesThatFit(t *testing.T) {
	t.Parallel()
	stream := openStream(t, startServer(t, jetStreamBlock(t, ampleStorage), "max_payload: 262144"))
	writer, _ := takeRole(t, stream)
	records := []record.Record{recordOfSize(300<<10, maxBatchBytes), recordOfSize(1, 1)}
	appendAndSync(t, writer, records, nil)
	writer.Close(t.Context(), nil)

	_, folded := takeRole(t, stream)
	want := foldedRecords{strconv.Quote(records[0].Private.(string)), strconv.Quote(records[1].Private.(string))}
	if !slices.Equal(folded, want) {
		t.Errorf("folded %d records, want both, unchanged", len(folded))
	}
	if ids := publishedIDs(t, stream); len(ids) != len(records) {
		t.Errorf("the stream has the events %v, want two", ids)
	}
}
