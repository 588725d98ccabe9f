package journal

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestAReaderReportsMessagesThatExpiredUnread(t *testing.T) {
	const firstKept = 8
	stream := openStream(t, testenv.NATS(t).URL())
	writer, _ := takeRole(t, stream)
	appendAndSync(t, writer, numberedRecords(0, 10), nil)
	purge(t, stream, events.Stream, jetstream.WithPurgeSequence(firstKept))

	reader := stream.Read(writer.Since)
	defer reader.Close()
	if got := readOne(t, reader); got.Discontinuity != Expired || got.Cursor.Seq != firstKept {
		t.Errorf("read %+v, want message %d, marked Expired", got, firstKept)
	}
}

func TestACursorSurvivesARestartAndAChangeOfTheStreamsSettings(t *testing.T) {
	server := testenv.NATS(t)
	stream := openStream(t, server.URL())
	writer, _ := takeRole(t, stream)
	appendAndSync(t, writer, numberedRecords(0, 1), nil)

	// An operator shortens the retention and restarts the server.
	before, _ := stream.lookUp(t.Context())
	settings := before.CachedInfo().Config
	settings.MaxAge = time.Hour
	if _, err := stream.js.UpdateStream(t.Context(), settings); err != nil {
		t.Fatal(err)
	}
	server.Stop()
	server.Start()

	reopened := openStream(t, server.URL())
	reader := reopened.Read(writer.Since)
	defer reader.Close()
	if got := readOne(t, reader); got.Discontinuity != "" || got.Cursor.Seq != writer.Since.Seq+1 {
		t.Errorf("read %+v, want the next message, with no discontinuity", got)
	}
	after, _ := reopened.lookUp(t.Context())
	if after.CachedInfo().Config.MaxAge != time.Hour {
		t.Error("the operator's retention was overwritten")
	}
}

// The client's buffer used to overflow if the caller paused just after a pull. The reader here pauses after each
// of enough messages to meet that moment.
func TestAReaderThatPausesIsNoSlowConsumer(t *testing.T) {
	const backlog = 4 * readAheadMessages
	stream := openStream(t, testenv.NATS(t).URL())
	var slowConsumerErrors atomic.Int64
	stream.conn.SetErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
		if errors.Is(err, nats.ErrSlowConsumer) {
			slowConsumerErrors.Add(1)
		}
	})
	writer, _ := takeRole(t, stream)
	appendAndSync(t, writer, numberedRecords(0, backlog), nil)

	reader := stream.Read(writer.Since)
	defer reader.Close()
	testenv.Eventually(t, "the reader's buffer to fill", func() error {
		if buffered := len(reader.messages); buffered < readAheadMessages {
			return fmt.Errorf("it has %d messages", buffered)
		}
		return nil
	})
	for i := range uint64(backlog) {
		if got, want := readOne(t, reader).Cursor.Seq, writer.Since.Seq+1+i; got != want {
			t.Fatalf("read message %d, want %d", got, want)
		}
		// A round trip gives the server time to send what the client has asked for.
		if err := stream.conn.Flush(); err != nil {
			t.Fatal(err)
		}
	}
	if count := slowConsumerErrors.Load(); count > 0 {
		t.Errorf("the client reported a slow consumer %d times", count)
	}
}
