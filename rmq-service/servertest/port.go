package servertest

import (
	"math/rand/v2"
	"net"
	"strconv"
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
		if listener, err := config.Listen(t.Context(), "tcp", addr); err == nil && listener.Close() == nil {
			return addr
		}
	}
	t.Fatal("found no free port")
	return ""
}
