// Package postgres runs a private Postgres from installed server binaries, so
// that `taskwire up` needs no database to be set up. It installs nothing.
//
// The server has no TCP port and no password: it is reached through a unix
// socket in a directory that other users cannot enter.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/embedded/child"
)

const (
	role     = "taskwire"
	database = "taskwire"

	// Postgres's own meanings: both disconnect clients, and the first checkpoints.
	fastShutdown      = syscall.SIGINT
	immediateShutdown = syscall.SIGQUIT
)

// Config says where the server keeps its data.
type Config struct {
	// Dir is the server's alone. Start creates it and sets its mode.
	Dir string
	// Log gets the server's log, with routine lines at debug level.
	Log zerolog.Logger
}

// Server is a running Postgres.
type Server struct {
	lock   *os.File
	socket socket
	proc   *child.Process

	running atomic.Bool // between Start and Stop, when an exit is news
	stop    sync.Once
}

// Start creates the database if need be and returns once it accepts clients.
// ctx bounds only the start: the server runs until Stop or this process's end.
func Start(ctx context.Context, cfg Config) (*Server, error) {
	dir, err := filepath.Abs(cfg.Dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("the private Postgres needs a directory it can write to: %w", err)
	}
	s := &Server{}
	if s.lock, err = lockDir(ctx, dir, cfg.Log); err != nil {
		return nil, err
	}
	if err := s.start(ctx, dir, cfg.Log); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// URL names the database "taskwire", for pgx or psql. It holds no secret.
func (s *Server) URL() string { return s.socket.url(database) }

// Done is closed when the server has exited, whether stopped or crashed.
func (s *Server) Done() <-chan struct{} { return s.proc.Done() }

// Stop disconnects clients and returns once the server has exited. It may be
// called again, and should be called after a crash too.
func (s *Server) Stop() {
	s.stop.Do(func() {
		s.running.Store(false)
		if s.proc != nil && !s.proc.Stop(fastShutdown, 20*time.Second) && !s.proc.Stop(immediateShutdown, 10*time.Second) {
			s.proc.Kill()
		}
		s.socket.remove()
		_ = s.lock.Close()
	})
}

func (s *Server) start(ctx context.Context, dir string, log zerolog.Logger) error {
	data := filepath.Join(dir, "data")
	major, err := dataVersion(data)
	if err != nil {
		return err
	}
	bin, err := findBinaries(ctx, major, data)
	if err != nil {
		return err
	}
	if s.socket, err = newSocket(dir); err != nil {
		return err
	}
	r := &runner{bin: bin, lock: s.lock}
	if os.Geteuid() == 0 {
		if err := r.dropRoot(dir, data, s.socket); err != nil {
			return err
		}
	}
	if major == 0 {
		log.Debug().Str("dir", data).Str("binaries", bin).Msg("creating the database")
		if err := initData(ctx, r, data); err != nil {
			return err
		}
	}
	// We hold the lock, so no server is left. Postgres would go by whether the
	// old process id exists, and be fooled by a zombie or a reused one.
	if err := os.Remove(filepath.Join(data, "postmaster.pid")); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}

	out := &output{log: log}
	s.proc, err = r.start(out, filepath.Join(bin, "postgres"), "-D", data, "-p", port, "-k", s.socket.dir,
		"-c", "listen_addresses=", "-c", "logging_collector=off", "-c", "log_line_prefix=")
	if err != nil {
		return err
	}
	if err := s.waitReady(ctx, out); err != nil {
		return err
	}
	s.running.Store(true)
	go func() {
		err := s.proc.Wait()
		if s.running.Load() {
			log.Error().Err(err).Str("output", out.tail()).Msg("the private Postgres exited")
		}
	}()
	return nil
}

// waitReady has no deadline of its own, since crash recovery can take long.
func (s *Server) waitReady(ctx context.Context, out *output) error {
	return backoff.Retry(func() error {
		select {
		case <-s.proc.Done():
			return backoff.Permanent(fmt.Errorf("the private Postgres did not start (%w): %s", s.proc.Wait(), out.tail()))
		default:
		}
		// Bad PG* variables in the environment fail here, and always will.
		cfg, err := pgx.ParseConfig(s.socket.url("postgres"))
		if err != nil {
			return backoff.Permanent(fmt.Errorf("check the PG* environment variables: %w", err))
		}
		conn, err := pgx.ConnectConfig(ctx, cfg)
		if err != nil {
			if refused(err) {
				return backoff.Permanent(fmt.Errorf("the private Postgres refused to connect: %w", err))
			}
			return err
		}
		defer func() { _ = conn.Close(ctx) }()
		return backoff.Permanent(ensureDatabase(ctx, conn))
	}, backoff.WithContext(backoff.NewConstantBackOff(25*time.Millisecond), ctx))
}
