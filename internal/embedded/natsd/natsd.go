// Package natsd runs nats-server inside this process, so that `taskwire up`
// needs no broker to be installed. Call [Start].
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

// maxStoreBytes is deliberately more than any disk. By default the server refuses a
// stream whose MaxBytes exceeds 75% of the free space, however little it holds.
const maxStoreBytes = 1 << 50

// readyPollInterval is how often Start looks for a fatal error while it waits for the server.
const readyPollInterval = 50 * time.Millisecond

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
	// cfg has the port that was chosen, if port 0 was asked for.
	cfg    Config
	failed <-chan struct{}
}

// Start returns once the server accepts clients. ctx limits only the start. The server then
// runs until Stop, so that services can still store their last records as they shut down.
func Start(ctx context.Context, cfg Config) (*Server, error) {
	host, port, err := parseListenAddress(cfg.Listen)
	if err != nil {
		return nil, err
	}
	if err := checkCanListen(cfg.Listen); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("NATS needs a directory it can write to: %w", err)
	}

	natsServer, err := server.NewServer(serverOptions(host, port, cfg.Dir))
	if err != nil {
		return nil, fmt.Errorf("configure NATS: %w", err)
	}
	log := newLogger(cfg.Log)
	const debug, trace = false, false
	natsServer.SetLogger(log, debug, trace)
	natsServer.Start()

	s := &Server{nats: natsServer, cfg: cfg, failed: log.failed}
	if err := s.waitReady(ctx, log.fatal); err != nil {
		s.Stop()
		return nil, err
	}
	port = natsServer.Addr().(*net.TCPAddr).Port
	s.cfg.Listen = net.JoinHostPort(host, strconv.Itoa(port))
	s.url = clientURL(host, port)
	return s, nil
}

func serverOptions(host string, port int, dir string) *server.Options {
	if port == 0 {
		port = server.RANDOM_PORT // To nats-server, 0 means 4222.
	}
	return &server.Options{
		ServerName:        "taskwire",
		Host:              host,
		Port:              port,
		NoSigs:            true,
		JetStream:         true,
		StoreDir:          dir,
		JetStreamMaxStore: maxStoreBytes,
		// By default the server acknowledges a write up to two minutes before it syncs it to
		// disk. There is no replica here to make up for what a power cut would lose.
		SyncAlways: true,
	}
}

// URL returns the address for clients on this machine.
func (s *Server) URL() string { return s.url }

// Failed is closed when the server has given up writing, as it does on a full disk. Only Restart brings it back.
func (s *Server) Failed() <-chan struct{} { return s.failed }

// Restart stops the server, and starts it again with the same data and address.
func (s *Server) Restart(ctx context.Context) error {
	s.Stop()
	restarted, err := Start(ctx, s.cfg)
	if err != nil {
		return err
	}
	*s = *restarted
	return nil
}

// Stop returns once the port and the files are released. It may be called again.
func (s *Server) Stop() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

// waitReady waits until the server accepts clients or logs a fatal error.
func (s *Server) waitReady(ctx context.Context, fatal <-chan error) error {
	for ctx.Err() == nil {
		select {
		case err := <-fatal:
			return err
		default:
		}
		if s.nats.ReadyForConnections(readyPollInterval) {
			return nil
		}
	}
	return ctx.Err()
}

func parseListenAddress(address string) (host string, port int, err error) {
	malformed := fmt.Errorf("%w on %q: want host:port, such as 127.0.0.1:4222", ErrListen, address)
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, malformed
	}
	port, err = strconv.Atoi(portText)
	if err != nil {
		return "", 0, malformed
	}
	return host, port, nil
}

// checkCanListen listens on address for a moment, so that a port in use is reported at once.
// The server itself listens only after it has recovered its store, which can take long.
func checkCanListen(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w on %s: %w; choose another address, or port 0 for any free one",
			ErrListen, address, errors.Unwrap(err))
	}
	return listener.Close()
}

// clientURL returns the URL of a server that listens on host. If that is every interface,
// clients use the loopback address.
func clientURL(host string, port int) string {
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "nats://" + net.JoinHostPort(host, strconv.Itoa(port))
}
