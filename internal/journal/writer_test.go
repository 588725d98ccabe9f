package journal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/taskwire/taskwire/internal/embedded/natsd"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestASuccessorFindsEveryRecordAndPosition(t *testing.T) {
	stream := openStream(t, testenv.NATS(t).URL())
	writer, _ := takeRole(t, stream)
	appendAndSync(t, writer, numberedRecords(0, 1), Positions{"pods": "1", "old": "7"})
	appendAndSync(t, writer, numberedRecords(1, 2500), Positions{"pods": "2"}) // This is a large step.
	writer.Append(nil, Positions{"nodes": "é", "old": ""})

	successor := handOverAndExpect(t, writer, stream, 2501)
	if want := (Positions{"nodes": "é", "pods": "2"}); !maps.Equal(successor.Start, want) {
		t.Errorf("the successor starts at %v, want %v", successor.Start, want)
	}
}

func TestPrivateStateTooLargeForAHeaderIsKept(t *testing.T) {
	stream := openStream(t, testenv.NATS(t).URL())
	writer, _ := takeRole(t, stream)
	large := strings.Repeat("é", 100<<10)
	records := numberedRecords(0, 1)
	records[0].Private = large
	appendAndSync(t, writer, records, nil)
	writer.Close(t.Context(), nil)

	_, folded := takeRole(t, stream)
	if len(folded) != 1 || folded[0] != strconv.Quote(large) {
		t.Errorf("folded %d records, want only the large one, unchanged", len(folded))
	}
}

func TestAnAppendWhoseAcknowledgementIsLostIsStoredOnce(t *testing.T) {
	for _, count := range []int{1, 5} { // One record is a plain message, and five are a batch.
		t.Run(fmt.Sprint(count, " records"), func(t *testing.T) {
			t.Parallel()
			server := testenv.NATS(t)
			proxy := proxyTo(t, server.URL())
			direct := openStream(t, server.URL())
			writer, _ := takeRole(t, openStream(t, proxy.Address))
			appendAndSync(t, writer, nil, Positions{"pods": "0"})

			proxy.Set(testenv.LoseAnswers)
			writer.Append(numberedRecords(0, count), Positions{"pods": "1"})
			testenv.Eventually(t, "the append to be stored but not acknowledged", func() error {
				lastEvent, _ := direct.Last(t.Context(), testRole.Events)
				if lastEvent.Seq == 0 || proxy.Lost() == 0 {
					return errors.New("not yet")
				}
				return nil
			})
			proxy.Set(testenv.Healthy)
			appendAndSync(t, writer, numberedRecords(count, 2), nil)

			successor := handOverAndExpect(t, writer, direct, count+2)
			if successor.Start["pods"] != "1" {
				t.Errorf("the successor starts at %v, want the append's position", successor.Start)
			}
		})
	}
}

func TestRecordsAppendedDuringAnOutageAreStoredAfterIt(t *testing.T) {
	server := testenv.NATS(t)
	stream := openStream(t, server.URL())
	writer, _ := takeRole(t, stream)
	appendAndSync(t, writer, numberedRecords(0, 3), nil)

	server.Stop()
	for number := 3; number < 1500; number++ {
		writer.Append(numberedRecords(number, 1), nil)
	}
	server.Start()

	appendAndSync(t, writer, nil, nil)
	handOverAndExpect(t, writer, stream, 1500)
}

func TestTheBufferIsBoundedAndEmptiesAfterAnOutage(t *testing.T) {
	t.Parallel()
	server := testenv.NATS(t)
	writer, _ := takeRole(t, openStream(t, server.URL()))

	server.Stop()
	large := []record.Record{{Private: strings.Repeat("x", 512<<10)}}
	for writer.Buffered() < BufferBytes {
		if err := writer.WaitForRoom(t.Context()); err != nil {
			t.Fatal(err)
		}
		writer.Append(large, nil)
	}

	// With a canceled context, WaitForRoom fails exactly when it would have to wait.
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	if writer.WaitForRoom(canceled) == nil {
		t.Error("a full buffer takes more")
	}

	server.Start()
	appendAndSync(t, writer, nil, nil)
	if writer.Buffered() != 0 || writer.WaitForRoom(canceled) != nil {
		t.Errorf("%d bytes are left in the buffer", writer.Buffered())
	}
}

