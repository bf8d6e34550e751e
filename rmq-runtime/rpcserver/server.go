// Package rpcserver runs Kitex Thrift services on one port, plain or over TLS, behind a guard.
//
// The guard is ours because Kitex's decoder allocates whatever a request claims to need, before any middleware runs:
// a few dozen bytes that claim a list of two billion items end the process. Kitex's size limit checks only a frame's
// stated length, and Thrift's generic skipping trusts the element types on the wire, which the decoder ignores.
//
// So each request has its token checked, and is then read whole, checked against the generated structs, and charged to a
// byte budget that all requests share. One that fails is answered with the method's RmqError and never decoded.
//
// A handler may return a *spec.Error or an *rmqpb.RmqError. Any other error, and a panic, is logged
// and reaches the caller as INTERNAL. A struct that the IDL does not mark optional is never nil.
package rpcserver

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/cloudwego/kitex/pkg/serviceinfo"
	"github.com/cloudwego/kitex/pkg/utils"
	"github.com/cloudwego/kitex/server"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/budget"
	"github.com/reliable-message/rmq/rmq-runtime/internal/listen"
)

// Defaults for Config.
const (
	DefaultMaxConns     = 4096
	DefaultBudget       = 48 << 20
	DefaultIdleTimeout  = 2 * time.Minute
	DefaultStallTimeout = 5 * time.Second
	DefaultDrainTimeout = 20 * time.Second
)

// Config describes a server. Only Addr is required.
type Config struct {
	// Addr is a host and port. Port 0 takes a free one.
	Addr string
	// TLS is nil for plain connections.
	TLS        *tls.Config
	Logger     *slog.Logger
	Registerer prometheus.Registerer
	// Options go to Kitex, for a registry, a tracer or middleware. They cannot replace the transport.
	Options []server.Option

	// Authenticate is given each request's token, which is field 1 of its argument, before the rest is read.
	// It refuses with a *spec.Error. Nil lets every request in.
	Authenticate func(ctx context.Context, token string) error
	// Public names the methods that need no token. Their requests may be 8 KiB at most.
	Public []string

	// MaxConns bounds the open connections. One more replaces the one that has waited longest for its peer.
	MaxConns int
	// Budget is the bytes that requests and replies in progress may hold before large requests are
	// refused. Those up to about 1 MiB are refused at one and a half times that, and small ones, such
	// as confirms and acknowledgements, only at twice that.
	Budget int
	// SlowAfter is how long a request may take to arrive before it can lose its part of a full budget.
	SlowAfter time.Duration
	// IdleTimeout closes a connection between requests. Keep it above the clients' own.
	IdleTimeout time.Duration
	// StallTimeout closes a connection whose request or reply has stopped, or moves at a trickle.
	StallTimeout time.Duration
	// DrainTimeout is how long a shutdown waits for accepted calls.
	DrainTimeout time.Duration
}

// Service is a generated service with its implementation.
type Service struct {
	// Info comes from the generated package's NewServiceInfo.
	Info *serviceinfo.ServiceInfo
	// Handler is a pointer that implements the generated interface.
	Handler any
}

// Server serves Thrift's binary protocol, framed or over TTHeader.
type Server struct {
	config   Config
	services []Service
	methods  map[string]*method
	listener *listen.Listener
	budget   *budget.Budget
	metrics  *metrics
}

// New checks the services and binds the port. Call Run, or Close to give the port back.
func New(config Config, services ...Service) (*Server, error) {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.MaxConns = cmp.Or(config.MaxConns, DefaultMaxConns)
	config.Budget = cmp.Or(config.Budget, DefaultBudget)
	config.SlowAfter = cmp.Or(config.SlowAfter, budget.SlowAfter)
	config.IdleTimeout = cmp.Or(config.IdleTimeout, DefaultIdleTimeout)
	config.StallTimeout = cmp.Or(config.StallTimeout, DefaultStallTimeout)
	config.DrainTimeout = cmp.Or(config.DrainTimeout, DefaultDrainTimeout)

	methods, err := describeMethods(services)
	if err != nil {
		return nil, err
	}
	listener, err := listen.TCP(config.Addr, listen.Limits{Conns: config.MaxConns, Write: config.StallTimeout}, config.Logger)
	if err != nil {
		return nil, err
	}
	s := &Server{config: config, services: services, methods: methods, listener: listener, budget: budget.New(int64(config.Budget))}
	s.metrics = newMetrics(config.Registerer, s)
	return s, nil
}

// Addr returns the bound host and port.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Close gives back the port of a server that will not be run.
func (s *Server) Close() error { return s.listener.Close() }

// Run serves until ctx ends. It then closes the port and the idle connections, and returns once
// the accepted calls are answered. Their contexts are cancelled only after DrainTimeout.
func (s *Server) Run(ctx context.Context) error {
	defer s.listener.Close()
	calls, cancelCalls := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelCalls()
	exit := make(chan error)
	defer context.AfterFunc(ctx, func() { close(exit) })()

	transport := &transport{server: s, calls: calls, done: make(chan struct{})}
	kitex := server.NewServer(slices.Concat(
		[]server.Option{server.WithMiddleware(s.declareErrors)},
		s.config.Options,
		[]server.Option{
			defaultName(),
			server.WithListener(s.listener),
			server.WithTransServerFactory(transport),
			server.WithTransHandlerFactory(transport),
			server.WithExitSignal(func() <-chan error { return exit }), // in place of Kitex's signal handling
		},
	)...)
	for _, service := range s.services {
		if err := kitex.RegisterService(service.Info, service.Handler); err != nil {
			return fmt.Errorf("register %s: %w", service.Info.ServiceName, err)
		}
	}
	return kitex.Run()
}

// defaultName gives the server the name that clients look for in a registry, unless an earlier option has named it.
func defaultName() server.Option {
	return server.Option{F: func(options *server.Options, _ *utils.Slice) {
		options.Svr.ServiceName = cmp.Or(options.Svr.ServiceName, spec.ServiceName)
	}}
}
