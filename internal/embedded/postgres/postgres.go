// Package postgres runs a private Postgres from server binaries that are already installed,
// so that `taskwire up` needs no database to be set up.
//
// The server has no TCP port and no password. It is reached through a Unix socket, in a
// directory that other users cannot enter.
//
// [Start] goes through the steps: lock the directory (lock.go), find the binaries (find.go),
// choose an unprivileged user if we are root (root.go), run initdb (data.go), start the server
// and wait for it (ready.go).
package postgres

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/embedded/child"
)

const (
	superuser    = "taskwire"
	databaseName = "taskwire"
)

// These are Postgres's names for two ways to shut down. Both disconnect the clients. Only the
// fast one writes a checkpoint, without which the next start has to recover.
const (
	fastShutdown             = syscall.SIGINT
	fastShutdownTimeout      = 20 * time.Second
	immediateShutdown        = syscall.SIGQUIT
	immediateShutdownTimeout = 10 * time.Second
)

// These are the modes of the directories that we create.
const (
	ownerOnly fs.FileMode = 0o700
	// othersMayPass lets other users reach what is inside, but not list it.
	othersMayPass fs.FileMode = 0o711
)

// Config says where the server keeps its data.
type Config struct {
	// Dir must not be used for anything else. Start creates it and sets its mode.
	Dir string
	// Log gets the server's log, with routine lines at debug level.
	Log zerolog.Logger
}

// Server is a running Postgres.
type Server struct {
	dir    string
	log    zerolog.Logger
	socket socketDir
	// lock is nil while the server is stopped.
	lock    *os.File
	process *child.Process
	// shouldRun is true from when process is ready until it is stopped. An exit during that time is a crash.
	shouldRun *atomic.Bool
}

// Start creates the database if need be, and returns once it accepts clients. ctx limits only
// the start. The server then runs until Stop is called or this process ends.
func Start(ctx context.Context, cfg Config) (*Server, error) {
	dir, err := filepath.Abs(cfg.Dir)
	if err != nil {
		return nil, unwritableDirError(err)
	}
	if err := os.MkdirAll(dir, ownerOnly); err != nil {
		return nil, unwritableDirError(err)
	}

	s := &Server{dir: dir, log: cfg.Log}
	if err := s.Restart(ctx); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// Restart stops the server if it runs, and starts it with the same data and URL.
func (s *Server) Restart(ctx context.Context) error {
	s.endProcess()
	lock, err := lockDir(ctx, s.dir, s.log)
	if err != nil {
		return err
	}
	s.lock = lock
	s.shouldRun = new(atomic.Bool)

	if err := s.start(ctx, s.dir, s.log); err != nil {
		s.endProcess()
		return err
	}
	return nil
}

func unwritableDirError(err error) error {
	return fmt.Errorf("the private Postgres needs a directory it can write to: %w", err)
}

// URL returns the address of the database "taskwire", for pgx or psql. It holds no secret.
func (s *Server) URL() string { return s.socket.url(databaseName) }

// Done is closed when the server has exited, whether it was stopped or it crashed.
func (s *Server) Done() <-chan struct{} { return s.process.Done() }

// Failed is Done. Postgres recovers from the crash of any of its processes but the first, unless that recovery fails.
func (s *Server) Failed() <-chan struct{} { return s.Done() }

// Stop disconnects the clients, and returns once the server has exited. It may be called more
// than once. Call it after a crash too, to release the lock.
func (s *Server) Stop() {
	s.endProcess()
	s.socket.removeIfTemporary()
}

// endProcess shuts the server down and releases the lock. It keeps the socket's directory.
func (s *Server) endProcess() {
	if s.lock == nil {
		return
	}
	s.shouldRun.Store(false)
	if s.process != nil {
		s.shutDown()
	}
	_ = s.lock.Close()
	s.lock = nil
}

// shutDown ends the server, in the gentlest way that works.
func (s *Server) shutDown() {
	if exited := s.process.Stop(fastShutdown, fastShutdownTimeout); exited {
		return
	}
	if exited := s.process.Stop(immediateShutdown, immediateShutdownTimeout); exited {
		return
	}
	s.process.Kill()
}

// start does the work of Start, once dir is locked.
func (s *Server) start(ctx context.Context, dir string, log zerolog.Logger) error {
	dataDir := filepath.Join(dir, "data")
	dataMajor, err := dataVersion(dataDir)
	if err != nil {
		return err
	}
	binDir, err := findBinDir(ctx, dataMajor, dataDir)
	if err != nil {
		return err
	}
	if err := s.socket.create(dir); err != nil {
		return err
	}

	programs := &runner{binDir: binDir, lock: s.lock}
	if os.Geteuid() == rootUID {
		if err := programs.dropRoot(dir, dataDir, s.socket); err != nil {
			return err
		}
	}

	if dataMajor == noVersion {
		log.Debug().Str("dir", dataDir).Str("binaries", binDir).Msg("creating the database")
		if err := createDataDir(ctx, programs, dataDir); err != nil {
			return err
		}
	}
	if err := removeStalePIDFile(dataDir); err != nil {
		return err
	}
	return s.launch(ctx, programs, dataDir, log)
}

// launch starts the server's process and waits until it is ready.
func (s *Server) launch(ctx context.Context, programs *runner, dataDir string, log zerolog.Logger) error {
	output := &outputLog{log: log}
	process, err := programs.start(output, filepath.Join(programs.binDir, "postgres"),
		"-D", dataDir,
		"-p", port,
		"-k", s.socket.path,
		"-c", "listen_addresses=", // Do not listen on TCP.
		"-c", "logging_collector=off", // Log to stderr, which we read.
		"-c", "log_line_prefix=", // Start each line with its level, for logLevelOf.
	)
	if err != nil {
		return err
	}
	s.process = process
	if err := s.waitReady(ctx, output); err != nil {
		return err
	}

	s.shouldRun.Store(true)
	go logIfCrashes(process, s.shouldRun, output, log)
	return nil
}

func logIfCrashes(process *child.Process, shouldRun *atomic.Bool, output *outputLog, log zerolog.Logger) {
	err := process.Wait()
	if shouldRun.Load() {
		log.Error().Err(err).Str("output", output.tail()).Msg("the private Postgres exited")
	}
}
