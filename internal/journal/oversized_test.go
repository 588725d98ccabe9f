package journal

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

// wholeRecords is a State that keeps each record that it has folded.
type wholeRecords []record.Record

func (w *wholeRecords) Fold(event *events.Event, private []byte) error {
	var state string
	err := json.Unmarshal(private, &state)
	*w = append(*w, record.Record{Event: event, Private: state})
	return err
}

func failedPodEvent(name string, containers int) *events.Event {
	quotes := strings.Repeat(`"`, 250)
	pod := &events.Pod{UID: name, Name: name, State: events.StateFailed}
	for i := range containers {
		exit := &events.Exit{Run: 1, Code: new(1), Reason: quotes, Message: quotes}
		pod.Containers = append(pod.Containers,
			events.Container{Name: fmt.Sprint("c", i), Image: quotes, Reason: quotes, Message: quotes, Exit: exit})
	}
	data := events.Data{Cluster: "test", Namespace: "ml", Pod: pod}
	return new(events.New(name, events.PodFailed, time.Unix(1800000000, 0), data))
}

func TestOversizedRecordsArePublishedTrimmedAndFoldedWhole(t *testing.T) {
	const maxMessageBytes = 192 << 10
	hugeState := strings.Repeat("é", 1<<20)
	stateRecords := wholeRecords{
		{Event: failedPodEvent("huge", 512), Private: "small"},
		{Event: failedPodEvent("huge-state", 1), Private: hugeState},
		{Private: hugeState},
		{Event: failedPodEvent("large-together", 40), Private: strings.Repeat("x", 100<<10)},
		{Event: failedPodEvent("ordinary", 1), Private: "small"},
	}
	stream := openStream(t, testenv.NATS(t).URL())
	writer, _ := takeRole(t, stream)
	reader := stream.Read(writer.Since, testRole.Events, testRole.privateFilter())
	defer reader.Close()

	writer.Append([]record.Record{{Event: failedPodEvent("huge-and-stateless", 512)}}, nil)
	appendAndSync(t, writer, stateRecords, Positions{"pods": "7"})
	writer.Close(t.Context(), nil)

	var published []string
	for len(published) < 5 {
		msg := readOne(t, reader)
		if size := len(msg.Data) + len(fmt.Sprint(msg.Header)); size > maxMessageBytes {
			t.Errorf("a message on %s has %d bytes", msg.Subject, size)
		}
		if msg.Private() {
			continue
		}
		e, err := events.Decode(msg.Data)
		if err != nil {
			t.Fatal(err)
		}
		published = append(published, fmt.Sprint(e.ID, " ", e.Data.Trimmed))
	}
	want := []string{
		"huge-and-stateless true", "huge true", "huge-state false", "large-together false", "ordinary false",
	}
	if diff := cmp.Diff(want, published); diff != "" {
		t.Errorf("events, and whether they were trimmed (-want +got):\n%s", diff)
	}

	var folded wholeRecords
	successor, err := stream.Follow(testRole, &folded).Lead(t.Context(), alwaysPermitted)
	if err != nil {
		t.Fatal(err)
	}
	defer successor.Close(t.Context(), nil)
	if !cmp.Equal(stateRecords, folded) || successor.Start["pods"] != "7" {
		t.Errorf("the successor has %d records and the positions %v, want all, unchanged", len(folded), successor.Start)
	}
}
