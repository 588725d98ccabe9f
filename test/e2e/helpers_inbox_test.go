package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

// These match every event, in the methods of inbox.
const (
	anyType    events.Type = ""
	anySubject string      = ""
)

// inbox collects the events that arrive from the stream or at a webhook. Its methods select them by type and by the
// start of their subject, so "ml/train" matches both the Job ml/train and its pod ml/train-x7k2p.
type inbox struct {
	mu       sync.Mutex
	received []events.Event
}

func (in *inbox) add(_ context.Context, event events.Event) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.received = append(in.received, event)
	return nil
}

// find returns the matching events that have arrived so far, in order.
func (in *inbox) find(eventType events.Type, subjectPrefix string) []events.Event {
	in.mu.Lock()
	defer in.mu.Unlock()

	var found []events.Event
	for _, event := range in.received {
		typeMatches := eventType == anyType || event.Type == eventType
		if typeMatches && strings.HasPrefix(event.Subject, subjectPrefix) {
			found = append(found, event)
		}
	}
	return found
}

// await waits for a matching event, and returns the first.
func (in *inbox) await(t *testing.T, eventType events.Type, subjectPrefix string) events.Event {
	t.Helper()
	return in.awaitAtLeast(t, 1, eventType, subjectPrefix)[0]
}

// awaitAtLeast waits for count matching events, and returns all that match by then.
func (in *inbox) awaitAtLeast(t *testing.T, count int, eventType events.Type, subjectPrefix string) []events.Event {
	t.Helper()
	testenv.Eventually(t, fmt.Sprintf("%d of %s for %s", count, eventType, subjectPrefix), func() error {
		if got := len(in.find(eventType, subjectPrefix)); got < count {
			return fmt.Errorf("%d so far", got)
		}
		return nil
	})
	return in.find(eventType, subjectPrefix)
}

// gaps returns the gaps that the watcher has reported for one resource, such as "pods".
func (in *inbox) gaps(resource string) []*events.Gap {
	var found []*events.Gap
	for _, event := range in.find(events.WatcherGap, anySubject) {
		if gap := event.Data.Watcher.Gap; gap.Resource == resource {
			found = append(found, gap)
		}
	}
	return found
}

// awaitGap waits for a gap in a resource whose reason contains the given text.
func (in *inbox) awaitGap(t *testing.T, resource, reason string) {
	t.Helper()
	reasons := func() string {
		var text string
		for _, gap := range in.gaps(resource) {
			text += gap.Reason
		}
		return text
	}
	awaitText(t, reasons, reason)
}

// checkNoGap checks that the watcher has reported no gap in any resource.
func (in *inbox) checkNoGap(t *testing.T) {
	t.Helper()
	if gaps := in.find(events.WatcherGap, anySubject); len(gaps) > 0 {
		t.Errorf("the watcher reported a gap: %+v", gaps[0].Data.Watcher.Gap)
	}
}

// alertTitles returns the titles of the alerts that were opened or updated, one on each line.
func (in *inbox) alertTitles() string {
	opened := in.find(events.AlertOpened, anySubject)
	updated := in.find(events.AlertUpdated, anySubject)

	var titles string
	for _, event := range slices.Concat(opened, updated) {
		titles += event.Data.Alert.Title + "\n"
	}
	return titles
}

func connectNATS(t *testing.T, url string) *nats.Conn {
	t.Helper()
	conn := must(nats.Connect(url, nats.MaxReconnects(-1)))(t)
	t.Cleanup(conn.Close)
	return conn
}

// subscribe reads the stream from its start through the public package, as another team's program would.
func subscribe(t *testing.T, natsURL string) *inbox {
	t.Helper()
	conn := connectNATS(t, natsURL)
	stream := &inbox{}

	var reader sync.WaitGroup
	t.Cleanup(reader.Wait)
	reader.Go(func() {
		err := events.Subscribe(t.Context(), conn, events.Subscription{FromStart: true}, stream.add)
		if err != nil && t.Context().Err() == nil {
			t.Error(err)
		}
	})
	return stream
}

// startWebhook starts a receiver of alerts, whose URL contains the secret. It refuses its first calls, one with each
// of the given HTTP statuses, and collects the later ones.
func startWebhook(t *testing.T, refusals ...int) (calls *inbox, url string) {
	calls = &inbox{}
	refusalsLeft := make(chan int, len(refusals))
	for _, status := range refusals {
		refusalsLeft <- status
	}

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case status := <-refusalsLeft:
			w.WriteHeader(status)
			return
		default:
		}

		body, _ := io.ReadAll(r.Body)
		event, err := events.Decode(body)
		if err != nil || r.Header.Get("Webhook-Id") != event.ID {
			t.Errorf("the webhook got %s: %v", body, err)
		}
		_ = calls.add(r.Context(), event)
	}))
	t.Cleanup(server.Close)
	return calls, server.URL + "/hook/" + secret
}
