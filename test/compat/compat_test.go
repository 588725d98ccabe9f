// Package compat holds every build to what earlier ones promised: see docs/compatibility.md.
package compat

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"strings"
	"testing"
)

const (
	eventsPackage = "github.com/taskwire/taskwire/pkg/events"
	root          = "../.."
)

var update = flag.Bool("update", false, "write the schema, and add what is new to the other promises; it removes none")

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func readLines(t *testing.T, path string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil && (!*update || !errors.Is(err, fs.ErrNotExist)) {
		t.Fatal(err)
	}
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
}

func writeLines(t *testing.T, path string, lines []string) {
	t.Helper()
	must(0, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644))(t)
}
