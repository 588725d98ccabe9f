package archiver

import (
	"context"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// Needs is what the archiver does in NATS.
func Needs() journal.Needs {
	return journal.Needs{Events: []string{journal.GapSubject}, SavesCursor: true}
}

// CheckDatabase logs in, and sees whether the archive can be kept there. It
// returns the server's address, if the URL has one, and changes nothing.
func CheckDatabase(ctx context.Context, databaseURL string) (address string, err error) {
	db, err := store.Open(databaseURL, zerolog.Nop())
	if err != nil {
		return "", err
	}
	defer db.Close()
	return db.Address(), db.Check(ctx)
}
