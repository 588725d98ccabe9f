package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/testenv"
)

// secret is part of every password, token and private value in these tests, so that one search finds any leak.
const secret = "s3cret"

// noError ends the test if err is not nil.
func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is noError for a call that also returns a value: data := must(os.ReadFile(path))(t).
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		noError(t, err)
		return value
	}
}

// tempFile writes a file that lasts as long as the test, and returns its path.
func tempFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	noError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// awaitText calls read until its result contains want.
func awaitText(t *testing.T, read func() string, want string) {
	t.Helper()
	testenv.Eventually(t, want, func() error {
		if got := read(); !strings.Contains(got, want) {
			return fmt.Errorf("only: %.2000s", got)
		}
		return nil
	})
}

// awaitRow waits until a query that selects one text value returns want.
func awaitRow(t *testing.T, databaseURL, query, want string) {
	t.Helper()
	testenv.Eventually(t, query, func() error {
		conn, err := pgx.Connect(t.Context(), databaseURL)
		if err != nil {
			return err
		}
		defer conn.Close(t.Context())

		var got string
		if err := conn.QueryRow(t.Context(), query).Scan(&got); err != nil {
			return err
		}
		if got != want {
			return fmt.Errorf("got %s, want %s", got, want)
		}
		return nil
	})
}
