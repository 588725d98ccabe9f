package journal

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/pkg/events"
)

// accountWith is the part of a server's configuration that puts every client in an account with JetStream limits.
func accountWith(limits string) string {
	return "accounts {A: {jetstream: {" + limits + "}, users: [{user: a, password: a}]}}\nno_auth_user: a"
}

// changeStream changes the stream's settings, as an operator would.
func changeStream(t *testing.T, stream *Stream, change func(*jetstream.StreamConfig)) {
	t.Helper()
	current, err := stream.js.Stream(t.Context(), events.Stream)
	if err != nil {
		t.Fatal(err)
	}
	settings := current.CachedInfo().Config
	change(&settings)
	if _, err := stream.js.UpdateStream(t.Context(), settings); err != nil {
		t.Fatal(err)
	}
}

// expectWriterToStop checks that a writer stops with a usage error that contains want.
func expectWriterToStop(t *testing.T, writer *Writer, want string) {
	t.Helper()
	testenv.Eventually(t, "the writer to stop", func() error {
		if writer.Err() == nil {
			return errors.New("it is still trying")
		}
		return nil
	})
	if err := writer.Err(); !usage.Is(err) || !strings.Contains(err.Error(), want) {
		t.Errorf("the writer stopped with %v, want a usage error with %q", err, want)
	}
}

// randomText does not compress.
func randomText(length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = 'a' + byte(rand.N(26))
	}
	return string(text)
}

// recordOfSize returns a record whose event and private state have about the given sizes.
func recordOfSize(eventBytes, privateBytes int) record.Record {
	rec := numberedRecords(0, 1)[0]
	rec.Event.Data.Cause = &events.Cause{Summary: randomText(eventBytes)}
	rec.Private = randomText(privateBytes)
	return rec
}

func alertWithSinks(count int) record.Record {
	alert := &events.Alert{ID: "a", Sinks: slices.Repeat([]string{randomText(60)}, count)}
	data := events.Data{Cluster: "test", Alert: alert}
	return record.Record{Event: new(events.New("a", events.AlertOpened, time.Now(), data))}
}

func TestAnAccountThatRequiresMaxBytesGetsSnapshotsAndSavedCursors(t *testing.T) {
	t.Parallel()
	url := startServer(t, jetStreamBlock(t, ampleStorage), accountWith("max_bytes_required: true, max_file: 512MB"))
	cfg := Config{URL: url, MaxBytes: 256 << 20}

	stream := openWith(t, cfg)
	want := Cursor{Stream: "s", Seq: 7, Stamp: 9}
	if err := stream.SaveCursor(t.Context(), "archive", want); err != nil {
		t.Error(err)
	}
	if got, _ := stream.SavedCursor(t.Context(), "archive"); got != want {
		t.Errorf("the saved cursor is %v, want %v", got, want)
	}
	expectJournalWorks(t, cfg)
}

func TestAnAccountWithNoRoomForSnapshotsStopsTheWriter(t *testing.T) {
	t.Parallel()
	url := startServer(t, jetStreamBlock(t, ampleStorage), accountWith("max_streams: 1"))
	writer, _ := takeRole(t, openStream(t, url))

	writer.SnapshotIfDue(dumpOf(1))
	expectWriterToStop(t, writer, "max_streams")
}

func TestAnAccountThatCannotHoldTheStreamIsRefusedWithTheSetting(t *testing.T) {
	t.Parallel()
	url := startServer(t, jetStreamBlock(t, ampleStorage), accountWith("disk_max_stream_bytes: 1GB"))
	expectUsageError(t, Config{URL: url}, "--retention-bytes")
}

func TestAReaderKeepsWithinTheLimitsOnConsumers(t *testing.T) {
	t.Parallel()
	const count = 250
	stream := openStream(t, startServer(t, jetStreamBlock(t, ampleStorage+", limits {max_request_batch: 100}")))
	changeStream(t, stream, func(cfg *jetstream.StreamConfig) {
		cfg.ConsumerLimits.InactiveThreshold = 20 * time.Second
	})

	writer, _ := takeRole(t, stream)
	appendAndSync(t, writer, numberedRecords(0, count), nil)
	handOverAndExpect(t, writer, stream, count)
}

func TestTooSmallALimitOnMessagesIsRefusedAtTheStart(t *testing.T) {
	t.Parallel()
	url := startServer(t, jetStreamBlock(t, ampleStorage), "max_payload: 131072")
	expectUsageError(t, Config{URL: url}, "max_payload is 131072 bytes: raise it to 262144")

	url = testenv.NATS(t).URL()
	changeStream(t, openStream(t, url), func(cfg *jetstream.StreamConfig) { cfg.MaxMsgSize = 65536 })
	expectUsageError(t, Config{URL: url}, "max_msg_size of 65536 bytes: raise it to 262144")
}

func TestTheLargestRecordsAndTheirSnapshotFitTheSmallestPayload(t *testing.T) {
	t.Parallel()
	stream := openStream(t, startServer(t, jetStreamBlock(t, ampleStorage), "max_payload: 262144"))
	writer, _ := takeRole(t, stream)
	records := []record.Record{recordOfSize(1<<10, 191<<10), recordOfSize(127<<10, 15<<10)}

	// The positions of many watches queue up, and each batch's last message carries some.
	const watches = 300
	for watch := range watches {
		writer.Append(nil, Positions{fmt.Sprintf("pods/%d?%s", watch, randomText(500)): "1"})
		if watch%100 == 99 {
			writer.Append(records, nil)
		}
	}
	appendAndSync(t, writer, nil, nil)
	if err := stream.saveSnapshot(t.Context(), Snapshot{Role: "other"}, slices.Values(records)); err != nil {
		t.Fatal(err)
	}

	writer.Close(t.Context(), nil)
	successor, folded := takeRole(t, stream)
	if len(folded) != 3*len(records) || len(successor.Start) != watches {
		t.Errorf("the successor has %d records and %d positions", len(folded), len(successor.Start))
	}
}

