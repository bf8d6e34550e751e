package outbound

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	// lookupTimeout bounds the lookup of a name that goes to the proxy. Behind one, outside names often get no answer.
	lookupTimeout = time.Second
	// lookupLife is how long its result holds.
	lookupLife = 30 * time.Second
)

// ErrForbiddenAddress is the error for a URL whose host is, or resolves to, a forbidden address.
var ErrForbiddenAddress = errors.New("link-local and cloud metadata addresses are not called")

// guard keeps requests away from forbidden addresses.
type guard struct {
	forbidden func(netip.Addr) bool
	resolver  *net.Resolver

	mu sync.Mutex
	// lookups says by host whether it has a forbidden address. Requests share one lookup.
	lookups map[string]func() bool
}

// dialer checks each address after it is resolved, so that no DNS answer gets around that.
func (g *guard) dialer(timeout time.Duration) *net.Dialer {
	return &net.Dialer{
		Timeout: timeout, Resolver: g.resolver,
		Control: func(_, address string, _ syscall.RawConn) error { return g.permit(address) },
	}
}

func (g *guard) permit(address string) error {
	if target, err := netip.ParseAddrPort(address); err != nil || g.forbidden(target.Addr()) {
		return ErrForbiddenAddress
	}
	return nil
}

// permitThroughProxy does what can be done when another dials. It refuses a forbidden address, a name that resolves to one
// here, and spellings that the proxy may read as one. A name that does not resolve here is left to the proxy.
func (g *guard) permitThroughProxy(u *url.URL) error {
	host, err := spec.CallableHost(u)
	if err != nil {
		return fmt.Errorf("the URL %w", err)
	}
	if g.lookup(host)() {
		return ErrForbiddenAddress
	}
	return nil
}

func (g *guard) lookup(host string) func() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lookups == nil {
		g.lookups = map[string]func() bool{}
	}
	if g.lookups[host] == nil {
		g.lookups[host] = sync.OnceValue(func() bool {
			// No request's own timeout may cut it short, and so let that request and others pass.
			ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
			defer cancel()
			addresses, _ := g.resolver.LookupNetIP(ctx, "ip", host)
			return slices.ContainsFunc(addresses, g.forbidden)
		})
		time.AfterFunc(lookupLife, func() {
			g.mu.Lock()
			defer g.mu.Unlock()
			delete(g.lookups, host)
		})
	}
	return g.lookups[host]
}
