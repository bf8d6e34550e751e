// Package proxies says which peers may name the address of their own clients.
package proxies

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Trusted are the networks of those peers.
type Trusted []netip.Prefix

// Parse reads a list of addresses and networks.
func Parse(list []string) (Trusted, error) {
	var trusted Trusted
	for _, text := range list {
		network, err := netip.ParsePrefix(strings.TrimSpace(text))
		if addr, single := netip.ParseAddr(strings.TrimSpace(text)); single == nil {
			network, err = addr.Prefix(addr.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("%q is not an address, or a network such as 10.0.0.0/8", text)
		}
		trusted = append(trusted, network)
	}
	return trusted, nil
}

// Has reports whether a peer is trusted.
func (t Trusted) Has(peer netip.Addr) bool {
	return slices.ContainsFunc(t, func(network netip.Prefix) bool { return network.Contains(peer.Unmap()) })
}
