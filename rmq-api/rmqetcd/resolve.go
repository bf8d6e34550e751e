package rmqetcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/cloudwego/kitex/pkg/discovery"
	"github.com/cloudwego/kitex/pkg/rpcinfo"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// entry is the value of a replica's key.
type entry struct {
	Network string            `json:"network"`
	Address string            `json:"address"`
	Weight  int               `json:"weight"`
	Tags    map[string]string `json:"tags"`
}

// Resolve reads the replicas from etcd. It fails if there is none, so that its callers keep the addresses that they have.
func (r *Registry) Resolve(ctx context.Context, _ string) (discovery.Result, error) {
	replicas, err := r.list(ctx)
	switch {
	case err == nil:
		if r.resolved.Store(true); r.failing.Swap(false) {
			r.log.Info("the registry lists replicas again")
		}
	case errors.Is(err, context.Canceled), errors.Is(err, errClosed):
	case r.resolved.Load() && !r.failing.Swap(true): // until a first answer, each call fails with this error
		r.log.Warn("the registry gives no replicas; calls go to the last known ones", "error", err.Error())
	}
	return discovery.Result{Cacheable: true, CacheKey: spec.ServiceName, Instances: replicas}, err
}

func (r *Registry) list(ctx context.Context) (replicas []discovery.Instance, _ error) {
	var keys *clientv3.GetResponse
	if err := r.do(ctx, func(ctx context.Context, etcd *clientv3.Client) (err error) {
		keys, err = etcd.Get(ctx, r.location.folder, clientv3.WithPrefix())
		return err
	}); err != nil {
		return nil, err
	}
	for _, key := range keys.Kvs {
		var e entry
		if json.Unmarshal(key.Value, &e) != nil {
			continue
		}
		if e.Weight <= 0 { // as kitex-contrib/registry-etcd reads it
			e.Weight = discovery.DefaultWeight
		}
		// An installation whose prefix lies within this folder has other keys.
		if e.Address != "" && string(key.Key) == r.location.folder+e.Address {
			replicas = append(replicas, discovery.NewInstance("tcp", e.Address, e.Weight, e.Tags))
		}
	}
	if len(replicas) == 0 {
		return nil, fmt.Errorf("no replica is registered in etcd under %s; is the service running with the same --registry?", r.location.folder)
	}
	return replicas, nil
}

// Target implements discovery.Resolver. It is the service, whatever name a client has for it.
func (*Registry) Target(context.Context, rpcinfo.EndpointInfo) string { return spec.ServiceName }

// Diff implements discovery.Resolver.
func (*Registry) Diff(key string, before, after discovery.Result) (discovery.Change, bool) {
	return discovery.DefaultDiff(key, before, after)
}

// Name implements discovery.Resolver. Each Registry has its own, because Kitex takes resolvers of one name for the same.
func (r *Registry) Name() string { return r.name }
