package dial

import (
	"context"
	"errors"
	"maps"
	"net"
	"time"

	"github.com/cloudwego/kitex/pkg/discovery"
	"github.com/cloudwego/kitex/pkg/rpcinfo"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	// resolveEvery is well within the time that a replica goes on serving after it has left the registry.
	resolveEvery   = 3 * time.Second
	resolveTimeout = 5 * time.Second
	// spareFor is how long a replica that is no longer listed stays a spare. It may have lost only its way to the registry.
	spareFor = time.Minute
)

var errNoReplica = errors.New("the registry lists no replica")

// inRegistry returns the source for Config.Resolver. While the registry fails or is empty, the last addresses stand.
func inRegistry(resolver discovery.Resolver) source {
	type listing struct {
		address
		at time.Time
	}
	known := map[string]listing{}
	var latest time.Time // of the last answer that listed a replica

	find := func(ctx context.Context) (found []address, _ error) {
		result, err := resolver.Resolve(ctx, resolver.Target(ctx, rpcinfo.NewEndpointInfo(spec.ServiceName, "", nil, nil)))
		now := time.Now()
		for _, instance := range result.Instances {
			if err == nil && instance.Weight() > 0 { // as in Kitex, a weight of 0 takes a replica out of use
				addr := instance.Address().String()
				host, _, _ := net.SplitHostPort(addr)
				known[addr], latest = listing{address{addr: addr, host: host, weight: instance.Weight()}, now}, now
			}
		}
		maps.DeleteFunc(known, func(_ string, l listing) bool { return latest.Sub(l.at) > spareFor })
		for _, l := range known {
			l.spare = l.at.Before(latest)
			found = append(found, l.address)
		}
		if err == nil && len(found) == 0 {
			err = errNoReplica
		}
		return found, err
	}
	return source{find: find, every: resolveEvery, timeout: resolveTimeout}
}
