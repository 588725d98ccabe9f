package api_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// The archiver's own tests cover the client against a real archiver.

func firstError(t *testing.T, server string) error {
	t.Helper()
	client, err := api.NewClient(server)
	if err != nil {
		return err
	}
	for _, err := range client.Tasks(t.Context(), api.TaskQuery{}) {
		return err
	}
	return nil
}

// website serves one file from disk.
func website(t *testing.T, path, content string) string {
	t.Helper()
	dir := t.TempDir()
	file := filepath.Join(dir, path)
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAWrongServerIsExplained(t *testing.T) {
	nobody := testenv.FreeAddr(t)
	for _, tc := range []struct {
		name, server, want string
		usage              bool
	}{
		{"empty", "", "not an HTTP address", true},
		{"another scheme", "nats://ada:hunter2@" + nobody, "not an HTTP address", true},
		{"nothing listens", "ada:hunter2@" + nobody, "cannot reach an archiver", false},
		{"no such page", website(t, "index.html", "hello"), "it answered 404", false},
		{"HTML", website(t, api.TasksPath, "<html>"), "does not answer like a Taskwire archiver", false},
		{"other JSON", website(t, api.TasksPath, `{"tasks": []}`), "does not answer like a Taskwire archiver", false},
	} {
		err := firstError(t, tc.server)
		if err == nil {
			t.Errorf("%s: no error", tc.name)
			continue
		}
		if said := err.Error(); !strings.Contains(said, tc.want) || !strings.Contains(said, "--server") || strings.Contains(said, "hunter2") || usage.Is(err) != tc.usage {
			t.Errorf("%s: got %q (usage error: %v), want %q", tc.name, said, usage.Is(err), tc.want)
		}
	}
}
