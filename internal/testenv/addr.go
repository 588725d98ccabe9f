package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// FreeAddr picks from this range, which is below the one that the kernel uses for port 0 and for outgoing
// connections. So the kernel never hands out a port while its server is stopped.
const (
	firstPort = 20000
	portCount = 10000
)

// FreeAddr returns a loopback host:port that is reserved until the test ends, so a server can be stopped and started
// again on it.
func FreeAddr(t testing.TB) string {
	t.Helper()
	var addr string
	Eventually(t, "a free port", func() error {
		addr = fmt.Sprintf("127.0.0.1:%d", firstPort+rand.IntN(portCount))

		// The UDP port of the same number serves as a lock. Any other call of FreeAddr, in any process, fails to
		// take it and picks again. The TCP port stays free for the server.
		lock, err := net.ListenPacket("udp", addr)
		if err != nil {
			return err
		}
		t.Cleanup(func() { _ = lock.Close() })

		// A program that is not a test may be using the TCP port.
		listener, err := net.Listen("tcp", addr)
		if err != nil {
			return err
		}
		return listener.Close()
	})
	return addr
}
