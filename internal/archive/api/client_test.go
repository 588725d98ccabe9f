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

// These tests point the client at things that are not an archiver. The archiver's own tests use it against a real one.

// errorFromListingTasks returns the error, if any, of making a client for server and asking it for a first task.
func errorFromListingTasks(t *testing.T, server string) error {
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

// serveFile starts a web server that has one file, and returns its URL.
func serveFile(t *testing.T, path, content string) string {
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
	const password = "hunter2"
	unusedAddress := testenv.FreeAddr(t)

	for _, tc := range []struct {
		name           string
		server         string
		want           string
		wantUsageError bool
	}{
		{
			name:           "no address",
			server:         "",
			want:           "not an HTTP address",
			wantUsageError: true,
		},
		{
			name:           "another scheme",
			server:         "nats://ada:" + password + "@" + unusedAddress,
			want:           "not an HTTP address",
			wantUsageError: true,
		},
		{
			name:   "nothing listens",
			server: "ada:" + password + "@" + unusedAddress,
			want:   "cannot reach an archiver",
		},
		{
			name:   "no such page",
			server: serveFile(t, "index.html", "hello"),
			want:   "it answered 404",
		},
		{
			name:   "HTML",
			server: serveFile(t, api.TasksPath, "<html>"),
			want:   "does not answer like a Taskwire archiver",
		},
		{
			name:   "other JSON",
			server: serveFile(t, api.TasksPath, `{"tasks": []}`),
			want:   "does not answer like a Taskwire archiver",
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			err := errorFromListingTasks(t, tc.server)
			if err == nil {
				t.Fatal("no error")
			}

			message := err.Error()
			if !strings.Contains(message, tc.want) || !strings.Contains(message, "--server") {
				t.Errorf("got %q, want it to say %q and name --server", message, tc.want)
			}
			if strings.Contains(message, password) {
				t.Errorf("the password is in %q", message)
			}
			if usage.Is(err) != tc.wantUsageError {
				t.Errorf("%q is a usage error: %v, want %v", message, usage.Is(err), tc.wantUsageError)
			}
		})
	}
}

func TestAnAnswerThatIsTooLargeIsRefusedAndNotCut(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(make([]byte, 64<<20+1))
	}))
	defer server.Close()
	client, err := api.NewClient(server.URL)
	if err != nil {
		t.Fatal(err)
	}

	file, err := client.UsageCSV(t.Context(), api.UsageQuery{})
	if err == nil || !strings.Contains(err.Error(), "over 64 MiB") {
		t.Errorf("got %d bytes and the error %v", len(file), err)
	}
}

// A proxy that drops the query string, or caches without it, gives the first page for ever.
func TestAPageThatRepeatsEndsTheList(t *testing.T) {
	const page = `{"items": [{}], "next": "same"}`
	tasks, _ := api.NewClient(serveFile(t, api.TasksPath, page))
	var listErr error
	for _, err := range tasks.Tasks(t.Context(), api.TaskQuery{Limit: 10}) {
		listErr = err
	}
	report, _ := api.NewClient(serveFile(t, api.UsagePath, page))
	_, usageErr := report.Usage(t.Context(), api.UsageQuery{Limit: 10})

	for _, err := range []error{listErr, usageErr} {
		if err == nil || !strings.Contains(err.Error(), "the same page") {
			t.Errorf("got %v", err)
		}
	}
}

func TestARequestThatIsTooLongIsNotBlamedOnTheAddress(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "431 Request Header Fields Too Large", http.StatusRequestHeaderFieldsTooLarge)
	}))
	defer server.Close()

	if err := errorFromListingTasks(t, server.URL); !strings.Contains(err.Error(), "the request is too long") {
		t.Errorf("got %v", err)
	}
}
