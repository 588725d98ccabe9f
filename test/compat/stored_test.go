package compat

import (
	"archive/zip"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/embedded/natsd"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestWhatEachReleaseStoredStillOpens(t *testing.T) {
	if *store != "" && !t.Run("store", func(t *testing.T) { storeRelease(t, *store) }) {
		return
	}
	releases := must(filepath.Glob(storedDir + "/*.zip"))(t)
	if len(releases) == 0 {
		t.Fatalf("there is nothing in %s", storedDir)
	}
	c := kube.Start(t, kube.APIOnly())
	c.SetIdentity(t, identity)
	for _, path := range releases {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".zip"), func(t *testing.T) {
			checkStoredRows(t, path)
			t.Run("the services go on where they stopped", func(t *testing.T) { checkResumption(t, c, unzip(t, path)) })
			t.Run("and from the stream alone", func(t *testing.T) {
				checkResumption(t, c, unzipWithoutSnapshots(t, path))
			})
		})
	}
}

// checkStoredRows checks that a stored release's rows come back, both from its dump and from its stream.
func checkStoredRows(t *testing.T, path string) {
	t.Run("the dump migrates and keeps its rows", func(t *testing.T) {
		dir := unzip(t, path)
		checkRows(t, dir, restore(t, dir))
	})
	t.Run("the stream refills an empty database", func(t *testing.T) {
		checkRows(t, unzip(t, path), testenv.Postgres(t))
	})
}

func unzip(t *testing.T, path string) (dir string) {
	t.Helper()
	files, dir := must(zip.OpenReader(path))(t), t.TempDir()
	defer files.Close()
	must(0, os.CopyFS(dir, files))(t)
	return dir
}

func unzipWithoutSnapshots(t *testing.T, path string) (dir string) {
	t.Helper()
	dir = unzip(t, path)
	snapshots := filepath.Join(dir, dataName, natsDir, "jetstream/$G/streams/OBJ_TASKWIRE_SNAPSHOTS")
	must(0, os.Rename(snapshots, filepath.Join(dir, "unused")))(t)
	return dir
}

func restore(t *testing.T, dir string) (database string) {
	t.Helper()
	database = testenv.Postgres(t)
	must(connect(t, database).Exec(t.Context(), string(must(os.ReadFile(filepath.Join(dir, dumpName)))(t))))(t)
	return database
}

// startArchiver runs an archiver alone on a data directory's stream, so that nothing new happens.
func startArchiver(t *testing.T, dir, database string) (natsURL string) {
	t.Helper()
	nats := must(natsd.Start(t.Context(), natsd.Config{Dir: filepath.Join(dir, dataName, natsDir), Listen: "127.0.0.1:0", Log: zerolog.Nop()}))(t)
	t.Cleanup(nats.Stop)
	start(t, "archiver", "--nats-url", nats.URL(), "--database-url", database)
	return nats.URL()
}

func checkRows(t *testing.T, dir, database string) {
	startArchiver(t, dir, database)
	conn := connect(t, database)
	for _, line := range readLines(t, filepath.Join(dir, rowsName)) {
		var want row
		must(0, json.Unmarshal([]byte(line), &want))(t)
		awaitRow(t, conn, want)
	}
}

// checkResumption opens the data on a cluster from which everything has vanished.
// Only services that have recovered their state can say what is gone.
func checkResumption(t *testing.T, c *kube.Cluster, dir string) {
	stored, database := string(must(os.ReadFile(filepath.Join(dir, eventsName)))(t)), restore(t, dir)
	webhook, posted := listen(t)
	u := startUp(t, c, filepath.Join(dir, dataName), database, webhook)
	stream, conn, before := u.follow(), connect(t, database), decodeAll(t, stored)

	for prefix, typ := range map[string]events.Type{inSnapshot: events.PodDeleted, afterSnapshot: events.PodDeleted, "gpu-1": events.NodeDeleted} {
		var last events.Event
		for _, e := range before {
			if e.Type.Kind() == typ.Kind() && strings.HasPrefix(e.Subject, prefix) {
				last = e
			}
		}
		gone := awaitEvent(t, stream, typ, prefix)
		if gone.Subject != last.Subject || gone.Data.Revision <= last.Data.Revision || gone.Data.Task != nil && gone.Data.Task.ID != last.Data.Task.ID {
			t.Errorf("the watcher's %+v does not follow the stored %+v", gone, last)
		}
		awaitArchived(t, conn, gone)
	}
	opened := awaitEvent(t, func() string { return stored }, events.AlertOpened, alerted)
	if resolved := awaitEvent(t, posted, events.AlertResolved, alerted); resolved.Data.Alert.ID != opened.Data.Alert.ID {
		t.Errorf("the notifier resolved %s, not the stored %s", resolved.Data.Alert.ID, opened.Data.Alert.ID)
	}
	checkNothingSkippedOrRepeated(t, u, stored, stream(), posted())
}

// checkNothingSkippedOrRepeated compares the stored events with those that the stream and the webhook have now.
func checkNothingSkippedOrRepeated(t *testing.T, u up, stored, stream, posted string) {
	t.Helper()
	// This stream reaches back to the start, so nothing else would show a snapshot that cannot be read.
	for line := range strings.Lines(u.Stderr()) {
		if strings.Contains(line, "passed over") {
			t.Error(line)
		}
	}
	since, whole := strings.CutPrefix(stream, stored)
	if !whole {
		t.Fatal("the stream does not begin with the stored events")
	}
	before := decodeAll(t, stored)
	for _, e := range decodeAll(t, since+posted) {
		if slices.ContainsFunc(before, func(old events.Event) bool { return old.ID == e.ID }) {
			t.Errorf("%s of %s was published or posted again", e.Type, e.Subject)
		}
		if e.Type == events.WatcherGap && slices.Contains([]string{"stream", "database"}, e.Data.Watcher.Gap.Resource) {
			t.Errorf("stored data was taken for lost: %s", e.Data.Watcher.Gap.Reason)
		}
	}
}

// listen is a webhook. posted gives its events so far, one a line.
func listen(t *testing.T) (url string, posted func() string) {
	var mu sync.Mutex
	var lines string
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			mu.Lock()
			defer mu.Unlock()
			lines += strings.TrimSpace(string(body)) + "\n"
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, func() string {
		mu.Lock()
		defer mu.Unlock()
		return lines
	}
}
