package rmqetcd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
)

// advertised returns the address to register. Its host is unspecified if that has yet to be found.
func (l location) advertised(listen, advertise string) (string, error) {
	_, port, err := net.SplitHostPort(listen)
	if err != nil {
		return "", err
	}
	if advertise == "" {
		if onLoopback(listen) && !slices.ContainsFunc(l.nodes, onLoopback) {
			return "", fmt.Errorf("is needed: other hosts that use this etcd cannot reach %s. Or listen on another address", listen)
		}
		return listen, nil
	}
	addr, ok := withPort(advertise, port)
	if !ok || unspecified(addr) {
		return "", fmt.Errorf("must be the HOST or HOST:PORT at which clients reach this replica; %.80q is not", advertise)
	}
	return addr, nil
}

func onLoopback(addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func unspecified(addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	return host == "" || net.ParseIP(host).IsUnspecified()
}

// ownIP returns the address from which this host reaches etcd, since clients are likely to be on that network too.
// If etcd is on loopback, it is the host's first other address.
func (l location) ownIP(ctx context.Context) (net.IP, error) {
	var errs []error
	for _, node := range l.nodes {
		route, err := new(net.Dialer).DialContext(ctx, "udp", node) // it sends nothing
		if err != nil {
			errs = append(errs, err)
			continue
		}
		ip := route.LocalAddr().(*net.UDPAddr).IP
		_ = route.Close()
		if ip.IsGlobalUnicast() {
			return ip, nil
		}
	}
	if len(errs) == len(l.nodes) {
		return nil, errors.Join(errs...)
	}
	own, err := net.InterfaceAddrs()
	for _, addr := range own {
		if network, ok := addr.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			return network.IP, nil
		}
	}
	return net.IPv4(127, 0, 0, 1), err
}
