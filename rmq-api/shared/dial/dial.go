// Package dial connects Kitex stubs to RMQ: plain or TLS, with timeouts, a pool and failover.
//
// A client stays on one address while that works, because a replica caches what it has just written.
// Clients spread over the addresses at random.
package dial

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"

	"github.com/cloudwego/kitex/client"
	"github.com/cloudwego/kitex/pkg/discovery"
	"github.com/cloudwego/kitex/pkg/endpoint"
	"github.com/cloudwego/kitex/pkg/kerrors"
	"github.com/cloudwego/kitex/pkg/remote"
	"github.com/cloudwego/kitex/pkg/remote/trans/gonet"
	"github.com/cloudwego/kitex/pkg/utils"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// DefaultTimeout bounds one call unless Config says otherwise.
const DefaultTimeout = 10 * time.Second

const maxConnectTimeout = 3 * time.Second

// Config says where the service is and how to reach it.
type Config struct {
	// Addrs lists replicas as host:port. A name stands for all of its addresses, and is looked up
	// again every 30 seconds and when no address works.
	Addrs []string
	// Resolver finds replicas in a registry, in place of Addrs. It is asked every 3 seconds while calls are made,
	// and when no address works. While it fails or lists nothing, the last addresses stand.
	Resolver discovery.Resolver
	// TLS turns encryption on. Its ServerName defaults to the host in Addrs, or in the registry.
	TLS *tls.Config
	// Timeout bounds one call, connecting included.
	Timeout time.Duration
}

// Options returns the options for a generated NewClient. Any number of stubs may share them.
// Nothing connects before the first call. Closing ends the calls in flight and refuses later ones.
func Options(cfg Config) ([]client.Option, io.Closer, error) {
	return options(cfg, net.DefaultResolver.LookupHost)
}

func options(cfg Config, lookup lookupFunc) ([]client.Option, io.Closer, error) {
	switch {
	case cfg.Timeout < 0:
		return nil, nil, spec.Invalid.Fieldf("timeout", "must not be negative")
	case (len(cfg.Addrs) == 0) == (cfg.Resolver == nil):
		return nil, nil, spec.Invalid.Fieldf("addrs", "must list at least one host:port, or be empty when a resolver is set")
	}
	timeout := cmp.Or(cfg.Timeout, DefaultTimeout)
	connectTimeout := min(timeout/3, maxConnectTimeout)
	from, err := inDNS(cfg.Addrs, lookup, connectTimeout)
	if err != nil {
		return nil, nil, err
	}
	if cfg.Resolver != nil {
		from = inRegistry(cfg.Resolver)
	}
	replicas := newReplicas(from)
	conns := newPool(cfg.TLS, replicas.hostOf)
	opts := []client.Option{
		client.WithTransHandlerFactory(gonet.NewCliTransHandlerFactory()),
		client.WithConnPool(conns),
		client.WithConnectTimeout(connectTimeout),
		client.WithRPCTimeout(timeout),
		client.WithMiddleware(quietOnceAbandoned),
		unlessKitexResolves(failover(replicas, conns)),
	}
	return opts, closer{replicas, conns}, nil
}

// unlessKitexResolves adds a middleware, except to a stub that is also given client.WithResolver or client.WithHostPorts.
// Kitex then finds the replicas and balances the calls, as whoever passes those options expects.
func unlessKitexResolves(middleware endpoint.Middleware) client.Option {
	return client.Option{F: func(options *client.Options, debug *utils.Slice) {
		client.WithMiddlewareBuilder(func(context.Context) endpoint.Middleware { // runs once all options are applied
			if options.Resolver != nil {
				return endpoint.DummyMiddleware
			}
			return middleware
		}).F(options, debug)
	}}
}

// quietOnceAbandoned turns the failure of a call whose caller has left into a timeout. Kitex would
// write any other error to the program's stderr, as at every shutdown with a call in flight.
func quietOnceAbandoned(next endpoint.Endpoint) endpoint.Endpoint {
	return func(ctx context.Context, request, response any) error {
		err := next(ctx, request, response)
		if err != nil && ctx.Err() != nil {
			return kerrors.ErrRPCTimeout.WithCause(err)
		}
		return err
	}
}

type closer struct {
	replicas *replicas
	conns    *pool
}

func (c closer) Close() error {
	c.conns.shutDown()
	c.replicas.close()
	return nil
}

// Error turns the error of a call into a *spec.Error, and keeps nil. Trouble on the way to the
// service is UNAVAILABLE; the call may then have taken effect, unless NotSent says otherwise.
func Error(err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*spec.Error](wire.DecodeError(err)); ok {
		return e
	}
	switch {
	case errors.Is(err, context.Canceled):
		return spec.Unavailable.Errorf("the call was cancelled")
	case errors.Is(err, kerrors.ErrPanic), refusedByKitex(err):
		return spec.Internal.Errorf("the call failed: %v", err)
	case NotSent(err):
		return spec.Unavailable.Errorf("cannot reach the service: %v", cause(err))
	}
	return spec.Unavailable.Errorf("no answer from the service: %v", cause(err))
}

// NotSent reports whether a call's own error, before Error, proves that no request left this process.
func NotSent(err error) bool {
	return errors.Is(err, kerrors.ErrGetConnection) || errors.Is(err, kerrors.ErrServiceDiscovery) ||
		errors.Is(err, kerrors.ErrCircuitBreak)
}

// refusedByKitex reports whether the server's framework answered in place of a handler.
func refusedByKitex(err error) bool {
	e, ok := errors.AsType[*remote.TransError](err)
	if !ok {
		return false
	}
	id := e.TypeID()
	return id == remote.UnknownMethod || id == remote.UnknownService || id == remote.InternalError
}

// cause drops Kitex's category from the front of an error.
func cause(err error) error {
	if e, ok := errors.AsType[*kerrors.DetailedError](err); ok && e.Unwrap() != nil {
		return e.Unwrap()
	}
	return err
}
