//go:build unix

package dial

import (
	"errors"
	"net"
	"syscall"
)

// quiet reports whether an idle socket has nothing to read. Anything there means that the peer has left.
func quiet(tcp *net.TCPConn) bool {
	raw, err := tcp.SyscallConn()
	if err != nil {
		return false
	}
	var readErr error
	err = raw.Control(func(fd uintptr) {
		var one [1]byte
		_, readErr = syscall.Read(int(fd), one[:])
	})
	return err == nil && errors.Is(readErr, syscall.EAGAIN)
}
