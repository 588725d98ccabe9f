// Package teams tests Taskwire the way another team uses it: through pkg/events,
// the programs in examples/, and a NATS login of its own.
//
// The tests of pkg/events that need a server are here and not beside it, so that
// its importers do not depend on the server's module. Start with subscribe_test.go.
// The helpers are in the files named helper_*_test.go.
package teams

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/embedded/tooldir"
	"github.com/taskwire/taskwire/internal/testenv"
)

const repoRoot = "../.."

// TestMain sets the environment, which parallel tests may not do themselves.
// Setenv's errors are ignored, since it fails only for a bad name.
func TestMain(m *testing.M) {
	// deploy/nats/teams.conf takes its passwords from these variables.
	for _, role := range []string{"taskwire", "operator", "ml", "vision"} {
		_ = os.Setenv("NATS_"+strings.ToUpper(role)+"_PASSWORD", passwordOf(role))
	}
	// The Node.js example runs with the node that scripts/ensure-node installs.
	_ = os.Setenv("PATH", filepath.Join(tooldir.Path(), "nodejs", "bin")+":"+os.Getenv("PATH"))
	m.Run()
}

func passwordOf(role string) string {
	return role + "-password"
}

// must returns a call's value, or fails the test if the call returned an error:
//
//	text := must(os.ReadFile(path))(t)
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

// check fails the test if there is an error.
func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// awaitText waits until get returns want. what names the text in a failure.
func awaitText(t *testing.T, what, want string, get func() string) {
	t.Helper()
	testenv.Eventually(t, what, func() error {
		if got := get(); got != want {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return nil
	})
}
