package eventstest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

// witness notes a failure in place of failing.
type witness struct {
	testing.TB
	failure string
}

func (w *witness) Fatalf(format string, args ...any) { w.failure = fmt.Sprintf(format, args...) }

func TestDeliverFiltersAndRepeats(t *testing.T) {
	pods := []events.Filter{{Kind: events.KindPod}}
	for want, sub := range map[string]events.Subscription{
		"running failed failed running":             {Name: "n", Filters: pods},
		"running running failed failed":             {Name: "n", Filters: pods, Ordered: true},
		"running running ready ready failed failed": {},
		"": {Filters: []events.Filter{events.Of(events.PodFailed).In("vision")}},
	} {
		var got []string
		Deliver(t, sub, func(_ context.Context, e events.Event) error {
			got = append(got, e.Type.Verb())
			return nil
		}, Sample(events.PodRunning), Sample(events.NodeReady), Sample(events.PodFailed))
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestDeliverFailsOnAHandlersErrorUnlessItSkips(t *testing.T) {
	for err, want := range map[error]string{
		errors.New("no"):    "the handler failed on taskwire.pod.failed of ml/train-0: no",
		events.ErrMalformed: "",
	} {
		w := &witness{TB: t}
		Deliver(w, events.Subscription{}, func(context.Context, events.Event) error { return err }, Sample(events.PodFailed))
		if w.failure != want {
			t.Errorf("got %q, want %q", w.failure, want)
		}
	}
}

func TestReadNamesABadLine(t *testing.T) {
	line, _ := json.Marshal(Sample(events.TaskFailed))
	path, good := filepath.Join(t.TempDir(), "events.jsonl"), fmt.Sprintf("\uFEFF%s\r\n\r\n%[1]s\n", line)
	for text, failure := range map[string]string{good: "", good + "{": "events.jsonl:4: malformed event"} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		w := &witness{TB: t}
		if got := Read(w, path); !strings.Contains(w.failure, failure) || failure == "" && len(got) != 2 {
			t.Errorf("read %d events, and failed with %q", len(got), w.failure)
		}
	}
}
