package outbound

import (
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"
)

// ErrForbiddenAddress is the error for a URL whose host is, or resolves to, a forbidden address.
var ErrForbiddenAddress = errors.New("link-local and cloud metadata addresses are not called")

// newDialer applies policy to each address after it is resolved, so that no DNS answer gets around it.
func newDialer(policy func(address string) error, timeout time.Duration) *net.Dialer {
	return &net.Dialer{
		Timeout: timeout,
		Control: func(_, address string, _ syscall.RawConn) error { return policy(address) },
	}
}

// permit refuses the addresses at which cloud platforms hand out their machines' credentials.
// Loopback and private addresses are allowed: that is where producers live.
func permit(address string) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return ErrForbiddenAddress
	}
	ip := target.Addr().WithZone("").Unmap()
	if nat64 := netip.MustParsePrefix("64:ff9b::/96"); nat64.Contains(ip) {
		ip = netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	switch ip.String() {
	case "fd00:ec2::254", "100.100.100.200": // metadata services outside the link-local ranges
		return ErrForbiddenAddress
	}
	if ip.IsLinkLocalUnicast() || ip.IsLinkLocalMulticast() {
		return ErrForbiddenAddress
	}
	return nil
}
