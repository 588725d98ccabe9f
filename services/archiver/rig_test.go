package archiver_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/archiver"
)

// rig is a real stream and a real database.
type rig struct {
	t        *testing.T
	nats     *testenv.NATSServer
	js       jetstream.JetStream
	database string
	// natsURL is what archivers are given.
	natsURL string
	// last is the sequence of the last message published.
	last uint64
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{t: t, nats: testenv.NATS(t), database: testenv.Postgres(t)}
	r.natsURL = r.nats.URL()
	nc, err := nats.Connect(r.nats.URL(), nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond))
	must(t, err)
	t.Cleanup(nc.Close)
	r.js, err = jetstream.New(nc)
	must(t, err)
	r.createStream()
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) createStream() {
	r.t.Helper()
	stream, err := journal.Open(r.t.Context(), services.NATS{URL: r.nats.URL()}, zerolog.Nop())
	must(r.t, err)
	stream.Close()
}

func (r *rig) publish(all ...events.Event) {
	r.t.Helper()
	for _, e := range all {
		r.publishEdited(e)
	}
}

// publishEdited replaces pairs of strings in the JSON, to send what Go's encoder would not.
func (r *rig) publishEdited(e events.Event, oldNew ...string) {
	r.t.Helper()
	body, err := json.Marshal(e)
	must(r.t, err)
	r.publishRaw(e.NATSSubject(), strings.NewReplacer(oldNew...).Replace(string(body)))
}

func (r *rig) publishRaw(subject, body string) {
	r.t.Helper()
	ack, err := r.js.Publish(r.t.Context(), subject, []byte(body))
	must(r.t, err)
	r.last = ack.Sequence
}

// query gives the answer as psql -At would, with "-" for NULL.
func query(ctx context.Context, database, sql string) (string, error) {
	conn, err := pgx.Connect(ctx, database)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close(ctx) }()
	results, err := conn.PgConn().Exec(ctx, "SET timezone = 'UTC'; "+sql).ReadAll()
	if err != nil {
		return "", err
	}
	var lines []string
	for _, row := range results[len(results)-1].Rows {
		for i := range row {
			if row[i] == nil {
				row[i] = []byte("-")
			}
		}
		lines = append(lines, string(bytes.Join(row, []byte("|"))))
	}
	return strings.Join(lines, "\n"), nil
}

func (r *rig) sql(sql string) string {
	r.t.Helper()
	got, err := query(r.t.Context(), r.database, sql)
	must(r.t, err)
	return got
}

// admin runs one statement from outside the test's database.
func (r *rig) admin(sql string) {
	r.t.Helper()
	cfg := r.config()
	cfg.Database = "postgres"
	conn, err := pgx.ConnectConfig(r.t.Context(), cfg)
	must(r.t, err)
	defer func() { _ = conn.Close(r.t.Context()) }()
	_, err = conn.Exec(r.t.Context(), sql)
	must(r.t, err)
}

func (r *rig) config() *pgx.ConnConfig {
	r.t.Helper()
	cfg, err := pgx.ParseConfig(r.database)
	must(r.t, err)
	return cfg
}

// urlFor is the test server's address with another user or database.
func (r *rig) urlFor(user, database string) string {
	cfg := r.config()
	return fmt.Sprintf("postgres://%s:%s@/%s?host=%s&port=%d", user, password, database, cfg.Host, cfg.Port)
}

const password = "hunter2"

func (r *rig) want(sql string, lines ...string) {
	r.t.Helper()
	if got, want := r.sql(sql), strings.Join(lines, "\n"); got != want {
		r.t.Errorf("%s\ngot:\n%s\nwant:\n%s", sql, got, want)
	}
}

func (r *rig) await(sql, want string) {
	r.t.Helper()
	testenv.Eventually(r.t, sql, func() error {
		got, err := query(r.t.Context(), r.database, sql)
		if err == nil && got != want {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return err
	})
}

// settle waits until all that was published has been dealt with.
func (r *rig) settle() {
	r.t.Helper()
	stream, err := r.js.Stream(r.t.Context(), events.Stream)
	must(r.t, err)
	r.await(fmt.Sprint("SELECT stamp >= ", stream.CachedInfo().State.LastTime.UnixNano(), " FROM taskwire.read_position"), "t")
}

// replica is one running archiver.
type replica struct {
	t       *testing.T
	url     string
	client  *api.Client
	metrics *prometheus.Registry
	check   atomic.Pointer[func() error]
	// stop fails the test unless Run returns nil.
	stop func()

	mu   sync.Mutex
	said []string
}

func (r *rig) start() *replica { return r.startOn(r.database) }

func (r *rig) startOn(database string) *replica {
	return r.startWith(archiver.Config{DatabaseURL: database})
}

func (r *rig) startWith(cfg archiver.Config) *replica {
	t := r.t
	t.Helper()
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	client, err := api.NewClient(server.URL)
	must(t, err)
	a := &replica{t: t, url: server.URL, client: client, metrics: prometheus.NewRegistry()}
	cfg.NATS.URL = r.natsURL
	cfg.Env = services.Env{
		Log: testenv.Log(t).Level(zerolog.InfoLevel).Hook(a), Metrics: a.metrics, Mux: mux,
		Ready: func(check func() error) { a.check.Store(&check) },
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := archiver.Run(ctx, cfg); err != nil {
			t.Errorf("Run: %v", err)
		}
	}()
	a.stop = func() {
		cancel()
		<-done
	}
	t.Cleanup(a.stop)
	testenv.Eventually(t, "a readiness check", func() error {
		if a.check.Load() == nil {
			return errors.New("none yet")
		}
		return nil
	})
	return a
}

// Run is a zerolog hook.
func (a *replica) Run(_ *zerolog.Event, _ zerolog.Level, message string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.said = append(a.said, message)
}

// logged counts the log lines that begin with prefix.
func (a *replica) logged(prefix string) (n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, message := range a.said {
		if strings.HasPrefix(message, prefix) {
			n++
		}
	}
	return n
}

func (a *replica) awaitReady(want bool) {
	a.t.Helper()
	testenv.Eventually(a.t, fmt.Sprint("readiness to be ", want), func() error {
		if err := (*a.check.Load())(); (err == nil) != want {
			return errors.Join(errors.New("it is not"), err)
		}
		return nil
	})
}

// metric takes a name, and then the values of its labels after spaces.
func (a *replica) metric(name string) float64 {
	a.t.Helper()
	families, err := a.metrics.Gather()
	must(a.t, err)
	for _, family := range families {
		for _, m := range family.Metric {
			full := family.GetName()
			for _, label := range m.Label {
				full += " " + label.GetValue()
			}
			if full == "taskwire_archiver_"+name {
				return m.GetCounter().GetValue() + m.GetGauge().GetValue()
			}
		}
	}
	a.t.Fatalf("no metric %s", name)
	return 0
}

func (a *replica) awaitMetric(name string, want float64) {
	a.t.Helper()
	testenv.Eventually(a.t, name, func() error {
		if got := a.metric(name); got != want {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return nil
	})
}

// get decodes the answer into body and returns its status.
func (a *replica) get(path string, body any) int {
	a.t.Helper()
	resp, err := http.Get(a.url + path)
	must(a.t, err)
	defer func() { _ = resp.Body.Close() }()
	raw, err := io.ReadAll(resp.Body)
	must(a.t, err)
	if err := json.Unmarshal(raw, body); err != nil {
		a.t.Fatalf("GET %s: %v in %s", path, err, raw)
	}
	return resp.StatusCode
}
