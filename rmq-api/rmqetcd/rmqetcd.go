// Package rmqetcd finds the replicas of RMQ's service in etcd. Give a [Registry] to package rmq as its Config.Resolver.
//
// The keys and their values are those of kitex-contrib/registry-etcd, so that module's resolver finds the replicas too.
package rmqetcd

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"log/slog"
	"sync/atomic"
)

// Config says how to reach etcd. Only URL is required.
type Config struct {
	// URL is etcd://[USER:PASSWORD@]HOST[:PORT][,HOST[:PORT]...][/PREFIX], as in the service's --registry.
	URL string
	// TLS encrypts the connections to etcd.
	TLS *tls.Config
	// Logger hears when etcd fails and when it works again. The default is slog.Default().
	Logger *slog.Logger
}

// Registry is a Kitex resolver for the service's replicas. Any number of clients may share one.
type Registry struct {
	location location
	tls      *tls.Config
	log      *slog.Logger
	name     string
	life     context.Context
	stop     context.CancelFunc

	resolved, failing atomic.Bool

	turn    chan struct{} // held during a request
	session *session      // nil until the first request, and after one has failed
}

// New checks cfg. It does not connect, so etcd need not be up yet.
func New(cfg Config) (*Registry, error) {
	location, err := parseURL(cfg.URL)
	if err != nil {
		return nil, err
	}
	r := &Registry{location: location, tls: cfg.TLS, log: cmp.Or(cfg.Logger, slog.Default()), name: "rmqetcd-" + rand.Text(), turn: make(chan struct{}, 1)}
	r.life, r.stop = context.WithCancel(context.Background())
	return r, nil
}

// Close closes the connections to etcd.
func (r *Registry) Close() error {
	r.stop()
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	r.disconnect()
	return nil
}
