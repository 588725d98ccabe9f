package compat

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
)

// What a stored release's zip file holds. Postgres's own directory is left out,
// since only the major version that wrote it could open it.
const (
	storedDir  = "testdata/stored"
	dataName   = "data"
	dumpName   = "database.sql"
	rowsName   = "rows.jsonl"
	eventsName = "events.jsonl"
)

const (
	// identity is that of the cluster in every stored release.
	identity = "00000000-0000-4000-8000-000000000001"
	natsDir  = "clusters/" + identity + "/nats"
)

// forGood keeps a stored release from expiring, whenever it is opened.
var forGood = []string{"--retention", "876000h", "--keep-events", "36500d", "--keep-pods", "36500d", "--keep-tasks", "36500d"}

// start runs a service, and returns it and its HTTP address once it is ready.
func start(t *testing.T, args ...string) (process *testenv.Process, address string) {
	t.Helper()
	address = testenv.FreeAddr(t)
	process = testenv.Start(t, slices.Concat(args, forGood, []string{"--listen", address})...)
	testenv.Eventually(t, args[0]+" to be ready", func() error {
		resp, err := http.Get("http://" + address + "/readyz")
		if err != nil {
			return err
		}
		if resp.Body.Close(); resp.StatusCode != http.StatusOK {
			return errors.New(resp.Status)
		}
		return nil
	})
	return process, address
}

// up is a running "taskwire up".
type up struct {
	*testenv.Process
	t    *testing.T
	nats string
	// api is the address of its HTTP API.
	api string
}

func startUp(t *testing.T, c *kube.Cluster, dataDir, database, webhook string) up {
	t.Helper()
	nats := testenv.FreeAddr(t)
	process, api := start(t, "up",
		"--kubeconfig", c.Kubeconfig, "--cluster", "prod", "--data-dir", dataDir, "--database-url", database,
		"--nats-listen", nats, "--webhook-url", webhook, "--scheduling-grace", "1s", "--log-lines", "0")
	return up{Process: process, t: t, nats: nats, api: api}
}

func run(t *testing.T, args ...string) string {
	t.Helper()
	process := testenv.Start(t, args...)
	if code := process.Wait(); code != 0 {
		t.Fatalf("taskwire %s exited with %d", args, code)
	}
	return process.Stdout()
}

// follow returns a function that gives the stream's events so far, one a line.
func (u up) follow() func() string {
	return testenv.Start(u.t, "tail", "--from-start", "-o", "json", "--nats-url", u.nats).Stdout
}

func decodeAll(t *testing.T, lines string) (all []events.Event) {
	t.Helper()
	for line := range strings.Lines(lines[:strings.LastIndex(lines, "\n")+1]) {
		all = append(all, must(events.Decode([]byte(line)))(t))
	}
	return all
}

// awaitEvent waits for the first event of a type whose subject has a prefix.
func awaitEvent(t *testing.T, lines func() string, typ events.Type, prefix string) (found events.Event) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint(typ, " of ", prefix), func() error {
		for _, found = range decodeAll(t, lines()) {
			if found.Type == typ && strings.HasPrefix(found.Subject, prefix) {
				return nil
			}
		}
		return errors.New("it is not there")
	})
	return found
}

func connect(t *testing.T, database string) *pgx.Conn {
	t.Helper()
	conn := must(pgx.Connect(t.Context(), database))(t)
	t.Cleanup(func() { _ = conn.Close(t.Context()) })
	must(conn.Exec(t.Context(), "SET timezone = 'UTC'"))(t)
	return conn
}

// row is one row of a public view.
type row struct {
	View   string          `json:"view"`
	Values json.RawMessage `json:"values"`
}

// awaitRow waits for a view to have a row with some values. It may have more columns.
func awaitRow(t *testing.T, conn *pgx.Conn, want row) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprintf("the view %s to have %s", want.View, want.Values), func() error {
		query := "SELECT FROM " + pgx.Identifier{"taskwire", want.View}.Sanitize() + " v WHERE to_jsonb(v) @> $1::jsonb"
		return conn.QueryRow(t.Context(), query, string(want.Values)).Scan()
	})
}

func awaitArchived(t *testing.T, conn *pgx.Conn, e events.Event) {
	t.Helper()
	awaitRow(t, conn, row{"events", fmt.Appendf(nil, `{"id": %q}`, e.ID)})
}
