package dial

import (
	"context"
	"errors"
	"slices"

	"github.com/cloudwego/kitex/pkg/endpoint"
	"github.com/cloudwego/kitex/pkg/kerrors"
	"github.com/cloudwego/kitex/pkg/rpcinfo"
	"github.com/cloudwego/kitex/pkg/rpcinfo/remoteinfo"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// failover picks each call's replica. It goes on to the next one only while nothing has been sent:
// whether a call may be repeated is for its caller to say.
func failover(replicas *replicas, conns *pool) endpoint.Middleware {
	return func(next endpoint.Endpoint) endpoint.Endpoint {
		return func(ctx context.Context, request, response any) error {
			to := remoteinfo.AsRemoteInfo(rpcinfo.GetRPCInfo(ctx).To())
			if to.GetInstance() != nil { // a call option named the address
				return next(ctx, request, response)
			}
			var tried []*replica
			var err error
			for {
				r, pickErr := replicas.pick()
				if pickErr != nil {
					return kerrors.ErrServiceDiscovery.WithCause(pickErr)
				}
				if slices.Contains(tried, r) {
					return err
				}
				to.SetInstance(r.instance)
				err = next(ctx, request, response)
				switch {
				case errors.Is(err, errAbandoned), errors.Is(err, errClosed):
					return err
				case err != nil && !refusedByKitex(err):
					replicas.avoid(r)
					conns.closeIdle(r.addr)
				case err == nil && unavailable(response):
					replicas.avoid(r)
				}
				if !NotSent(err) {
					return err
				}
				tried = append(tried, r)
			}
		}
	}
}

// unavailable reports whether a replica answered that it can do nothing now, as when it has lost its database.
func unavailable(response any) bool {
	refused := func(e *rmqpb.RmqError) bool { return e != nil && e.Code == string(spec.Unavailable) }
	if batch, ok := response.(*rmqpb.RmqServiceBatchResult); ok && batch.Success != nil {
		results := batch.Success.Results
		return len(results) > 0 && !slices.ContainsFunc(results, func(o *rmqpb.ItemOutcome) bool { return !refused(o.Error) })
	}
	result, ok := response.(interface{ GetError() *rmqpb.RmqError })
	return ok && refused(result.GetError())
}
