package activity

import (
	"context"
	"time"

	"github.com/cloudwego/kitex/pkg/endpoint"
	"github.com/cloudwego/kitex/pkg/rpcinfo"
	"github.com/cloudwego/kitex/server"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// TimeCalls returns the option that times an RPC server's calls. Only the IDL's methods get this far.
func TimeCalls(registerer prometheus.Registerer) server.Option {
	seconds := promauto.With(registerer).NewHistogramVec(prometheus.HistogramOpts{
		Name: "rmq_rpc_call_seconds", Help: "How long RPC calls took.",
		Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, 1, 2.5, 10},
	}, []string{"method"})
	return server.WithMiddleware(func(next endpoint.Endpoint) endpoint.Endpoint {
		return func(ctx context.Context, request, response any) error {
			began := time.Now()
			err := next(ctx, request, response)
			seconds.WithLabelValues(rpcinfo.GetRPCInfo(ctx).Invocation().MethodName()).Observe(time.Since(began).Seconds())
			return err
		}
	})
}
