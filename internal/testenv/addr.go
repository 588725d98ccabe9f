package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// FreeAddr returns a loopback host:port that stays the test's until it ends,
// so a server can be stopped and started on it.
//
// The port is below the range from which the kernel serves port 0 and outgoing
// connections. Holding its UDP twin keeps other test processes off it.
func FreeAddr(t testing.TB) string {
	t.Helper()
	var addr string
	Eventually(t, "a free port", func() error {
		addr = fmt.Sprintf("127.0.0.1:%d", 20000+rand.IntN(10000))
		claim, err := net.ListenPacket("udp", addr)
		if err != nil {
			return err
		}
		t.Cleanup(func() { _ = claim.Close() })
		l, err := net.Listen("tcp", addr)
		if err != nil {
			return err
		}
		return l.Close()
	})
	return addr
}
