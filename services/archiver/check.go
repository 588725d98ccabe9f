package archiver

import (
	"context"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// Needs says what the archiver does in NATS, and so which permissions it needs.
func Needs() journal.Needs {
	return journal.Needs{Events: []string{journal.GapSubject}, SavesCursor: true}
}

// CheckDatabase logs in and checks that the archive can be kept there. It changes
// nothing. If the URL is valid it returns the server's address, even with an error.
func CheckDatabase(ctx context.Context, databaseURL string) (address string, err error) {
	db, err := store.Open(databaseURL, zerolog.Nop())
	if err != nil {
		return "", err
	}
	defer db.Close()
	return db.Address(), db.Check(ctx)
}
