package settings

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/cloudwego/kitex/client"

	"github.com/reliable-message/rmq/rmq-api/shared/dial"
)

// Service says how to reach rmq-service. Embed it with `embed:""`.
type Service struct {
	Addrs    []string  `name:"service" help:"The RPC addresses of rmq-service, in place of --registry (default 127.0.0.1:20881)." placeholder:"HOST:PORT"`
	UseTLS   bool      `name:"service-tls" help:"Reach rmq-service over TLS. Any --service-tls-* setting implies it."`
	TLS      ClientTLS `embed:"" prefix:"service-tls-"`
	Registry Registry  `embed:""`
}

// AfterApply is kong's hook. The default is not the flag's own, because it holds only without --registry.
func (s *Service) AfterApply() error {
	if s.Addrs == nil && s.Registry.URL == "" {
		s.Addrs = []string{"127.0.0.1:20881"}
	}
	return nil
}

// UsesTLS reports whether the service is reached over TLS.
func (s Service) UsesTLS() bool { return s.UseTLS || s.TLS != ClientTLS{} }

// Route is the way to rmq-service, for any number of clients. Close it after them.
type Route struct {
	dial.Config

	registry io.Closer
}

// Route reads the certificates and opens the registry. The logger may be nil.
func (s Service) Route(ctx context.Context, log *slog.Logger) (route Route, err error) {
	if s.Addrs != nil && s.Registry.URL != "" {
		return route, errors.New("set only one of --service (RMQ_SERVICE) and --registry (RMQ_REGISTRY)")
	}
	if route.TLS, err = s.TLS.configIf(s.UseTLS, "service-tls-"); err != nil {
		return route, err
	}
	registry, err := s.Registry.Open(ctx, log)
	if route.Addrs = s.Addrs; registry != nil {
		route.Resolver, route.registry = registry, registry
	}
	return route, err
}

// Dial returns the options for a generated NewClient, as dial.Options does.
func (r Route) Dial(timeout time.Duration) ([]client.Option, io.Closer, error) {
	r.Timeout = timeout
	options, closer, err := dial.Options(r.Config)
	if err != nil {
		return nil, nil, fmt.Errorf("--service: %w", err)
	}
	return options, closer, nil
}

// Close closes the registry, if there is one.
func (r Route) Close() error {
	if r.registry == nil {
		return nil
	}
	return r.registry.Close()
}

// Dial is Route and its Dial, for a program with one client. The closer closes both.
func (s Service) Dial(timeout time.Duration, log *slog.Logger) ([]client.Option, io.Closer, error) {
	route, err := s.Route(context.Background(), log)
	if err != nil {
		return nil, nil, err
	}
	options, conns, err := route.Dial(timeout)
	if err != nil {
		return nil, nil, errors.Join(err, route.Close())
	}
	return options, routeCloser{route, conns}, nil
}

type routeCloser struct{ route, conns io.Closer }

func (c routeCloser) Close() error { return errors.Join(c.conns.Close(), c.route.Close()) }

// configIf is Config, but also turns TLS on with the system's authorities if a flag asks for it.
func (c ClientTLS) configIf(asked bool, prefix string) (*tls.Config, error) {
	config, err := c.Config(prefix)
	if err == nil && config == nil && asked {
		config = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	return config, err
}
