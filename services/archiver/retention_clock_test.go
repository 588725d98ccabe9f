package archiver_test

import (
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

func TestAnArchiverWhoseClockIsYearsAheadPrunesNothingEarly(t *testing.T) {
	h := newHarness(t)
	deleted := taskEvent("train", events.StateSucceeded)
	deleted.Data.Task.DeletedAt = second(5)
	h.publish(deleted)
	h.start()
	h.awaitRows("SELECT name FROM taskwire.tasks", "train")

	db, err := store.Open(h.databaseURL, zerolog.Nop())
	must(t, err)
	defer db.Close()
	removed, err := archiver.PruneAt(archiver.Retention{}, t.Context(), db, time.Now().AddDate(3, 0, 0))
	must(t, err)
	if len(removed) > 0 {
		t.Errorf("it removed %v", removed)
	}
}
