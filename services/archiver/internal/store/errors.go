package store

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/taskwire/taskwire/internal/util/usage"
)

var (
	// ErrMoved says that the stored position is not the one expected: another
	// archiver has written, or the database was emptied or restored.
	ErrMoved = errors.New("the stored position has moved")
	// ErrNotFound says that there is no such record.
	ErrNotFound = errors.New("no such record")
)

// Refused reports that Postgres objects to the data itself, so that sending it
// again would be no use.
func Refused(err error) bool {
	return hasCode(err, "22", "23", "54") // data exception, constraint violation, program limit
}

// Away reports that the database is down, too busy or not migrated yet, as
// opposed to finding fault with a query.
func Away(err error) bool {
	const noTable = "42P01"
	return hasCode(err, noTable) || !Refused(err) && !hasCode(err, "42", "XX") // syntax or access, internal error
}

// hasCode reports whether a statement failed with one of the SQLSTATEs or classes.
func hasCode(err error, prefixes ...string) bool {
	pg, ok := errors.AsType[*pgconn.PgError](err)
	return ok && !connecting(err) && slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(pg.Code, p) })
}

func connecting(err error) bool { return errors.As(err, new(*pgconn.ConnectError)) }

// Diagnose turns an error that a wrong setting explains into a usage error, and
// returns any other as it is. It is for a first contact only: a database that
// worked and is now missing is being restored, and worth waiting for.
func Diagnose(err error) error {
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok {
		if fix := fixFor(pg, connecting(err)); fix != "" {
			return usage.Errorf("--database-url: Postgres says %q: %s", pg.Message, fix)
		}
		return err
	}
	if cert, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return usage.Errorf("--database-url: the server's certificate is not trusted (%w): correct the host name or sslrootcert", cert)
	}
	// pgx has no type for this one. With sslmode=prefer it is only the first of two tries.
	if err != nil && strings.HasSuffix(err.Error(), "server refused TLS connection") {
		return usage.Errorf("--database-url asks for TLS, which the server does not offer: turn it on there, or change sslmode")
	}
	return err
}

func fixFor(pg *pgconn.PgError, atLogin bool) string {
	// PgBouncer gives one code for everything, so only its words tell the cases apart.
	pooler := func(words string) bool { return pg.Code == "08P01" && strings.Contains(pg.Message, words) }
	switch {
	case strings.HasPrefix(pg.Code, "28"), pooler("authentication failed"), pooler("no such user"):
		return "give a user and password that may log in, like " + exampleURL
	case pg.Code == "3D000", pooler("no such database"):
		return "create it with CREATE DATABASE, or name one that exists"
	case pg.Code == "42501":
		return "grant the role CONNECT and CREATE on the database, or make it the owner of schema taskwire and all in it"
	case atLogin && (pg.Code == "42704" || pg.Code == "22023"), pooler("unsupported startup parameter"):
		return "correct or remove that parameter of the URL"
	}
	return ""
}
