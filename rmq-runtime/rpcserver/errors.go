package rpcserver

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/cloudwego/kitex/pkg/endpoint"
	"github.com/cloudwego/kitex/pkg/kerrors"
	"github.com/cloudwego/kitex/pkg/rpcinfo"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// declareErrors turns every error and panic into the method's RmqError. Kitex would send their
// text to the caller as it is, with no code.
func (s *Server) declareErrors(next endpoint.Endpoint) endpoint.Endpoint {
	return func(ctx context.Context, args, result any) error {
		err := contain(ctx, next, args, result)
		if err == nil {
			return nil
		}
		method := s.methods[rpcinfo.GetRPCInfo(ctx).Invocation().MethodName()]
		err = wire.DecodeError(err)
		if _, coded := errors.AsType[*spec.Error](err); !coded {
			attrs := []any{"method", method.name, "error", err.Error()}
			if detailed, ok := errors.AsType[*kerrors.DetailedError](err); ok && detailed.Stack() != "" {
				attrs = append(attrs, "stack", detailed.Stack())
			}
			s.config.Logger.ErrorContext(ctx, "RPC call failed", attrs...)
		}
		method.setError(result, wire.EncodeError(err))
		return nil
	}
}

// contain recovers a middleware's panic. Kitex does so only for the handler's.
func contain(ctx context.Context, next endpoint.Endpoint, args, result any) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = kerrors.ErrPanic.WithCauseAndStack(fmt.Errorf("%v", cause), string(debug.Stack()))
		}
	}()
	return next(ctx, args, result)
}
