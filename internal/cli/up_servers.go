package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/gofrs/flock"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/embedded/disk"
	"github.com/taskwire/taskwire/internal/embedded/natsd"
	"github.com/taskwire/taskwire/internal/embedded/postgres"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// softMemoryLimit keeps the embedded NATS server's caches from growing unchecked. GOMEMLIMIT overrides it.
const softMemoryLimit = 1 << 30

// These are the servers' names, in logs and in readiness reports.
const (
	natsServer     = "nats"
	postgresServer = "postgres"
)

// servers is the NATS server and the Postgres that `up` uses. Each is the user's if its URL is given, and otherwise
// one that `up` runs itself.
type servers struct {
	dataDir    string
	natsListen string
	// nats.URL and databaseURL are empty if the user gave none, until start sets them.
	nats        journal.Config
	databaseURL string
	// deleteOldData makes the demo start from nothing. It applies only if `up` runs both servers itself.
	deleteOldData bool

	// start sets the rest.

	// clusterDir is the directory that holds this cluster's data. It is empty if both servers are the user's.
	clusterDir         string
	hasPrivatePostgres bool
	// own has the servers that `up` runs itself, by name.
	own map[string]ownServer
}

// lockDataDir creates the data directory and locks it against another `up`. It does nothing if both servers are the
// user's.
func (s *servers) lockDataDir() (unlock func(), err error) {
	if s.nats.URL != "" && s.databaseURL != "" {
		return func() {}, nil
	}

	if s.dataDir == "" {
		s.dataDir, err = defaultDataDir()
		if err != nil {
			return nil, err
		}
	}
	s.dataDir, err = filepath.Abs(s.dataDir)
	if err != nil {
		return nil, unwritableDataDirError(err)
	}
	if err := os.MkdirAll(s.dataDir, 0o755); err != nil {
		return nil, unwritableDataDirError(err)
	}

	lock := flock.New(filepath.Join(s.dataDir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, unwritableDataDirError(err)
	}
	if !locked {
		const fix = "stop it, or name another directory"
		return nil, usage.Errorf("--data-dir: another taskwire up is using %s: %s", s.dataDir, fix)
	}
	return func() { _ = lock.Unlock() }, nil
}

func defaultDataDir() (string, error) {
	if dataHome := os.Getenv("XDG_DATA_HOME"); dataHome != "" {
		return filepath.Join(dataHome, "taskwire"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", usage.Errorf("--data-dir: there is no home directory to default to: name a directory")
	}
	return filepath.Join(home, ".local", "share", "taskwire"), nil
}

func unwritableDataDirError(err error) error {
	return usage.Errorf("--data-dir: %w: name a directory that you can write to", err)
}

// start starts the servers that the user did not provide. Call stop afterwards, even if start fails.
func (s *servers) start(ctx context.Context, clusterID string, log zerolog.Logger) error {
	needsNATS := s.nats.URL == ""
	needsPostgres := s.databaseURL == ""
	if !needsNATS && !needsPostgres {
		return nil
	}

	// Each cluster has its own directory, so that switching kubeconfig contexts never mixes two clusters' data.
	s.clusterDir = filepath.Join(s.dataDir, "clusters", clusterID)
	if s.deleteOldData && needsNATS && needsPostgres {
		// If the last demo was killed, its Postgres may still be writing there.
		if err := postgres.AwaitExit(ctx, s.postgresDir(), log); err != nil {
			return err
		}
		if err := os.RemoveAll(s.clusterDir); err != nil {
			return usage.Errorf("--data-dir: %w: delete the last demo's data, or name another directory", err)
		}
	}

	// NATS cannot recover its store on a full disk, and the services would take the stream for lost.
	if err := disk.CheckRoom(s.dataDir); err != nil {
		return fmt.Errorf("--data-dir: %w: make room, or name another directory", err)
	}

	s.own = map[string]ownServer{}
	if needsNATS {
		if err := s.startNATS(ctx, log); err != nil {
			return err
		}
	}
	if needsPostgres {
		return s.startPostgres(ctx, log)
	}
	return nil
}

func (s *servers) startNATS(ctx context.Context, log zerolog.Logger) error {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(softMemoryLimit)
	}

	server, err := natsd.Start(ctx, natsd.Config{
		Dir:    filepath.Join(s.clusterDir, "nats"),
		Listen: s.natsListen,
		Log:    withServiceName(log, natsServer),
	})
	if errors.Is(err, natsd.ErrListen) {
		return usage.Errorf("--nats-listen: %w", err)
	}
	if err != nil {
		return err
	}

	s.own[natsServer] = server
	s.nats.URL = server.URL()
	return nil
}

func (s *servers) postgresDir() string { return filepath.Join(s.clusterDir, "postgres") }

func (s *servers) startPostgres(ctx context.Context, log zerolog.Logger) error {
	server, err := postgres.Start(ctx, postgres.Config{
		Dir: s.postgresDir(),
		Log: withServiceName(log, postgresServer),
	})
	if err != nil {
		return err
	}

	s.own[postgresServer] = server
	s.databaseURL = server.URL()
	s.hasPrivatePostgres = true
	return nil
}

// stop stops the servers that start started.
func (s *servers) stop() {
	for _, server := range s.own {
		server.Stop()
	}
}
