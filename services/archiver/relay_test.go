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

// relay is a faulty network between an archiver and the real Postgres.
type relay struct {
	rig     *rig
	address string
	url     string
	// loseCommit makes the next answer to a commit vanish, with its connection.
	loseCommit atomic.Bool
	// silent swallows every answer and leaves the connections open.
	silent    atomic.Bool
	swallowed atomic.Int64

	mu   sync.Mutex
	open []io.Closer
}

// newRelay returns a relay that is down.
func (r *rig) newRelay() *relay {
	cfg, address := r.config(), testenv.FreeAddr(r.t)
	l := &relay{rig: r, address: address, url: fmt.Sprintf("postgres://%s@%s/%s?sslmode=disable", cfg.User, address, cfg.Database)}
	r.t.Cleanup(l.down)
	return l
}

func (l *relay) up() {
	var listener net.Listener
	testenv.Eventually(l.rig.t, "the relay's port", func() (err error) {
		listener, err = net.Listen("tcp", l.address)
		return err
	})
	l.track(listener)
	cfg := l.rig.config()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			l.track(client)
			go l.carry(client, cfg.Host, cfg.Port)
		}
	}()
}

func (l *relay) carry(client net.Conn, host string, port uint16) {
	defer func() { _ = client.Close() }()
	network, address := pgconn.NetworkAddress(host, port)
	server, err := net.Dial(network, address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	for buf := make([]byte, 64<<10); ; {
		n, err := server.Read(buf)
		if err != nil || bytes.Contains(buf[:n], []byte("COMMIT\x00")) && l.loseCommit.CompareAndSwap(true, false) {
			return
		}
		if l.silent.Load() {
			l.swallowed.Add(1)
		} else if _, err := client.Write(buf[:n]); err != nil {
			return
		}
	}
}

func (l *relay) track(c io.Closer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open = append(l.open, c)
}

func (l *relay) down() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.open {
		_ = c.Close()
	}
	l.open = nil
}
