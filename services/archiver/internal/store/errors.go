package store

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/taskwire/taskwire/internal/util/usage"
)

var (
	// ErrPositionMoved says that the stored position is not the one expected:
	// another archiver has written, or the database was emptied or restored.
	ErrPositionMoved = errors.New("the stored position has moved")
	// ErrNotFound says that there is no such record.
	ErrNotFound = errors.New("no such record")
	// ErrNoSuchInterruption says that a task is on record, but has no interruption of that number.
	ErrNoSuchInterruption = errors.New("no such interruption")

	errReportTooLarge = errors.New("the report has too many tasks")
)

// These are Postgres's error codes (SQLSTATEs). A class is the first two characters of a code.
const (
	classCardinalityViolation = "21"
	classDataException        = "22"
	classConstraintViolation  = "23"
	classInvalidAuthorization = "28"
	classSyntaxOrAccess       = "42"
	classProgramLimit         = "54"
	classInternalError        = "XX"

	codeProtocolViolation     = "08P01"
	codeInvalidParameterValue = "22023"
	codeUndefinedDatabase     = "3D000"
	codeInsufficientPrivilege = "42501"
	codeUndefinedObject       = "42704"
	codeUndefinedTable        = "42P01"
)

// IsDataError reports whether Postgres refused the data itself, so that sending it
// again would fail again.
func IsDataError(err error) bool {
	return hasCode(err, classCardinalityViolation, classDataException, classConstraintViolation, classProgramLimit)
}

// IsTooLarge reports whether a query was given up because of the size of its answer.
func IsTooLarge(err error) bool {
	return errors.Is(err, errReportTooLarge) || errors.As(err, new(*pgproto3.ExceededMaxBodyLenErr))
}

// IsUnavailable reports whether err means that the database is down, too busy or
// not migrated yet, and not that something is wrong with the query.
func IsUnavailable(err error) bool {
	if hasCode(err, codeUndefinedTable) {
		return true
	}
	queryIsWrong := IsDataError(err) || hasCode(err, classSyntaxOrAccess, classInternalError)
	return !queryIsWrong
}

// hasCode reports whether a statement failed with one of the codes or classes. A
// failure to connect never counts, whatever its code.
func hasCode(err error, codes ...string) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || isConnectError(err) {
		return false
	}
	return slices.ContainsFunc(codes, func(code string) bool { return strings.HasPrefix(pgErr.Code, code) })
}

func isConnectError(err error) bool {
	return errors.As(err, new(*pgconn.ConnectError))
}

// Diagnose turns an error that a wrong setting explains into a usage error, and
// returns any other unchanged. Use it only on the first contact with the database:
// one that has worked and is then missing is being restored, and is worth waiting for.
func Diagnose(err error) error {
	if err == nil {
		return nil
	}
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		fix := suggestFix(pgErr, isConnectError(err))
		if fix == "" {
			return err
		}
		return usage.Errorf("--database-url: Postgres says %q: %s", pgErr.Message, fix)
	}
	if certErr, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return usage.Errorf("--database-url: the server's certificate is not trusted (%w): "+
			"correct the host name or sslrootcert", certErr)
	}
	// pgx has no type for this error. It must be the end of the message: with
	// sslmode=prefer, TLS is only the first of two tries.
	if strings.HasSuffix(err.Error(), "server refused TLS connection") {
		return usage.Errorf("--database-url asks for TLS, which the server does not offer: " +
			"turn it on there, or change sslmode")
	}
	return err
}

// suggestFix says what the user should change, or "" if no setting explains the error.
func suggestFix(err *pgconn.PgError, whileConnecting bool) string {
	// PgBouncer uses one code for everything, so only its message tells the cases apart.
	pgBouncerSays := func(words string) bool {
		return err.Code == codeProtocolViolation && strings.Contains(err.Message, words)
	}
	loginRefused := strings.HasPrefix(err.Code, classInvalidAuthorization)
	badParameter := err.Code == codeUndefinedObject || err.Code == codeInvalidParameterValue

	switch {
	case loginRefused, pgBouncerSays("authentication failed"), pgBouncerSays("no such user"):
		return "give a user and password that may log in, like " + exampleURL
	case err.Code == codeUndefinedDatabase, pgBouncerSays("no such database"):
		return "create it with CREATE DATABASE, or name one that exists"
	case err.Code == codeInsufficientPrivilege:
		return "grant the role CONNECT and CREATE on the database, " +
			"or make it the owner of schema taskwire and all in it"
	case whileConnecting && badParameter, pgBouncerSays("unsupported startup parameter"):
		return "correct or remove that parameter of the URL"
	}
	return ""
}
