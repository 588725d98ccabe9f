// Package teams uses Taskwire as another team does: through pkg/events, the
// examples and a login of its own. The tests of pkg/events that need a server
// are here, so that its importers need no server's module.
package teams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/embedded/tooldir"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/pkg/events/eventstest"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/archiver"
)

// TestMain sets what parallel tests cannot. Setenv fails only for a bad name.
func TestMain(m *testing.M) {
	for _, who := range []string{"TASKWIRE", "OPERATOR", "ML", "VISION"} {
		_ = os.Setenv("NATS_"+who+"_PASSWORD", strings.ToLower(who)+"-password")
	}
	_ = os.Setenv("PATH", filepath.Join(tooldir.Path(), "nodejs", "bin")+":"+os.Getenv("PATH"))
	m.Run()
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// login is a connection to a server that has the stream.
type login struct {
	t   *testing.T
	url string
	nc  *nats.Conn
	js  jetstream.JetStream
}

func connect(t *testing.T, url string) *login {
	t.Helper()
	nc := must(nats.Connect(url, nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))(t)
	t.Cleanup(nc.Close)
	return &login{t, url, nc, must(jetstream.New(nc))(t)}
}

// newStream starts a server, with the stream as a service creates it.
func newStream(t *testing.T) *login {
	t.Helper()
	return connect(t, testenv.NATS(t).URL()).createStream()
}

func (l *login) createStream() *login {
	l.t.Helper()
	must(journal.Open(l.t.Context(), services.NATS{URL: l.url}, zerolog.Nop()))(l.t).Close()
	return l
}

func (l *login) stream() jetstream.Stream {
	l.t.Helper()
	return must(l.js.Stream(l.t.Context(), events.Stream))(l.t)
}

func (l *login) publish(all ...events.Event) {
	l.t.Helper()
	for _, e := range all {
		must(l.js.Publish(l.t.Context(), e.NATSSubject(), must(json.Marshal(e))(l.t)))(l.t)
	}
}

// fail publishes a failed pod for each of the names, which are also the events' ids.
func (l *login) fail(names string) {
	l.t.Helper()
	for name := range strings.FieldsSeq(names) {
		l.publish(named(name, events.PodFailed, "ml"))
	}
}

func named(name string, typ events.Type, namespace string) events.Event {
	e := eventstest.Sample(typ)
	if e.Data.Namespace = namespace; e.Data.Pod != nil {
		e.Data.Pod.Name = name
	} else if e.Data.Task != nil {
		e.Data.Task.Name = name
	}
	return events.New(name, typ, e.Time, e.Data)
}

// expire lets the server's own retention remove every message.
func (l *login) expire() {
	l.t.Helper()
	usual := l.stream().CachedInfo().Config
	brief := usual
	brief.MaxAge, brief.Duplicates = 100*time.Millisecond, 100*time.Millisecond
	must(l.js.UpdateStream(l.t.Context(), brief))(l.t)
	await(l.t, "the count of messages", "0", func() string { return fmt.Sprint(l.stream().CachedInfo().State.Msgs) })
	must(l.js.UpdateStream(l.t.Context(), usual))(l.t)
}

// awaitIdle waits until a named subscription exists and has dealt with everything.
func (l *login) awaitIdle(name string) {
	l.t.Helper()
	testenv.Eventually(l.t, name+" to be idle", func() error {
		consumer, err := l.js.Consumer(l.t.Context(), events.Stream, name)
		if err != nil {
			return err
		}
		if info := consumer.CachedInfo(); info.NumPending > 0 || info.NumAckPending > 0 {
			return fmt.Errorf("%d events wait, and %d are being handled", info.NumPending, info.NumAckPending)
		}
		return nil
	})
}

// archive is a running archiver, which wants a token.
type archive struct {
	events.Archive
	source *login
}

func (l *login) startArchiver() archive {
	l.t.Helper()
	cfg := archiver.Config{NATS: services.NATS{URL: l.url}, DatabaseURL: testenv.Postgres(l.t)}
	cfg.Mux, cfg.Access.Token = http.NewServeMux(), strings.Repeat("token", 8)
	server, done := httptest.NewServer(cfg.Mux), make(chan error)
	go func() { done <- archiver.Run(l.t.Context(), cfg) }()
	l.t.Cleanup(func() {
		server.Close()
		must(0, <-done)(l.t)
	})
	a := archive{events.Archive{URL: server.URL, Token: cfg.Access.Token}, l}
	a.awaitCaughtUp()
	return a
}

func (a archive) awaitCaughtUp() {
	t, end := a.source.t, a.source.stream().CachedInfo().State.LastSeq
	t.Helper()
	testenv.Eventually(t, "the archiver to catch up", func() error {
		at, err := a.Nodes(t.Context(), nil, func(context.Context, events.Data) error { return nil })
		if err == nil && at.Sequence < end {
			return fmt.Errorf("it is at %d of %d", at.Sequence, end)
		}
		return err
	})
}

func await(t *testing.T, what, want string, get func() string) {
	t.Helper()
	testenv.Eventually(t, what, func() error {
		if got := get(); got != want {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return nil
	})
}

// diary notes the ids that a handler is given, and what else happens to its subscription.
type diary struct {
	mu    sync.Mutex
	words []string
}

func (d *diary) note(word string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.words = append(d.words, word)
}

func (d *diary) String() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return strings.Join(d.words, " ")
}

func (d *diary) await(t *testing.T, want string) {
	t.Helper()
	await(t, "the subscriber", want, d.String)
}

// subscribe runs until stop is called or the test ends. then, if given, ends each handling.
func (l *login) subscribe(sub events.Subscription, d *diary, then ...events.Handler) (stop func()) {
	sub.OnError = func(err error) {
		switch l.t.Log(err); {
		case errors.Is(err, events.ErrMissed):
			d.note("MISSED")
		case errors.Is(err, events.ErrMalformed):
			d.note("SKIPPED")
		}
	}
	ctx, cancel := context.WithCancel(l.t.Context())
	done := make(chan error)
	go func() {
		done <- events.Subscribe(ctx, l.nc, sub, func(ctx context.Context, e events.Event) error {
			if d.note(e.ID); len(then) > 0 {
				return then[0](ctx, e)
			}
			return nil
		})
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			l.t.Errorf("the subscription ended with: %v", err)
		}
	})
	l.t.Cleanup(stop)
	return stop
}
