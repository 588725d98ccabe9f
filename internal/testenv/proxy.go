package testenv

import (
	"net"
	"path/filepath"
	"sync"
	"testing"
)

// Fault is what a Proxy does to the bytes that pass through it.
type Fault int

// The faults.
const (
	// Healthy passes everything on.
	Healthy Fault = iota
	// Refuse closes every connection, old and new.
	Refuse
	// Hang holds all bytes and leaves the connections open. What it held is
	// delivered late if the proxy heals.
	Hang
	// LoseAnswers passes requests on and drops what the server says. The
	// connections that lost something are closed when the fault ends.
	LoseAnswers
)

// Proxy is a faulty network in front of one server on loopback.
type Proxy struct {
	// Address is where to connect in place of the server.
	Address string

	target  string
	mu      sync.Mutex
	changed *sync.Cond
	fault   Fault
	links   map[*link]bool
	lost    int
}

type link struct {
	client, server net.Conn
	damaged        bool
}

// NewProxy starts a healthy proxy to a host:port, or to a unix socket's path.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Address: listener.Addr().String(), target: target, links: map[*link]bool{}}
	p.changed = sync.NewCond(&p.mu)
	t.Cleanup(func() {
		_ = listener.Close()
		p.Set(Refuse)
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p
}

// Set changes the fault.
func (p *Proxy) Set(fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = fault
	for l := range p.links {
		if fault == Refuse || l.damaged {
			l.close()
		}
	}
	p.changed.Broadcast()
}

// Lost counts the reads from the server that LoseAnswers has dropped.
func (p *Proxy) Lost() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lost
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}

func (p *Proxy) serve(client net.Conn) {
	network := "tcp"
	if filepath.IsAbs(p.target) {
		network = "unix"
	}
	server, err := net.Dial(network, p.target)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server}
	p.mu.Lock()
	if p.links[l] = true; p.fault == Refuse {
		l.close()
	}
	p.mu.Unlock()
	var both sync.WaitGroup
	both.Go(func() { p.copy(l, server, client) })
	both.Go(func() { p.copy(l, client, server) })
	both.Wait()
	l.close()
	p.mu.Lock()
	delete(p.links, l)
	p.mu.Unlock()
}

func (p *Proxy) copy(l *link, to, from net.Conn) {
	// Only this direction ends, so that what the other one holds can still arrive late.
	defer to.(interface{ CloseWrite() error }).CloseWrite() //nolint:errcheck // It may be closed already.
	for buf := make([]byte, 32<<10); ; {
		n, err := from.Read(buf)
		if p.pass(l, from == l.server) {
			if _, err := to.Write(buf[:n]); err != nil {
				return
			}
		}
		if err != nil {
			return
		}
	}
}

func (p *Proxy) pass(l *link, answer bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.fault == Hang {
		p.changed.Wait()
	}
	if answer && p.fault == LoseAnswers {
		l.damaged = true
		p.lost++
		return false
	}
	return true
}
