package servertest

import (
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
	"testing"
)

// The ports lie below the ephemeral range and below those of scripts/servers.sh.
const firstPort, portCount = 11000, 9000

// FreeAddr returns a loopback address that stays free while its listener is down for a restart.
// The test holds the UDP port of the same number, which keeps out tests in other processes too.
func FreeAddr(t testing.TB) string {
	t.Helper()
	var config net.ListenConfig
	for range 1000 {
		addr := net.JoinHostPort("127.0.0.1", strconv.Itoa(firstPort+rand.IntN(portCount))) //nolint:gosec // no secret
		claim, err := config.ListenPacket(t.Context(), "udp", addr)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if canListen(t, addr) {
			return addr
		}
	}
	t.Fatal("found no free port")
	return ""
}

// canListen holds off forks, because a child would keep the trial listener open until its exec.
func canListen(t testing.TB, addr string) bool {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", addr)
	return err == nil && listener.Close() == nil
}
