// Package cms is rmq-cms: the JSON API and the web console. It keeps no state and holds no credential,
// so any number may run. Each request reaches rmq-service over Kitex, with its caller's own token.
package cms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/cloudwego/kitex/client"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/reliable-message/rmq/rmq-cms/internal/api"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-cms/internal/console"
	"github.com/reliable-message/rmq/rmq-cms/internal/intake"
	"github.com/reliable-message/rmq/rmq-cms/internal/reference"
	"github.com/reliable-message/rmq/rmq-runtime/httpserver"
	"github.com/reliable-message/rmq/rmq-runtime/proxies"
)

const callTimeout = 30 * time.Second

// Server serves the API and the console on one port.
type Server struct {
	http        *httpserver.Server
	connections io.Closer
	router      *router
}

// New binds the port. It makes no call, so the service may start later. The logger and the
// registerer may be nil, and the options go to Kitex. Call Run, or Close.
func New(settings Settings, log *slog.Logger, registerer prometheus.Registerer, options ...client.Option) (_ *Server, err error) {
	log = cmp.Or(log, slog.Default())
	serverTLS, err := settings.HTTP.TLS.Config("http-tls-")
	if err != nil {
		return nil, err
	}
	trusted, err := proxies.Parse(settings.HTTP.TrustedProxies)
	if err != nil {
		return nil, fmt.Errorf("--http-trusted-proxies: %w", err)
	}
	dialing, connections, err := settings.Service.Dial(callTimeout, log)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, connections.Close())
		}
	}()
	service, err := backend.New(log, append(dialing, options...)...)
	if err != nil {
		return nil, err
	}
	router, budget := newRouter(registerer), intake.NewBudget(intake.Shared)
	description, err := api.Mount(router, service, budget)
	if err != nil {
		return nil, err
	}
	programs := *cmp.Or(settings.Programs, &settings.Service)
	guide := console.Guide{API: reference.Of(description), Addrs: programs.Addrs, TLS: programs.UsesTLS()}
	if err := console.Mount(router, service, budget, guide); err != nil {
		return nil, err
	}
	server, err := httpserver.New(httpserver.Config{Addr: settings.HTTP.Addr, TLS: serverTLS, Logger: log}, withClientAddress(trusted, router))
	if err != nil {
		return nil, fmt.Errorf("--http-addr: %w", err)
	}
	return &Server{http: server, connections: connections, router: router}, nil
}

// Addr returns the bound host and port.
func (s *Server) Addr() string { return s.http.Addr() }

// Routes returns every pattern that is served, in the form of http.ServeMux.
func (s *Server) Routes() []string { return slices.Clone(s.router.patterns) }

// Run serves until ctx ends, whether or not the service can be reached, and then answers the requests
// in progress. Call it once.
func (s *Server) Run(ctx context.Context) error {
	return errors.Join(s.http.Run(ctx), s.connections.Close())
}

// Close releases a server that will not be run.
func (s *Server) Close() error { return errors.Join(s.http.Close(), s.connections.Close()) }
