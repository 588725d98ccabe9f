package deploy

import (
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/testenv"
)

func TestCheckDoesNotPassAServiceWithNothingToTry(t *testing.T) {
	t.Parallel()
	runTaskwire(t, exitUsage, nil, "check", "watcher")
	runTaskwire(t, exitUsage, nil, "check", "archiver")
}

func TestCheckNamesWhatTheArchiverLacks(t *testing.T) {
	t.Parallel()
	adminURL := testenv.Postgres(t)
	admin := must(pgx.Connect(t.Context(), adminURL))(t)
	defer admin.Close(t.Context())

	// Tests share a Postgres server and its roles, so the role takes the database's unique name.
	database := admin.Config().Database
	role := database
	must(admin.Exec(t.Context(), "CREATE ROLE "+role+" LOGIN"))(t)
	roleURL := withUser(t, adminURL, role)
	check := func(wantCode int, flags ...string) string {
		args := append([]string{"check", "archiver", "--database-url", roleURL}, flags...)
		return runTaskwire(t, wantCode, nil, args...)
	}

	// The role may not create its schema, until it gets the grant that check prints.
	grant := "GRANT CREATE ON DATABASE " + database + " TO " + role
	checkContains(t, check(exitFailure), "missing permission: "+grant)
	must(admin.Exec(t.Context(), grant))(t)
	checkContains(t, check(exitOK), "ok Postgres at")

	// Off loopback, the archiver needs a way to log in.
	checkContains(t, check(exitUsage, "--listen", ":8470"), "FAILED the archiver's settings", "--api-token")

	// The schema exists, but belongs to another role.
	must(admin.Exec(t.Context(), "CREATE SCHEMA taskwire"))(t)
	checkContains(t, check(exitFailure), "missing permission: ALTER SCHEMA taskwire OWNER TO "+role)
}

// withUser returns a Postgres URL that logs in as another user.
func withUser(t *testing.T, databaseURL, user string) string {
	t.Helper()
	parsed := must(url.Parse(databaseURL))(t)
	query := parsed.Query()
	query.Set("user", user)
	parsed.User = nil
	parsed.RawQuery = query.Encode()
	return parsed.String()
}
