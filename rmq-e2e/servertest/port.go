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
		port := firstPort + rand.IntN(portCount) //nolint:gosec // no secret
		addr := net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
		claim, err := config.ListenPacket(t.Context(), "udp", addr)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if canBind(port) {
			return addr
		}
	}
	t.Fatal("found no free port")
	return ""
}

// canBind does not listen. A child that is forked meanwhile keeps the trial socket until its exec,
// and one that only has the address is in nobody's way.
func canBind(port int) bool {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	defer func() { _ = syscall.Close(socket) }()
	syscall.CloseOnExec(socket)
	return syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1) == nil &&
		syscall.Bind(socket, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}) == nil
}
