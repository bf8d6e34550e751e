package dial

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cloudwego/kitex/client"
	"github.com/cloudwego/kitex/pkg/discovery"
	"github.com/cloudwego/kitex/pkg/rpcinfo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/internal/fake"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb/rmqservice"
)

// registry is a resolver whose answers a test sets.
type registry struct {
	weights map[string]int
	hangs   bool
}

func listing(addrs ...string) *registry {
	r := &registry{}
	r.list(addrs...)
	return r
}

func (r *registry) list(addrs ...string) {
	r.weights = map[string]int{}
	for _, addr := range addrs {
		r.weights[addr] = 1
	}
}

func (r *registry) resolver(name string) discovery.Resolver {
	return discovery.SynthesizedResolver{
		NameFunc:   func() string { return name },
		TargetFunc: func(_ context.Context, target rpcinfo.EndpointInfo) string { return target.ServiceName() },
		ResolveFunc: func(ctx context.Context, service string) (result discovery.Result, _ error) {
			if r.hangs {
				<-ctx.Done()
				return result, ctx.Err()
			}
			if service != "rmq" {
				return result, errors.New("unknown service " + service)
			}
			for addr, weight := range r.weights {
				result.Instances = append(result.Instances, discovery.NewInstance("tcp", addr, weight, nil))
			}
			result.Cacheable, result.CacheKey = true, service
			return result, nil
		},
	}
}

// follow runs a test on a fake clock. Its next lets the replicas ask the registry, and returns the one that they then use.
func (r *registry) follow(t *testing.T, test func(t *testing.T, rs *replicas, next func() *replica)) {
	synctest.Test(t, func(t *testing.T) {
		rs := newReplicas(inRegistry(r.resolver("")))
		defer rs.close()
		test(t, rs, func() *replica {
			time.Sleep(resolveEvery)
			return pickAfterLookUp(t, rs)
		})
	})
}

func TestAClientWithAResolverStaysOnOneReplicaAndLeavesADeadOneThatIsStillListed(t *testing.T) {
	t.Parallel()
	servers := map[string]*fake.Server{"a": fake.Serve(t, named("a"), nil), "b": fake.Serve(t, named("b"), nil)}
	call, _ := connect(t, Config{Resolver: listing(servers["a"].HostPort(), servers["b"].HostPort()).resolver("")}, nil)
	first := call.must(t)
	for range 20 {
		require.Equal(t, first, call.must(t))
	}
	servers[first].Kill()
	assert.NotEqual(t, first, call.must(t))
}

func TestAnEmptyRegistryIsNamed(t *testing.T) {
	t.Parallel()
	call, _ := connect(t, Config{Resolver: listing().resolver("")}, nil)
	_, err := call()
	assert.True(t, NotSent(err))
	assert.EqualError(t, Error(err), "UNAVAILABLE: cannot reach the service: the registry lists no replica")
}

func TestTheLastAddressesStandWhileTheRegistryIsEmptyOrDown(t *testing.T) {
	t.Parallel()
	r := listing("a:1")
	r.follow(t, func(t *testing.T, _ *replicas, next func() *replica) {
		require.Equal(t, "a:1", next().addr)
		r.list()
		time.Sleep(time.Hour)
		assert.Equal(t, "a:1", next().addr)
		r.hangs = true
		assert.Equal(t, "a:1", next().addr)
	})
}

func TestAReplicaThatLeftTheRegistryIsASpareForAWhile(t *testing.T) {
	t.Parallel()
	r := listing("a:1")
	r.follow(t, func(t *testing.T, rs *replicas, next func() *replica) {
		require.Equal(t, "a:1", next().addr)
		r.list("b:1")
		b := next()
		require.Equal(t, "b:1", b.addr)
		rs.avoid(b)
		assert.Equal(t, "a:1", next().addr)
		time.Sleep(avoidFor)
		assert.Equal(t, "b:1", next().addr)
		time.Sleep(spareFor)
		rs.avoid(b)
		assert.Equal(t, "b:1", next().addr)
	})
}

func TestCallsDoNotWaitForARegistryThatIsDown(t *testing.T) {
	t.Parallel()
	r := listing("a:1")
	r.follow(t, func(t *testing.T, rs *replicas, next func() *replica) {
		next()
		r.hangs = true
		rs.avoid(next())
		time.Sleep(resolveEvery)
		began := time.Now()
		picked, err := rs.pick()
		require.NoError(t, err)
		assert.Equal(t, "a:1", picked.addr)
		assert.Zero(t, time.Since(began))
	})
}

func TestClientsSpreadByWeight(t *testing.T) {
	t.Parallel()
	r := &registry{weights: map[string]int{"light:1": 1, "heavy:1": 9, "drained:1": 0}}
	clients := map[string]int{}
	for range 1000 {
		rs := newReplicas(inRegistry(r.resolver("")))
		clients[pickAfterLookUp(t, rs).addr]++
		rs.close()
	}
	assert.InDelta(t, 100, clients["light:1"], 70)
	assert.Zero(t, clients["drained:1"])
}

func TestAResolverAmongKitexsOptionsLetsKitexBalance(t *testing.T) {
	t.Parallel()
	a, b := fake.Serve(t, named("a"), nil).HostPort(), fake.Serve(t, named("b"), nil).HostPort()
	opts, closer, err := Options(Config{Addrs: []string{fake.Serve(t, named("default"), nil).HostPort()}})
	require.NoError(t, err)
	defer closer.Close()
	stub, err := rmqservice.NewClient("rmq", append(opts, client.WithResolver(listing(a, b).resolver(a)))...)
	require.NoError(t, err)
	var servedBy []string
	for range 2 {
		queue, err := stub.GetQueue(t.Context(), &rmqpb.NameRequest{})
		require.NoError(t, err)
		servedBy = append(servedBy, queue.Name)
	}
	assert.ElementsMatch(t, []string{"a", "b"}, servedBy)
}