func TestAWriterThatWasCutOffAndReplacedStoresNothing(t *testing.T) {
	t.Parallel()
	server := testenv.NATS(t)
	proxy := proxyTo(t, server.URL())
	oldWriter, _ := takeRole(t, openStream(t, proxy.Address))
	appendAndSync(t, oldWriter, numberedRecords(0, 2), nil)

	proxy.Set(testenv.Hang)
	oldWriter.Append(numberedRecords(100, 4), Positions{"pods": "stale"})

	stream := openStream(t, server.URL())
	nextWriter, _ := takeRole(t, stream) // This waits for the old writer's marker to go stale.
	appendAndSync(t, nextWriter, numberedRecords(2, 1), nil)

	proxy.Set(testenv.Healthy) // The old writer's append reaches the server at last.
	<-oldWriter.Done()
	if !errors.Is(oldWriter.Err(), ErrDeposed) {
		t.Errorf("the old writer ended with %v, want ErrDeposed", oldWriter.Err())
	}
	if successor := handOverAndExpect(t, nextWriter, stream, 3); len(successor.Start) > 0 {
		t.Errorf("the old writer stored the positions %v", successor.Start)
	}
}

func TestTheServerRefusesAnAppendUnderAnOldMarker(t *testing.T) {
	stream := openStream(t, testenv.NATS(t).URL())
	oldWriter, _ := takeRole(t, stream)
	oldWriter.Close(t.Context(), nil)
	nextWriter, _ := takeRole(t, stream)

	for _, count := range []int{1, 3} { // One record is a plain message, and three are a batch.
		var messages []*nats.Msg
		for _, rec := range numberedRecords(100, count) {
			encoded, _ := testRole.encode(rec, oldWriter.key)
			messages = append(messages, encoded...)
		}
		if err := oldWriter.publish(t.Context(), messages, "stale"); err == nil {
			t.Errorf("the server stored %d records of the old writer", count)
		}
	}
	handOverAndExpect(t, nextWriter, stream, 0)
}

func TestANewStreamDeposesTheWriterAndIsReadFromItsStart(t *testing.T) {
	stream := openStream(t, testenv.NATS(t).URL())
	oldWriter, _ := takeRole(t, stream)
	appendAndSync(t, oldWriter, numberedRecords(0, 20), nil)
	oldEnd, _ := stream.Last(t.Context(), ">")
	reader := stream.Read(oldEnd, testRole.Events)
	defer reader.Close()

	if err := stream.js.DeleteStream(t.Context(), events.Stream); err != nil {
		t.Fatal(err)
	}
	oldWriter.Append(numberedRecords(20, 1), nil)
	<-oldWriter.Done()
	if !errors.Is(oldWriter.Err(), ErrDeposed) {
		t.Fatalf("the old writer ended with %v, want ErrDeposed", oldWriter.Err())
	}

	nextWriter, folded := takeRole(t, stream)
	if len(folded) > 0 {
		t.Fatalf("folded %v from a new stream", folded)
	}
	appendAndSync(t, nextWriter, numberedRecords(0, 1), nil)
	if got := readOne(t, reader); got.Discontinuity != Replaced || got.Cursor.Seq >= oldEnd.Seq {
		t.Errorf("read %+v, want the new stream's first event, marked Replaced", got)
	}
}

func TestAStreamRestoredToAnOlderStateDeposesTheWriter(t *testing.T) {
	address := testenv.FreeAddr(t)
	serveFrom := func(dir string) *natsd.Server {
		server, err := natsd.Start(t.Context(), natsd.Config{Dir: dir, Listen: address})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(server.Stop)
		return server
	}
	liveDir := t.TempDir()
	backupDir := t.TempDir()

	// Store two records, and take a backup.
	server := serveFrom(liveDir)
	writer, _ := takeRole(t, openStream(t, address))
	appendAndSync(t, writer, numberedRecords(0, 2), nil)
	server.Stop()
	if err := os.CopyFS(backupDir, os.DirFS(liveDir)); err != nil {
		t.Fatal(err)
	}

	// Store two more, and go back to the backup.
	server = serveFrom(liveDir)
	appendAndSync(t, writer, numberedRecords(2, 2), nil)
	server.Stop()
	serveFrom(backupDir)

	<-writer.Done()
	if err := writer.Err(); !errors.Is(err, ErrDeposed) || DiscontinuityIn(err) != Restored {
		t.Errorf("the writer ended with %v, want ErrDeposed because of a restore", err)
	}
}

func TestABusyWriterLingersForMoreSteps(t *testing.T) {
	stream := openStream(t, testenv.NATS(t).URL())
	role := testRole
	role.Linger = time.Second
	writer, err := stream.Follow(role, &foldedRecords{}).Lead(t.Context(), alwaysPermitted)
	if err != nil {
		t.Fatal(err)
	}

	// The positions make the writer busy. It may be in the middle of an append, and then goes on without a pause.
	stored := 0
	for hasLingered := false; !hasLingered; stored++ {
		for range 200 {
			writer.Append(nil, Positions{"pods": strconv.Itoa(stored)})
		}
		began := time.Now()
		appendAndSync(t, writer, numberedRecords(stored, 1), nil)
		hasLingered = time.Since(began) > role.Linger/2
		if stored > 100 {
			t.Fatal("the writer never lingered")
		}
	}
	handOverAndExpect(t, writer, stream, stored)
}
