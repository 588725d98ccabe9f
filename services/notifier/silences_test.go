package notifier

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/pkg/events"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openTestStream(t *testing.T, url string) *journal.Stream {
	t.Helper()
	stream, err := journal.Open(t.Context(), journal.Config{URL: url}, testenv.Log(t))
	check(t, err)
	t.Cleanup(stream.Close)
	return stream
}

func silenceFor(id string, length time.Duration) alerting.Silence {
	return alerting.Silence{ID: id, Match: "true", Until: time.Now().Add(length)}
}

func wantSilences(t *testing.T, stream *journal.Stream, want ...string) {
	t.Helper()
	silences, err := Silences(t.Context(), stream)
	var got []string
	for _, silence := range silences {
		got = append(got, silence.ID)
	}
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("the silences are %q (%v), want %q", got, err, want)
	}
}

// runUntilSnapshot runs a notifier until it has read the stream and stored a snapshot.
func runUntilSnapshot(t *testing.T, url string, stream *journal.Stream) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	done := make(chan error, 1)
	go func() { done <- Run(ctx, Config{NATS: journal.Config{URL: url}}) }()

	testenv.Eventually(t, "a snapshot", func() error {
		namesByRole, err := stream.Snapshots(ctx)
		if len(namesByRole[journal.NotifierRole]) == 0 {
			return errors.Join(err, errors.New("there is none"))
		}
		return nil
	})
	stop()
	check(t, <-done)
}

// purge removes the messages on some subjects, as retention would.
func purge(t *testing.T, url, subjects string) {
	conn, err := nats.Connect(url)
	check(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	check(t, err)
	stream, err := js.Stream(t.Context(), events.Stream)
	check(t, err)
	check(t, stream.Purge(t.Context(), jetstream.WithPurgeSubject(subjects)))
}

func TestASilenceThatOutlivesItsMessageCanBeListedAndEnded(t *testing.T) {
	t.Parallel()
	url := testenv.NATS(t).URL()
	stream := openTestStream(t, url)
	check(t, PutSilence(t.Context(), stream, silenceFor("old", time.Hour)))
	// A notifier's first snapshot follows its first batch of messages, which may be too early to hold the silence.
	// Its own record of the silence then follows on the stream.
	runUntilSnapshot(t, url, stream)
	purge(t, url, "_taskwire.silences.>")
	wantSilences(t, stream, "old")

	// The notifier has stopped, so it knows of neither change.
	check(t, PutSilence(t.Context(), stream, silenceFor("new", 2*time.Hour)))
	wantSilences(t, stream, "old", "new")
	check(t, PutSilence(t.Context(), stream, alerting.Silence{ID: "old"}))
	wantSilences(t, stream, "new")
}

func TestSilencesAreLimitedInSizeAndNumber(t *testing.T) {
	t.Parallel()
	stream := openTestStream(t, testenv.NATS(t).URL())
	wantRefusal := func(silence alerting.Silence, want string) {
		t.Helper()
		if err := PutSilence(t.Context(), stream, silence); !usage.Is(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	long := silenceFor("long", time.Hour)
	long.Match = `namespace == "` + strings.Repeat("x", 40_000) + `"`
	wantRefusal(long, "longer than 32 KiB")

	storeMany := func(count int, match string) {
		writer, err := stream.Follow(silenceRole, activeSilences{}).Lead(t.Context(), alwaysLead)
		check(t, err)
		defer writer.Close(t.Context(), nil)
		for i := range count {
			silence := silenceFor(fmt.Sprint(i), time.Hour)
			silence.Match = match
			writer.Append([]record.Record{{Private: silence}}, nil)
		}
	}
	storeMany(32, strings.Repeat(" ", 32<<10))
	wantRefusal(silenceFor("one-more", time.Hour), "more than 1 MiB")

	storeMany(1000, "true")
	wantRefusal(silenceFor("one-more", time.Hour), "1000 silences are in force")

	check(t, PutSilence(t.Context(), stream, alerting.Silence{ID: "0"}))
}
