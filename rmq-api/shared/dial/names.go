package dial

import (
	"cmp"
	"context"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cloudwego/kitex/pkg/discovery"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

const lookUpNamesEvery = 30 * time.Second

type lookupFunc func(ctx context.Context, host string) ([]string, error)

// name is one entry of Config.Addrs, with the IP addresses that it last had.
type name struct {
	host, port string
	ips        []string
}

// inDNS returns the source for Config.Addrs. A name whose look-up fails keeps its addresses.
func inDNS(addrs []string, lookup lookupFunc, timeout time.Duration) (source, error) {
	names := make([]name, len(addrs))
	for i, addr := range addrs {
		host, port, err := net.SplitHostPort(strings.TrimSpace(addr))
		if number, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || number == 0 {
			return source{}, spec.Invalid.Fieldf("addrs", "must each be host:port, such as 127.0.0.1:20881; %.80q is not", addr)
		}
		names[i] = name{host: cmp.Or(host, "127.0.0.1"), port: port}
	}
	find := func(ctx context.Context) (found []address, _ error) {
		errs := make([]error, len(names))
		var lookups sync.WaitGroup
		for i := range names {
			lookups.Go(func() {
				var ips []string
				if ips, errs[i] = lookup(ctx, names[i].host); errs[i] == nil {
					names[i].ips = ips
				}
			})
		}
		lookups.Wait()
		for _, n := range names {
			for _, ip := range n.ips {
				found = append(found, address{addr: net.JoinHostPort(ip, n.port), host: n.host, weight: discovery.DefaultWeight})
			}
		}
		return found, cmp.Or(errs...)
	}
	return source{find: find, every: lookUpNamesEvery, timeout: timeout}, nil
}
