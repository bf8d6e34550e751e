package settings

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/reliable-message/rmq/rmq-api/rmqetcd"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Registry says where the replicas of rmq-service register, and where its clients find them. Embed it with `embed:""`.
type Registry struct {
	URL    Secret    `name:"registry" nonempty:"" help:"The etcd in which the replicas of rmq-service register: etcd://[USER:PASSWORD@]HOST:2379[,HOST:2379][/PREFIX]." placeholder:"URL"`
	UseTLS bool      `name:"registry-tls" help:"Reach etcd over TLS. Any --registry-tls-* setting implies it."`
	TLS    ClientTLS `embed:"" prefix:"registry-tls-"`
}

// Open returns nil if there is no registry. It fails if etcd refuses the login, and not if etcd is down or empty.
func (r Registry) Open(ctx context.Context, log *slog.Logger) (*rmqetcd.Registry, error) {
	if r.URL == "" {
		return nil, nil
	}
	config, err := r.TLS.configIf(r.UseTLS, "registry-tls-")
	if err != nil {
		return nil, err
	}
	registry, err := rmqetcd.New(rmqetcd.Config{URL: string(r.URL), TLS: config, Logger: log})
	if err != nil {
		return nil, fmt.Errorf("--registry: %w", err)
	}
	if _, err := registry.Resolve(ctx, spec.ServiceName); errors.Is(err, rmqetcd.ErrRefused) {
		return nil, errors.Join(fmt.Errorf("--registry: %w", err), registry.Close())
	}
	return registry, nil
}
