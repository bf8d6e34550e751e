package outbound

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// ParseProxy reads a proxy's URL, whose scheme may be left out. An error quotes none of it, because it may hold a login.
func ParseProxy(rawURL string) (*url.URL, error) {
	if !strings.Contains(rawURL, "://") {
		rawURL = "http://" + rawURL
	}
	escaped, err := spec.EscapeUserinfo(rawURL)
	if err != nil {
		return nil, err
	}
	proxy, err := url.Parse(escaped)
	if err != nil || (proxy.Scheme != "http" && proxy.Scheme != "https") || strings.Trim(proxy.RequestURI(), "/") != "" {
		return nil, errors.New("the URL must look like http://HOST:PORT or https://USER:PASSWORD@HOST:PORT, with reserved characters of the login percent-encoded")
	}
	if _, err := spec.CallableHost(proxy); err != nil {
		return nil, fmt.Errorf("the URL %w", err)
	}
	return proxy, nil
}

// Hosts is a set of domains and networks. Unlike the libraries' NO_PROXY, it holds loopback only if it is told to:
// a proxy may be there to keep users' URLs away from this machine.
type Hosts struct {
	domains  []string
	networks []netip.Prefix
}

// ParseHosts reads addresses, networks and names. A name includes those below it, and may start with "." or "*.".
func ParseHosts(entries []string) (hosts Hosts, err error) {
	for i, entry := range entries {
		entry = strings.TrimSpace(entry)
		if ip, err := netip.ParseAddr(strings.Trim(entry, "[]")); err == nil {
			hosts.networks = append(hosts.networks, netip.PrefixFrom(ip.Unmap(), ip.Unmap().BitLen()))
		} else if network, err := netip.ParsePrefix(entry); err == nil {
			hosts.networks = append(hosts.networks, network)
		} else if domain, ok := domainOf(&url.URL{Host: strings.TrimPrefix(strings.TrimPrefix(entry, "*."), ".")}); ok && !strings.Contains(entry, ":") {
			hosts.domains = append(hosts.domains, domain)
		} else if entry != "" {
			return Hosts{}, fmt.Errorf("entry %d is no name, address or network; write it with no scheme and no port, as in example.com or 10.0.0.0/8", i+1)
		}
	}
	return hosts, nil
}

// has goes by the URL's text, so a network holds no name.
func (h Hosts) has(u *url.URL) bool {
	if ip, err := netip.ParseAddr(u.Hostname()); err == nil {
		return slices.ContainsFunc(h.networks, func(network netip.Prefix) bool { return network.Contains(ip.Unmap()) })
	}
	name, _ := domainOf(u)
	return slices.ContainsFunc(h.domains, func(domain string) bool { return strings.HasSuffix("."+name, "."+domain) })
}

func domainOf(u *url.URL) (domain string, ok bool) {
	host, err := spec.CallableHost(u)
	return strings.ToLower(strings.TrimSuffix(host, ".")), err == nil
}

// proxyFor returns nil for a URL that is called directly.
func (c Config) proxyFor(u *url.URL) *url.URL {
	if c.Proxy == nil || c.NoProxy.has(u) {
		return nil
	}
	return c.Proxy
}

// tunnelError is the status with which the proxy refused a CONNECT.
type tunnelError int

func (status tunnelError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the proxy answered HTTP %d %s", int(status), http.StatusText(int(status))))
}

// checkTunnel replaces net/http's error, which is the proxy's own text.
func checkTunnel(_ context.Context, _ *url.URL, _ *http.Request, reply *http.Response) error {
	if reply.StatusCode != http.StatusOK {
		return tunnelError(reply.StatusCode)
	}
	return nil
}
