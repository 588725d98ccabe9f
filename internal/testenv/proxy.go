package testenv

import (
	"net"
	"path/filepath"
	"sync"
	"testing"
)

// Fault is what a Proxy does to the bytes that pass through it.
type Fault int

// These are the faults that Proxy.Set takes.
const (
	// Healthy passes everything on.
	Healthy Fault = iota
	// Refuse closes every connection, old and new.
	Refuse
	// Hang holds all bytes and leaves the connections open. What it held is
	// delivered late, once the fault ends.
	Hang
	// LoseAnswers passes requests on and drops what the server says. The
	// connections that lost something are closed when the fault ends.
	LoseAnswers
)

// Proxy is a faulty network in front of one server on loopback.
type Proxy struct {
	// Address is where to connect in place of the server.
	Address string

	target string

	mu           sync.Mutex
	fault        Fault
	faultChanged *sync.Cond
	connections  map[*connection]bool
	lostReads    int
}

// connection is a client's connection to the proxy, and the proxy's matching one to the server.
type connection struct {
	client, server net.Conn
	// lostAnswer is set once bytes from the server have been dropped. The client could make no sense of later ones.
	lostAnswer bool
}

func (c *connection) close() {
	_ = c.client.Close()
	_ = c.server.Close()
}

// NewProxy starts a healthy proxy to a host:port, or to a unix socket's path.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Address: listener.Addr().String(), target: target, connections: map[*connection]bool{}}
	p.faultChanged = sync.NewCond(&p.mu)

	t.Cleanup(func() {
		_ = listener.Close()
		p.Set(Refuse) // This closes the connections that are still open.
	})
	go p.accept(listener)
	return p
}

// Set changes the fault.
func (p *Proxy) Set(fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = fault
	for conn := range p.connections {
		if fault == Refuse || conn.lostAnswer {
			conn.close()
		}
	}
	p.faultChanged.Broadcast()
}

// Lost counts the reads from the server that LoseAnswers has dropped.
func (p *Proxy) Lost() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lostReads
}

// accept serves clients until the listener is closed.
func (p *Proxy) accept(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go p.serve(client)
	}
}

// serve connects a client to the server, and forwards bytes until both directions have ended.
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

	conn := &connection{client: client, server: server}
	p.add(conn)
	var directions sync.WaitGroup
	directions.Go(func() { p.forward(conn, client, server) })
	directions.Go(func() { p.forward(conn, server, client) })
	directions.Wait()
	conn.close()
	p.remove(conn)
}

func (p *Proxy) add(conn *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.connections[conn] = true
	if p.fault == Refuse {
		conn.close()
	}
}

func (p *Proxy) remove(conn *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.connections, conn)
}

// forward copies one direction of a connection.
func (p *Proxy) forward(conn *connection, from, to net.Conn) {
	// Only this direction is closed, so that bytes that Hang holds in the other one can still arrive late.
	defer closeWrite(to)

	isAnswer := from == conn.server
	buf := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buf)
		if p.applyFault(conn, isAnswer) {
			if _, err := to.Write(buf[:n]); err != nil {
				return
			}
		}
		if readErr != nil {
			return
		}
	}
}

// applyFault blocks for as long as the fault is Hang. It then reports whether to deliver the bytes just read.
func (p *Proxy) applyFault(conn *connection, isAnswer bool) (deliver bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.fault == Hang {
		p.faultChanged.Wait()
	}
	if isAnswer && p.fault == LoseAnswers {
		conn.lostAnswer = true
		p.lostReads++
		return false
	}
	return true
}

// closeWrite shuts down the writing side of a TCP or unix connection, which may be closed already.
func closeWrite(conn net.Conn) {
	_ = conn.(interface{ CloseWrite() error }).CloseWrite()
}
