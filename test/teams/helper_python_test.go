package teams

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/testenv"
)

const (
	pythonBasePath = "/tools/taskwire"
	pythonToken    = "the-platform-teams-token"
)

// pythonRig runs an archiver and the Python example as processes, so that both can be killed.
type pythonRig struct {
	t           *testing.T
	client      *client
	databaseURL string
	db          *pgx.Conn
	address     string
	archiver    *testenv.Process

	python     string
	token      string
	sqliteFile string
	example    *testenv.Process
	// earlierLogs is what the examples that were killed had logged.
	earlierLogs string
}

func newPythonRig(t *testing.T) *pythonRig {
	t.Helper()
	python, err := exec.Command(filepath.Join(repoRoot, "scripts", "ensure-python")).Output()
	if err != nil {
		t.Fatalf("no Python; run `make tools`, which installs it: %v", err)
	}
	r := &pythonRig{
		t:           t,
		client:      startServerWithStream(t),
		databaseURL: testenv.Postgres(t),
		address:     testenv.FreeAddr(t),
		python:      strings.TrimSpace(string(python)),
		token:       pythonToken,
		sqliteFile:  filepath.Join(t.TempDir(), "tasks.db"),
	}
	r.db = must(pgx.Connect(t.Context(), r.databaseURL))(t)
	t.Cleanup(func() { _ = r.db.Close(t.Context()) })
	return r
}

func (r *pythonRig) startArchiver() {
	r.archiver = testenv.Start(r.t, "archiver",
		"--nats-url", r.client.url, "--database-url", r.databaseURL, "--listen", r.address,
		"--base-path", pythonBasePath, "--api-token", pythonToken,
	)
}

func (r *pythonRig) startExample() {
	// -S leaves only the standard library, and -B keeps the checkout clean.
	program := filepath.Join(repoRoot, "examples", "task-table-python", "main.py")
	cmd := exec.Command(r.python, "-S", "-B", program, r.sqliteFile)
	cmd.Env = append(os.Environ(),
		"TASKWIRE_SERVER=http://"+r.address+pythonBasePath,
		"TASKWIRE_TOKEN="+r.token,
		"no_proxy=*",
	)
	r.example = testenv.StartCmd(r.t, cmd)
}

func (r *pythonRig) killAndRestartExample() {
	r.example.Kill()
	r.earlierLogs += r.example.Stderr()
	r.startExample()
}

// awaitLoads waits until the examples have together loaded the present exactly so many times.
func (r *pythonRig) awaitLoads(want int) {
	r.t.Helper()
	awaitText(r.t, "the number of loads", fmt.Sprint(want), func() string {
		return fmt.Sprint(strings.Count(r.earlierLogs+r.example.Stderr(), "loaded the present"))
	})
}

// printRows is a Python program that prints the rows of a query on a SQLite file, as JSON objects in an array.
const printRows = `
import json, sqlite3, sys
db = sqlite3.connect(f"file:{sys.argv[1]}?mode=ro", uri=True)
db.row_factory = sqlite3.Row
print(json.dumps([dict(row) for row in db.execute(sys.argv[2])]))`

func (r *pythonRig) querySQLite(sql string) ([]map[string]any, error) {
	out, err := exec.Command(r.python, "-S", "-c", printRows, r.sqliteFile, sql).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, out)
	}
	var rows []map[string]any
	err = json.Unmarshal(out, &rows)
	return rows, err
}

// awaitProgress calls publish, and waits until the example's cursor has moved.
func (r *pythonRig) awaitProgress(publish func()) {
	r.t.Helper()
	const selectCursor = `SELECT cursor FROM position`
	var before []map[string]any
	testenv.Eventually(r.t, "the example's cursor", func() (err error) {
		before, err = r.querySQLite(selectCursor)
		return err
	})
	publish()
	testenv.Eventually(r.t, "the example's cursor to move", func() error {
		now, err := r.querySQLite(selectCursor)
		if err == nil && reflect.DeepEqual(now, before) {
			return fmt.Errorf("it is still %v", now)
		}
		return err
	})
}

// selectTasksAsJSON gives every column of the view but the whole cause, with times written as in events.
const selectTasksAsJSON = `
SELECT replace(jsonb_agg(to_jsonb(tasks) - 'cause' ORDER BY id COLLATE "C")::text, '+00:00"', 'Z"')
FROM taskwire.tasks
WHERE (SELECT stream_seq FROM taskwire.read_position) >= $1`

// awaitEqualTables waits until the archiver has read all that was published, and the example's table equals its view.
func (r *pythonRig) awaitEqualTables() {
	t := r.t
	t.Helper()
	lastSeq := r.client.stream().CachedInfo().State.LastSeq
	must(r.db.Exec(t.Context(), `SET timezone = 'UTC'`))(t)
	var want []map[string]any
	testenv.Eventually(t, "the archiver to catch up", func() error {
		var document string // It is NULL until then, which is an error.
		err := r.db.QueryRow(t.Context(), selectTasksAsJSON, pgx.QueryExecModeExec, lastSeq).Scan(&document)
		if err != nil {
			return err
		}
		return json.Unmarshal([]byte(document), &want)
	})

	testenv.Eventually(t, "the example's table to equal taskwire.tasks", func() error {
		got, err := r.querySQLite(`SELECT * FROM tasks ORDER BY id`)
		if err != nil {
			return err
		}
		if len(got) != len(want) {
			return fmt.Errorf("it has %d rows, want %d", len(got), len(want))
		}
		for i := range want {
			if !reflect.DeepEqual(got[i], want[i]) {
				return fmt.Errorf("it has\n%v\nwant\n%v", got[i], want[i])
			}
		}
		return nil
	})
}
