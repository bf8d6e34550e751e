package cms

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// proxies are the networks whose X-Forwarded-For is believed. Without them, everyone behind a
// load balancer has one address, and one person's wrong passwords throttle the others.
type proxies []netip.Prefix

func parseProxies(list []string) (proxies, error) {
	var p proxies
	for _, text := range list {
		network, err := netip.ParsePrefix(strings.TrimSpace(text))
		if addr, single := netip.ParseAddr(strings.TrimSpace(text)); single == nil {
			network, err = addr.Prefix(addr.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("--http-trusted-proxies: %q is not an address, or a network such as 10.0.0.0/8", text)
		}
		p = append(p, network)
	}
	return p, nil
}

// unwrap gives each request the address of its client.
func (p proxies) unwrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.RemoteAddr = p.client(r.RemoteAddr, r.Header.Values("X-Forwarded-For"))
		next.ServeHTTP(w, r)
	})
}

// client walks back from the peer to the first hop that is not ours. What stands before that hop is its own claim.
func (p proxies) client(peer string, forwarded []string) string {
	client, _ := netip.ParseAddrPort(peer)
	for _, hop := range slices.Backward(strings.Split(strings.Join(forwarded, ","), ",")) {
		addr, err := netip.ParseAddr(strings.TrimSpace(hop))
		if err != nil || !slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(client.Addr().Unmap()) }) {
			break
		}
		client = netip.AddrPortFrom(addr, 0)
	}
	return client.String()
}
