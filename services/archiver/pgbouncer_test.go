package archiver_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver"
)

func TestReplicasWorkThroughPgBouncerAndMigrateOnce(t *testing.T) {
	h := newHarness(t)
	pooledURL := h.startPgBouncer()
	var replicas []*replica
	for range 4 {
		replicas = append(replicas, h.startOn(pooledURL))
	}
	h.publishSharedNode()
	h.publishTeam("ml")
	h.awaitArchived()

	migrations := 0
	for _, r := range replicas {
		r.awaitReady()
		migrations += r.log.count("migrated the database")
	}
	if migrations != 1 {
		t.Errorf("%d replicas migrated", migrations)
	}
	h.wantRows(`SELECT count(*) = count(DISTINCT version_id) FROM taskwire.schema_versions`, "t")
	// The schema's owner is not a superuser.
	h.wantRows(`
		SELECT rolsuper
		FROM pg_namespace JOIN pg_roles ON pg_roles.oid = nspowner
		WHERE nspname = 'taskwire'`,
		"f",
	)

	// Writing and reading work.
	h.wantRows(`SELECT (SELECT count(*) FROM taskwire.tasks), (SELECT count(*) FROM taskwire.set_aside)`, "2|0")
	newOpenAPIClient(replicas[0], "").wantAllRequestsAnswered("ml")

	// Pruning works.
	deleted := taskEvent("gone", events.StateSucceeded)
	deleted.Data.Task.DeletedAt = second(5)
	h.publish(deleted)
	h.awaitArchived()
	pruner := h.startWith(archiver.Config{DatabaseURL: pooledURL, Retention: shortestRetention})
	h.awaitRows(`SELECT count(*) FROM taskwire.tasks WHERE id = 'gone'`, "0")
	pruner.awaitMetric("prune_failures_total", 0)
}

// pgBouncerSettings is as strict as PgBouncer can be. It pools by transaction, has only two server connections, and
// resets the session after every transaction.
const pgBouncerSettings = `[databases]
%s = host=%s port=%s user=%s
[pgbouncer]
listen_addr = %s
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 2
server_reset_query_always = 1
`

// startPgBouncer starts a real PgBouncer in front of the test's database, and returns the URL that goes through it.
// That URL's role has no right but CREATE on the database.
func (h *harness) startPgBouncer() string {
	t := h.t
	t.Helper()
	program := findPgBouncer(t)
	database := h.databaseName()
	role := database + "_pooled"
	h.adminSQL(`CREATE ROLE ` + role + ` LOGIN NOSUPERUSER`)
	h.adminSQL(`GRANT CREATE ON DATABASE ` + database + ` TO ` + role)

	// PgBouncer may run as another user, to whom Postgres's Unix socket is closed. So it connects through the proxy.
	proxy := h.startPostgresProxy()
	serverHost, serverPort, _ := net.SplitHostPort(proxy.address)
	address := testenv.FreeAddr(t)
	listenHost, listenPort, _ := net.SplitHostPort(address)
	settings := fmt.Sprintf(pgBouncerSettings, database, serverHost, serverPort, role, listenHost, listenPort)
	if supportsPreparedStatements(program) {
		settings += "max_prepared_statements = 0\n"
	}
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "pgbouncer.ini"), []byte(settings), 0o644))

	cmd := exec.Command(program, "pgbouncer.ini")
	cmd.Dir = dir
	if os.Geteuid() == 0 {
		// PgBouncer refuses to run as root.
		cmd.Args = append(cmd.Args, "--user", "nobody")
	}
	process := testenv.StartCmd(t, cmd)
	t.Cleanup(func() { process.Signal(syscall.SIGQUIT) })

	pooledURL := fmt.Sprintf("postgres://%s@%s/%s?sslmode=disable", role, address, database)
	testenv.Eventually(t, "PgBouncer", func() error {
		_, err := queryText(t.Context(), pooledURL, "SELECT 1")
		return err
	})
	return pooledURL
}

// findPgBouncer returns the path of the program.
func findPgBouncer(t *testing.T) string {
	t.Helper()
	path, err := exec.Command("../../scripts/ensure-pgbouncer").Output()
	if err != nil {
		t.Fatalf("no PgBouncer; run `make tools`, which installs it: %v", err)
	}
	return strings.TrimSpace(string(path))
}

// supportsPreparedStatements reports whether PgBouncer is new enough to have the setting that turns them off.
func supportsPreparedStatements(program string) bool {
	version, _ := exec.Command(program, "--version").Output()
	return string(version) >= "PgBouncer 1.21"
}
