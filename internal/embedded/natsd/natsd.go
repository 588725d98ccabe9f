// Package natsd runs nats-server inside this process, so that `taskwire up`
// needs no broker to be installed.
package natsd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"
)

// ErrListen is wrapped by Start's error when Config.Listen is malformed, taken
// or not an address of this machine. The caller knows which setting to name.
var ErrListen = errors.New("NATS cannot listen")

// maxStore is deliberately more than any disk. By default the server refuses a
// stream whose MaxBytes exceeds 75% of the free space, however little it holds.
const maxStore = 1 << 50

// Config says where the server keeps its data and listens.
type Config struct {
	// Dir holds JetStream's files. It is created if need be.
	Dir string
	// Listen is host:port. Port 0 picks a free one.
	Listen string
	// Log gets the server's log, with its notices at debug level.
	Log zerolog.Logger
}

// Server is a running nats-server.
type Server struct {
	nats *server.Server
	url  string
}

// Start returns once the server accepts clients. ctx bounds only the start:
// the server runs until Stop, so that it outlasts clients that are draining.
func Start(ctx context.Context, cfg Config) (*Server, error) {
	host, port, err := checkListen(cfg.Listen)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("NATS needs a directory it can write to: %w", err)
	}
	ns, err := server.NewServer(&server.Options{
		ServerName:        "taskwire",
		Host:              host,
		Port:              port,
		NoSigs:            true,
		JetStream:         true,
		StoreDir:          cfg.Dir,
		JetStreamMaxStore: maxStore,
		// The default acknowledges a write up to two minutes before syncing it.
		SyncAlways: true,
	})
	if err != nil {
		return nil, fmt.Errorf("configure NATS: %w", err)
	}
	log := newLogger(cfg.Log)
	ns.SetLogger(log, false, false)

	s := &Server{nats: ns}
	ns.Start()
	if err := s.waitReady(ctx, log.fatal); err != nil {
		s.Stop()
		return nil, err
	}
	s.url = clientURL(host, ns.Addr().(*net.TCPAddr).Port)
	return s, nil
}

// URL is the address for clients on this machine.
func (s *Server) URL() string { return s.url }

// Stop returns once the port and the files are released. It may be called again.
func (s *Server) Stop() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

func (s *Server) waitReady(ctx context.Context, fatal <-chan error) error {
	for ctx.Err() == nil {
		select {
		case err := <-fatal:
			return err
		default:
		}
		if s.nats.ReadyForConnections(50 * time.Millisecond) {
			return nil
		}
	}
	return ctx.Err()
}

// checkListen tries the address first, because the server itself listens only
// after it has recovered its store, which can take long.
func checkListen(addr string) (host string, port int, err error) {
	host, portText, err := net.SplitHostPort(addr)
	if err == nil {
		port, err = strconv.Atoi(portText)
	}
	if err != nil {
		return "", 0, fmt.Errorf("%w on %q: want host:port, such as 127.0.0.1:4222", ErrListen, addr)
	}
	l, err := net.Listen("tcp", addr)
	if err != nil {
		return "", 0, fmt.Errorf("%w on %s: %w; choose another address, or port 0 for any free one",
			ErrListen, addr, errors.Unwrap(err))
	}
	if port == 0 {
		port = server.RANDOM_PORT // to nats-server, 0 means 4222
	}
	return host, port, l.Close()
}

func clientURL(host string, port int) string {
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "nats://" + net.JoinHostPort(host, strconv.Itoa(port))
}
