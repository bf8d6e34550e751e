package cms

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/reliable-message/rmq/rmq-runtime/proxies"
)

// withClientAddress gives each request the address of its client. Without it, everyone behind a
// load balancer has one address, and one person's wrong passwords throttle the others.
func withClientAddress(trusted proxies.Trusted, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.RemoteAddr = clientAddress(trusted, r.RemoteAddr, r.Header.Values("X-Forwarded-For"))
		next.ServeHTTP(w, r)
	})
}

// clientAddress walks back from the peer to the first hop that is not ours. What stands before that hop is its own claim.
func clientAddress(trusted proxies.Trusted, peer string, forwarded []string) string {
	client, _ := netip.ParseAddrPort(peer)
	for _, hop := range slices.Backward(strings.Split(strings.Join(forwarded, ","), ",")) {
		addr, err := netip.ParseAddr(strings.TrimSpace(hop))
		if err != nil || !trusted.Has(client.Addr()) {
			break
		}
		client = netip.AddrPortFrom(addr, 0)
	}
	return client.String()
}
