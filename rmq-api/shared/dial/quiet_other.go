//go:build !unix

package dial

import "net"

// quiet cannot look at a socket here, so a dead connection costs one failed call.
func quiet(*net.TCPConn) bool { return true }
