package archiver_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/taskwire/taskwire/internal/testenv"
)

// postgresProxy is a TCP proxy between an archiver and the test's Postgres, which a test can make fail.
type postgresProxy struct {
	harness *harness
	address string
	// url is the database URL that goes through the proxy.
	url string
	// dropNextCommitReply makes the proxy close a connection instead of passing on the reply to its COMMIT.
	// The proxy clears it when it has done so.
	dropNextCommitReply atomic.Bool
	// dropAllReplies makes Postgres seem to hang: no reply is passed on, but the connections stay open.
	dropAllReplies atomic.Bool
	// droppedReplies counts the reads that were discarded because of dropAllReplies.
	droppedReplies atomic.Int64

	mu sync.Mutex
	// open holds the listener and the clients' connections.
	open []io.Closer
}

// newPostgresProxy returns a proxy that refuses connections until it is started.
func (h *harness) newPostgresProxy() *postgresProxy {
	cfg := h.connConfig()
	address := testenv.FreeAddr(h.t)
	proxy := &postgresProxy{
		harness: h,
		address: address,
		url:     fmt.Sprintf("postgres://%s@%s/%s?sslmode=disable", cfg.User, address, cfg.Database),
	}
	h.t.Cleanup(proxy.stop)
	return proxy
}

func (h *harness) startPostgresProxy() *postgresProxy {
	proxy := h.newPostgresProxy()
	proxy.start()
	return proxy
}

// start begins to accept connections. After stop, it can be called again.
func (p *postgresProxy) start() {
	var listener net.Listener
	testenv.Eventually(p.harness.t, "the proxy's port", func() (err error) {
		listener, err = net.Listen("tcp", p.address)
		return err
	})
	p.closeOnStop(listener)

	cfg := p.harness.connConfig()
	network, serverAddress := pgconn.NetworkAddress(cfg.Host, cfg.Port)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.closeOnStop(client)
			go p.forward(client, network, serverAddress)
		}
	}()
}

// stop closes every connection, and refuses new ones.
func (p *postgresProxy) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, closer := range p.open {
		_ = closer.Close()
	}
	p.open = nil
}

func (p *postgresProxy) closeOnStop(closer io.Closer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open = append(p.open, closer)
}

// forward connects a client to Postgres until either side closes. Requests always get through.
func (p *postgresProxy) forward(client net.Conn, network, serverAddress string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial(network, serverAddress)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	p.forwardReplies(client, server)
}

func (p *postgresProxy) forwardReplies(client, server net.Conn) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := server.Read(buffer)
		if err != nil {
			return
		}
		reply := buffer[:n]

		// Postgres confirms a statement with its command tag, as a string that ends in NUL.
		confirmsCommit := bytes.Contains(reply, []byte("COMMIT\x00"))
		if confirmsCommit && p.dropNextCommitReply.CompareAndSwap(true, false) {
			return
		}
		if p.dropAllReplies.Load() {
			p.droppedReplies.Add(1)
			continue
		}
		if _, err := client.Write(reply); err != nil {
			return
		}
	}
}
