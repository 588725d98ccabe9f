package e2e

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
)

func TestUpRecoversFromAFullDiskAndStoresEachFailureOnce(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, kube.APIOnly())
	natsAddress := testenv.FreeAddr(t)
	up := start(t, "up", "--data-dir", t.TempDir(), "--nats-listen", natsAddress, "--kubeconfig", cluster.Kubeconfig)
	databaseURL := awaitDatabaseURL(t, up)
	readiness := func() string {
		text, _ := up.get("/readyz")
		return text
	}
	const countFailures = `
		SELECT count(*) || ' failures of ' || count(DISTINCT name) || ' pods'
		FROM taskwire.events
		WHERE type = 'taskwire.pod.failed'`

	before := cluster.runShortLivedPods(t, "before-", 10)
	awaitRow(t, databaseURL, countFailures, "10 failures of 10 pods")

	// Both servers fail: NATS at its next write, and Postgres at a write that the test asks for.
	free := testenv.FillDisk(t, up.PID())
	during := cluster.runShortLivedPods(t, "during-", 10)
	crashPostgres(t, databaseURL)
	awaitText(t, readiness, "nats: waiting for room on the disk")
	awaitText(t, readiness, "postgres: waiting for room on the disk")
	awaitText(t, up.Stderr, "file too large")

	free()
	after := cluster.runShortLivedPods(t, "after-", 10)
	up.awaitReady(t)
	awaitRow(t, databaseURL, countFailures, "30 failures of 30 pods")
	stream := subscribe(t, "nats://"+natsAddress)
	for _, pods := range []shortLivedPods{before, during, after} {
		pods.checkPublishedOnce(t, stream)
	}
	up.stopCleanly(t)
}

// awaitDatabaseURL returns the address of the private Postgres, from the banner.
func awaitDatabaseURL(t *testing.T, up service) string {
	t.Helper()
	awaitText(t, up.Stdout, "psql '")
	_, rest, _ := strings.Cut(up.Stdout(), "psql '")
	databaseURL, _, _ := strings.Cut(rest, "'")
	return databaseURL
}

// crashPostgres has a server whose disk is full write to its WAL. It may have crashed already.
func crashPostgres(t *testing.T, databaseURL string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), databaseURL)
	if err != nil {
		return
	}
	defer conn.Close(t.Context())
	if _, err := conn.Exec(t.Context(), "CREATE SCHEMA unwritten"); err == nil {
		t.Fatal("Postgres wrote to a full disk")
	}
}