func TestAnAppendThatCanNeverBeStoredStopsTheWriter(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name      string
		server    string
		jetStream string
		stream    func(*jetstream.StreamConfig)
		records   []record.Record
		positions Positions
		want      string
	}{
		{
			name:    "an alert over max_payload that cannot be trimmed",
			server:  "max_payload: 262144",
			records: []record.Record{alertWithSinks(5000)},
			want:    "max_payload",
		},
		{
			name:    "a private record over a max_msg_size that was lowered",
			stream:  func(cfg *jetstream.StreamConfig) { cfg.MaxMsgSize = 50 << 10 },
			records: []record.Record{{Private: randomText(100 << 10)}},
			want:    "max_msg_size",
		},
		{
			name:      "a marker over max_payload",
			server:    "max_payload: 262144",
			positions: Positions{randomText(400 << 10): "1"},
			want:      "max_payload",
		},
		{
			name:    "a batch that begins with an event over that",
			stream:  func(cfg *jetstream.StreamConfig) { cfg.MaxMsgSize = 50 << 10 },
			records: append([]record.Record{recordOfSize(100<<10, 1)}, numberedRecords(1, 2)...),
			want:    "max_msg_size",
		},
		{
			name:      "positions that overflow the headers",
			records:   numberedRecords(0, 1),
			positions: Positions{randomText(70 << 10): "1"},
			want:      "selectors",
		},
		{
			name:      "a batch over the server's limit",
			jetStream: ", limits {batch {max_msgs: 10}}",
			records:   numberedRecords(0, 20),
			want:      "max_msgs",
		},
		{
			name:    "a sealed stream",
			stream:  func(cfg *jetstream.StreamConfig) { cfg.Sealed = true },
			records: numberedRecords(0, 1),
			want:    "sealed",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			stream := openStream(t, startServer(t, jetStreamBlock(t, ampleStorage+test.jetStream), test.server))
			writer, _ := takeRole(t, stream)
			if test.stream != nil {
				changeStream(t, stream, test.stream)
			}

			writer.Append(test.records, test.positions)
			expectWriterToStop(t, writer, test.want)
		})
	}
}

func TestAConnectionThatIsClosedForGoodIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	stream := openStream(t, testenv.NATS(t).URL())
	writer, _ := takeRole(t, stream)

	stream.conn.Close() // The client does this itself after an error from the server that it does not know.
	writer.Append(numberedRecords(0, 1), nil)
	expectWriterToStop(t, writer, "connection is closed")
}

// addConsumers creates consumers on the stream, as other teams would.
func addConsumers(t *testing.T, stream *Stream, count int) {
	t.Helper()
	for number := range count {
		cfg := jetstream.ConsumerConfig{Durable: "team" + strconv.Itoa(number), MemoryStorage: true}
		if _, err := stream.js.CreateConsumer(t.Context(), events.Stream, cfg); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAThousandConsumersOfOtherTeamsLeaveRoomForOurs(t *testing.T) {
	t.Parallel()
	url := startServer(t, jetStreamBlock(t, ampleStorage))
	addConsumers(t, openStream(t, url), 1000)
	expectJournalWorks(t, Config{URL: url})
}

func TestAFollowerSaysWhatKeepsItFromLeadingAndLeadsOnceThatIsFixed(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name        string
		limit, lift func(*jetstream.StreamConfig)
		want        string
	}{
		{
			name:  "no room for a consumer",
			limit: func(cfg *jetstream.StreamConfig) { cfg.MaxConsumers = 2 },
			lift:  func(cfg *jetstream.StreamConfig) { cfg.MaxConsumers = 3 },
			want:  "has 2 consumers, and NATS allows it no more",
		},
		{
			name:  "no room for a marker",
			limit: func(cfg *jetstream.StreamConfig) { cfg.Discard, cfg.MaxBytes = jetstream.DiscardNew, 1 },
			lift:  func(cfg *jetstream.StreamConfig) { cfg.MaxBytes = 1 << 20 },
			want:  "maximum bytes exceeded",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			// The account's limit is below the one that we ask for when we create the stream.
			stream := openStream(t, startServer(t, jetStreamBlock(t, ampleStorage), accountWith("max_consumers: 10")))
			addConsumers(t, stream, 2)
			changeStream(t, stream, test.limit)

			follower := stream.Follow(testRole, new(foldedRecords))
			result := make(chan error, 1)
			go func() {
				writer, err := follower.Lead(t.Context(), alwaysPermitted)
				if err == nil {
					writer.Close(context.Background(), nil)
				}
				result <- err
			}()
			testenv.Eventually(t, "the reason", func() error {
				if err := follower.Check(); err == nil || !strings.Contains(err.Error(), test.want) {
					return fmt.Errorf("the readiness check says: %w", err)
				}
				return nil
			})

			changeStream(t, stream, test.lift)
			if err := <-result; err != nil {
				t.Error(err)
			}
		})
	}
}
