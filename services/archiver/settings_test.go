package archiver_test

// This file tests which database URLs, roles and schemas the archiver accepts.

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/archiver"
)

// wantDatabaseURLRefused checks that an archiver stops with a usage error that names the flag and the fix, but does
// not show the password.
func (h *harness) wantDatabaseURLRefused(databaseURL, fix string) {
	h.t.Helper()
	// An archiver that took the mistake for an outage would wait forever.
	ctx, cancel := context.WithTimeout(h.t.Context(), 30*time.Second)
	defer cancel()
	err := archiver.Run(ctx, archiver.Config{NATS: services.NATS{URL: h.nats.URL()}, DatabaseURL: databaseURL})
	if !usage.Is(err) {
		h.t.Errorf("%s: got %v, want a usage error", databaseURL, err)
		return
	}

	message := err.Error()
	if !strings.Contains(message, "--database-url") || !strings.Contains(message, fix) {
		h.t.Errorf("%s: got %q, want it to have --database-url and %q", databaseURL, message, fix)
	}
	if strings.Contains(message, password) {
		h.t.Errorf("%s: the error shows the password: %s", databaseURL, message)
	}
}

func TestAWrongDatabaseURLIsAUsageError(t *testing.T) {
	h := newHarness(t)
	user, database := h.connConfig().User, h.databaseName()
	unusedAddress := testenv.FreeAddr(t)
	roleWithoutRights := database + "_guest"
	h.adminSQL(`CREATE ROLE ` + roleWithoutRights + ` LOGIN`)
	// sslmode is ignored on a Unix socket, so its cases go through the proxy, which uses TCP.
	proxy := h.startPostgresProxy()
	withSSLMode := func(mode string) string { return strings.Replace(proxy.url, "disable", mode, 1) }

	for _, tc := range []struct{ databaseURL, fix string }{
		{"", "is missing"},
		{"mysql://ada:" + password + "@" + unusedAddress + "/db", "not a valid Postgres URL"},
		{"postgres://ada:" + password + "@127.0.0.1:port/db", "not a valid Postgres URL"},
		// A slash in a password makes the text before it look like a host and a port.
		{"postgres://" + unusedAddress + "/" + password + "@" + unusedAddress + "/db", "percent-encode"},
		{withSSLMode(password), "not a valid Postgres URL"},
		{h.databaseURLFor(user, database) + "&colour=blue", "remove that parameter"},
		{h.databaseURLFor("stranger", database), "user and password"},
		{h.databaseURLFor(user, "absent"), "CREATE DATABASE"},
		{h.databaseURLFor(roleWithoutRights, database), "grant the role"},
		{withSSLMode("require"), "change sslmode"},
		{withSSLMode("verify-full&sslrootcert=/absent"), "cannot be read"},
	} {
		h.wantDatabaseURLRefused(tc.databaseURL, tc.fix)
	}
}

func TestASchemaOfANewerOrUnknownVersionIsRefused(t *testing.T) {
	h := newHarness(t)
	r := h.start()
	r.awaitReady()
	r.stop()

	h.sql(`INSERT INTO taskwire.schema_versions (version_id, is_applied) VALUES (9999, true)`)
	h.wantDatabaseURLRefused(h.databaseURL, "upgrade Taskwire")

	h.sql(`TRUNCATE taskwire.schema_versions`)
	h.wantDatabaseURLRefused(h.databaseURL, "DROP SCHEMA")
}

func TestARoleThatOwnsOnlyTheSchemaIsEnough(t *testing.T) {
	h := newHarness(t)
	role := h.databaseName() + "_owner"
	h.sql(`CREATE ROLE ` + role + ` LOGIN; CREATE SCHEMA taskwire AUTHORIZATION ` + role)
	h.startOn(h.databaseURLFor(role, h.databaseName()))

	// An event of today makes the archiver create a partition too.
	h.publish(podEventAt("p", time.Now()))
	h.awaitRows(selectTotals, "1|1|1")
}
