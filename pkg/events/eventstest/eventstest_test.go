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

// failureRecorder is a testing.TB that records a call of Fatalf instead of failing the test.
type failureRecorder struct {
	testing.TB
	failure string
}

func (r *failureRecorder) Fatalf(format string, args ...any) {
	r.failure = fmt.Sprintf(format, args...)
}

func TestDeliverFiltersAndRepeats(t *testing.T) {
	onlyPods := []events.Filter{{Kind: events.KindPod}}
	tests := []struct {
		name      string
		sub       events.Subscription
		wantVerbs string
	}{
		{
			name:      "a named subscription gets the repeats last and backwards",
			sub:       events.Subscription{Name: "team", Filters: onlyPods},
			wantVerbs: "running failed failed running",
		},
		{
			name:      "an ordered subscription gets each repeat at once",
			sub:       events.Subscription{Name: "team", Filters: onlyPods, Ordered: true},
			wantVerbs: "running running failed failed",
		},
		{
			name:      "the zero subscription gets everything in order",
			sub:       events.Subscription{},
			wantVerbs: "running running ready ready failed failed",
		},
		{
			name:      "a filter for another namespace matches nothing",
			sub:       events.Subscription{Filters: []events.Filter{events.Of(events.PodFailed).In("vision")}},
			wantVerbs: "",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var verbs []string
			handle := func(_ context.Context, event events.Event) error {
				verbs = append(verbs, event.Type.Verb())
				return nil
			}

			Deliver(t, test.sub, handle, Sample(events.PodRunning), Sample(events.NodeReady), Sample(events.PodFailed))

			if got := strings.Join(verbs, " "); got != test.wantVerbs {
				t.Errorf("got %q, want %q", got, test.wantVerbs)
			}
		})
	}
}

func TestDeliverFailsOnAHandlersErrorUnlessItIsErrMalformed(t *testing.T) {
	tests := []struct {
		handlerErr  error
		wantFailure string
	}{
		{handlerErr: errors.New("no"), wantFailure: "the handler failed on taskwire.pod.failed of ml/train-0: no"},
		{handlerErr: events.ErrMalformed, wantFailure: ""},
	}
	for _, test := range tests {
		recorder := &failureRecorder{TB: t}
		handle := func(context.Context, events.Event) error { return test.handlerErr }

		Deliver(recorder, events.Subscription{}, handle, Sample(events.PodFailed))

		if recorder.failure != test.wantFailure {
			t.Errorf("got %q, want %q", recorder.failure, test.wantFailure)
		}
	}
}

// writeEventsFile writes three lines and then suffix. The lines are two events and
// a blank line between them, with a byte order mark and mixed line endings.
func writeEventsFile(t *testing.T, suffix string) (path string) {
	t.Helper()
	event, err := json.Marshal(Sample(events.TaskFailed))
	if err != nil {
		t.Fatal(err)
	}
	text := "\uFEFF" + string(event) + "\r\n\r\n" + string(event) + "\n" + suffix
	path = filepath.Join(t.TempDir(), "events.jsonl")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestReadSkipsAByteOrderMarkAndBlankLines(t *testing.T) {
	if got := Read(t, writeEventsFile(t, "")); len(got) != 2 {
		t.Errorf("read %d events, want 2", len(got))
	}
}

func TestReadNamesABadLine(t *testing.T) {
	recorder := &failureRecorder{TB: t}
	Read(recorder, writeEventsFile(t, "{"))

	const want = "events.jsonl:4: malformed event"
	if !strings.Contains(recorder.failure, want) {
		t.Errorf("failed with %q, want %q", recorder.failure, want)
	}
}
