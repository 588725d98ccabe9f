package archiver_test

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

func (r *rig) wantUsageError(database, fix string) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), 30*time.Second)
	defer cancel()
	err := archiver.Run(ctx, archiver.Config{NATS: services.NATS{URL: r.nats.URL()}, DatabaseURL: database})
	if !usage.Is(err) || !strings.Contains(err.Error(), "--database-url") || !strings.Contains(err.Error(), fix) || strings.Contains(err.Error(), password) {
		r.t.Errorf("%s: got %v, want a usage error with %q and no password", database, err, fix)
	}
}

func TestAWrongDatabaseURLIsAUsageError(t *testing.T) {
	r := newRig(t)
	cfg, nobody := r.config(), testenv.FreeAddr(t)
	guest := cfg.Database + "_guest"
	r.admin(`CREATE ROLE ` + guest + ` LOGIN`)
	link := r.newRelay()
	link.up()
	for database, fix := range map[string]string{
		"": "is missing",
		"mysql://ada:" + password + "@" + nobody + "/db":                           "not a valid Postgres URL",
		"postgres://ada:" + password + "@127.0.0.1:port/db":                        "not a valid Postgres URL",
		"postgres://" + nobody + "/" + password + "@" + nobody + "/db":             "percent-encode",
		strings.Replace(link.url, "disable", password, 1):                          "not a valid Postgres URL",
		r.urlFor(cfg.User, cfg.Database) + "&colour=blue":                          "remove that parameter",
		r.urlFor("stranger", cfg.Database):                                         "user and password",
		r.urlFor(cfg.User, "absent"):                                               "CREATE DATABASE",
		r.urlFor(guest, cfg.Database):                                              "grant the role",
		strings.Replace(link.url, "disable", "require", 1):                         "change sslmode",
		strings.Replace(link.url, "disable", "verify-full&sslrootcert=/absent", 1): "cannot be read",
	} {
		r.wantUsageError(database, fix)
	}
}

func TestASchemaOfANewerOrUnknownVersionIsRefused(t *testing.T) {
	r := newRig(t)
	a := r.start()
	a.awaitReady(true)
	a.stop()
	r.sql(`INSERT INTO taskwire.schema_versions (version_id, is_applied) VALUES (9999, true)`)
	r.wantUsageError(r.database, "upgrade Taskwire")
	r.sql(`TRUNCATE taskwire.schema_versions`)
	r.wantUsageError(r.database, "DROP SCHEMA")
}

func TestARoleThatOwnsOnlyTheSchemaIsEnough(t *testing.T) {
	r := newRig(t)
	database := r.config().Database
	role := database + "_owner"
	r.sql(`CREATE ROLE ` + role + ` LOGIN; CREATE SCHEMA taskwire AUTHORIZATION ` + role)
	r.startOn(r.urlFor(role, database))
	r.publishAt("p", time.Now())
	r.await(totals, "1|1|1")
}
