package journal

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestAnEventRevealsNeitherPrivateStateNorPositions(t *testing.T) {
	t.Parallel()
	stream := openStream(t, testenv.NATS(t).URL())
	writer, _ := takeRole(t, stream)
	records := numberedRecords(0, 1)
	records[0].Private = "a-log-line"
	appendAndSync(t, writer, records, Positions{"pods/another-team": "7"})
	writer.Close(t.Context(), nil)

	reader := stream.Read(Cursor{}, testRole.Events)
	defer reader.Close()
	headers := fmt.Sprint(readOne(t, reader).Header)
	if strings.Contains(headers, "a-log-line") || strings.Contains(headers, "another-team") {
		t.Errorf("the event's headers are %s", headers)
	}

	successor, folded := takeRole(t, stream)
	if !slices.Equal(folded, foldedRecords{`"a-log-line"`}) || successor.Start["pods/another-team"] != "7" {
		t.Errorf("the successor has %v at %v", folded, successor.Start)
	}
}

func TestRecordsAreFoldedWhenTheMarkerBeforeThemHasExpired(t *testing.T) {
	t.Parallel()
	stream := openStream(t, testenv.NATS(t).URL())
	writer, _ := takeRole(t, stream)
	appendAndSync(t, writer, numberedRecords(0, 2), nil)
	second := handOverAndExpect(t, writer, stream, 2)
	second.Close(t.Context(), nil)

	lastEvent, _ := stream.Last(t.Context(), testRole.Events)
	purge(t, stream, events.Stream, jetstream.WithPurgeSequence(lastEvent.Seq))
	if _, folded := takeRole(t, stream); !slices.Equal(folded, foldedRecords{"1"}) {
		t.Errorf("folded %v, want the record that is left", folded)
	}
}

func TestTheUnsealedHeadersOfAnEarlierReleaseAreFolded(t *testing.T) {
	t.Parallel()
	stream := openStream(t, testenv.NATS(t).URL())
	event := numberedRecords(0, 1)[0].Event
	body, _ := json.Marshal(event)
	_, err := stream.js.PublishMsg(t.Context(), &nats.Msg{
		Subject: event.NATSSubject(),
		Data:    body,
		Header: nats.Header{
			"Taskwire-Role":      {testRole.Name},
			"Taskwire-Memo":      {"0"},
			"Taskwire-Positions": {`{"pods":"7"}`},
		},
	})
	if err != nil {
		t.Fatal(err)
	}

	writer, _ := takeRole(t, stream)
	appendAndSync(t, writer, numberedRecords(1, 1), nil)
	if successor := handOverAndExpect(t, writer, stream, 2); successor.Start["pods"] != "7" {
		t.Errorf("the successor starts at %v", successor.Start)
	}
}
