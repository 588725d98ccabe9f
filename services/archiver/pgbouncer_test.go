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

// pgbouncer starts a real one in transaction mode, and returns the URL by which a
// role with no right but CREATE reaches the rig's database through it. It is as
// strict as can be: two server connections, no prepared statements, and a
// session that is wiped after every transaction.
func (r *rig) pgbouncer() string {
	t := r.t
	t.Helper()
	found, err := exec.Command("../../scripts/ensure-pgbouncer").Output()
	if err != nil {
		t.Fatalf("no PgBouncer; run `make tools`, which installs it: %v", err)
	}
	database := r.config().Database
	role := database + "_pooled"
	r.admin(`CREATE ROLE ` + role + ` LOGIN NOSUPERUSER`)
	r.admin(`GRANT CREATE ON DATABASE ` + database + ` TO ` + role)
	link := r.newRelay() // Postgres's socket is closed to other users.
	link.up()
	address := testenv.FreeAddr(t)
	host, port, _ := net.SplitHostPort(address)
	_, serverPort, _ := net.SplitHostPort(link.address)
	settings := fmt.Sprintf(`[databases]
%s = host=%s port=%s user=%s
[pgbouncer]
listen_addr = %[2]s
listen_port = %[5]s
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 2
server_reset_query_always = 1
`, database, host, serverPort, role, port)
	program := strings.TrimSpace(string(found))
	if usage, _ := exec.Command(program, "--version").Output(); string(usage) >= "PgBouncer 1.21" {
		settings += "max_prepared_statements = 0\n" // Older ones have none anyway.
	}
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "pgbouncer.ini"), []byte(settings), 0o644))
	cmd := exec.Command(program, "pgbouncer.ini")
	cmd.Dir = dir
	if os.Geteuid() == 0 { // It refuses to stay root.
		cmd.Args = append(cmd.Args, "--user", "nobody")
	}
	process := testenv.StartCmd(t, cmd)
	t.Cleanup(func() { process.Signal(syscall.SIGQUIT) })
	url := fmt.Sprintf("postgres://%s@%s/%s?sslmode=disable", role, address, database)
	testenv.Eventually(t, "PgBouncer", func() error {
		_, err := query(t.Context(), url, "SELECT 1")
		return err
	})
	return url
}

func TestReplicasWorkThroughPgBouncerAndMigrateOnce(t *testing.T) {
	r := newRig(t)
	pooled := r.pgbouncer()
	replicas := []*replica{r.startOn(pooled), r.startOn(pooled), r.startOn(pooled), r.startOn(pooled)}
	r.publishSharedNode()
	r.publishTeam("ml")
	r.settle()

	migrated := 0
	for _, a := range replicas {
		a.awaitReady(true)
		migrated += a.logged("migrated the database")
	}
	replicas[0].reader("").askEverything("ml")
	if migrated != 1 {
		t.Errorf("%d replicas migrated", migrated)
	}
	r.want(`SELECT count(*) = count(DISTINCT version_id) FROM taskwire.schema_versions`, "t")
	r.want(`SELECT rolsuper FROM pg_namespace JOIN pg_roles ON pg_roles.oid = nspowner WHERE nspname = 'taskwire'`, "f")
	r.want(`SELECT (SELECT count(*) FROM taskwire.tasks), (SELECT count(*) FROM taskwire.set_aside)`, "2|0")

	gone := taskEvent("gone", events.StateSucceeded)
	gone.Data.Task.DeletedAt = at(5)
	r.publish(gone)
	r.settle()
	pruner := r.startWith(archiver.Config{DatabaseURL: pooled, Retention: archiver.Retention{Events: 1, Pods: 1, Tasks: 1}})
	r.await(`SELECT count(*) FROM taskwire.tasks WHERE id = 'gone'`, "0")
	pruner.awaitMetric("prune_failures_total", 0)
}
