package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/gofrs/flock"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/embedded/natsd"
	"github.com/taskwire/taskwire/internal/embedded/postgres"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/services"
)

// softMemoryLimit keeps the embedded NATS server's caches from growing unchecked.
const softMemoryLimit = 1 << 30

// servers is the NATS and the Postgres of "up": the user's, or its own.
type servers struct {
	dataDir, natsListen string
	nats                services.NATS
	databaseURL         string
	// afresh deletes the last run's data, if both servers are our own. It is for the demo.
	afresh bool

	clusterDir      string
	privateDatabase bool
}

// natsForChecks stands in for the embedded server's address until there is one.
func (s *servers) natsForChecks() services.NATS {
	cfg := s.nats
	cfg.URL = cmp.Or(cfg.URL, defaultNATS)
	return cfg
}

// lock takes the data directory, if one is needed.
func (s *servers) lock() (unlock func(), err error) {
	if s.nats.URL != "" && s.databaseURL != "" {
		return func() {}, nil
	}
	if s.dataDir == "" {
		home, err := os.UserHomeDir()
		if err != nil && os.Getenv("XDG_DATA_HOME") == "" {
			return nil, usage.Errorf("--data-dir: there is no home directory to default to: name a directory")
		}
		s.dataDir = filepath.Join(cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share")), "taskwire")
	}
	if s.dataDir, err = filepath.Abs(s.dataDir); err == nil {
		err = os.MkdirAll(s.dataDir, 0o755)
	}
	lock, locked := flock.New(filepath.Join(s.dataDir, "lock")), false
	if err == nil {
		locked, err = lock.TryLock()
	}
	if err != nil {
		return nil, usage.Errorf("--data-dir: %w: name a directory that you can write to", err)
	}
	if !locked {
		return nil, usage.Errorf("--data-dir: another taskwire up is using %s: stop it, or name another directory", s.dataDir)
	}
	return func() { _ = lock.Unlock() }, nil
}

// start starts what the user has not brought. Each cluster's data has its own
// directory, so that switching contexts never mixes two. Call stop even after an error.
func (s *servers) start(ctx context.Context, clusterID string, log zerolog.Logger) (stop func(), died <-chan struct{}, err error) {
	var stops []func()
	stop = func() {
		for _, each := range slices.Backward(stops) {
			each()
		}
	}
	if s.nats.URL == "" || s.databaseURL == "" {
		s.clusterDir = filepath.Join(s.dataDir, "clusters", clusterID)
	}
	if s.afresh && s.nats.URL == "" && s.databaseURL == "" {
		if err := os.RemoveAll(s.clusterDir); err != nil {
			return stop, nil, usage.Errorf("--data-dir: %w: delete the last demo's data, or name another directory", err)
		}
	}
	if s.nats.URL == "" {
		if os.Getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(softMemoryLimit)
		}
		server, err := natsd.Start(ctx, natsd.Config{
			Dir: filepath.Join(s.clusterDir, "nats"), Listen: s.natsListen, Log: log.With().Str("service", "nats").Logger(),
		})
		if errors.Is(err, natsd.ErrListen) {
			err = usage.Errorf("--nats-listen: %w", err)
		}
		if err != nil {
			return stop, nil, err
		}
		stops, s.nats.URL = append(stops, server.Stop), server.URL()
	}
	if s.databaseURL == "" {
		server, err := postgres.Start(ctx, postgres.Config{
			Dir: filepath.Join(s.clusterDir, "postgres"), Log: log.With().Str("service", "postgres").Logger(),
		})
		if err != nil {
			return stop, nil, err
		}
		stops, died = append(stops, server.Stop), server.Done()
		s.databaseURL, s.privateDatabase = server.URL(), true
	}
	return stop, died, nil
}
