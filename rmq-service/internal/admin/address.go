package admin

import (
	"context"
	"net/netip"

	"github.com/cloudwego/kitex/pkg/rpcinfo"

	"github.com/reliable-message/rmq/rmq-runtime/proxies"
)

// carrierNAT is the range that many clusters and private overlays take their addresses from.
var carrierNAT = netip.MustParsePrefix("100.64.0.0/10")

func peerOf(ctx context.Context) netip.Addr {
	peer, _ := netip.ParseAddrPort(rpcinfo.GetRPCInfo(ctx).From().Address().String()) // the zero address is trusted by nobody
	return peer.Addr().Unmap()
}

// loginAddress is the address that a login is throttled and audited by. A console states that of the browser.
// Any other caller could state a new one for each guess, or a user's own to shut that user out.
// Unless the consoles are listed, they are taken to be on this host or a private network.
func loginAddress(consoles proxies.Trusted, peer netip.Addr, stated string) string {
	trusted := peer.IsPrivate() || carrierNAT.Contains(peer)
	if len(consoles) > 0 {
		trusted = consoles.Has(peer)
	}
	if stated != "" && (trusted || peer.IsLoopback()) {
		return stated
	}
	return peer.String()
}
