package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/reliable-message/rmq/rmq-api/rmqetcd"
)

const readyEvery = time.Second

// registration is this replica's entry in --registry. It is nil without one.
type registration struct {
	registry *rmqetcd.Registry
	key      *rmqetcd.Registration
	grace    time.Duration
	logger   *slog.Logger
}

func openRegistration(ctx context.Context, settings Settings, logger *slog.Logger) (*registration, error) {
	switch {
	case settings.RegistryGrace < 0:
		return nil, errors.New("--registry-grace must not be negative")
	case settings.RegistryAdvertise != "" && settings.Registry.URL == "":
		return nil, errors.New("--registry-advertise needs --registry")
	}
	registry, err := settings.Registry.Open(ctx, logger)
	if registry == nil {
		return nil, err
	}
	return &registration{registry: registry, grace: settings.RegistryGrace, logger: logger}, nil
}

// prepare takes the host as --rpc-addr has it, because a certificate names that, and the port as it was bound.
func (r *registration) prepare(settings Settings, bound string, metrics prometheus.Registerer) (err error) {
	if r == nil {
		return nil
	}
	host, _, _ := net.SplitHostPort(settings.RPCAddr)
	_, port, _ := net.SplitHostPort(bound)
	if r.key, err = r.registry.NewRegistration(net.JoinHostPort(host, port), settings.RegistryAdvertise); err != nil {
		return fmt.Errorf("--registry-advertise %w", err)
	}
	if metrics != nil {
		metrics.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "rmq_registered", Help: "1 if this replica's latest look at the registry found it there.",
		}, func() float64 {
			if r.key.Registered() {
				return 1
			}
			return 0
		}))
	}
	return nil
}

// run registers once the replica is ready, and deregisters when ctx ends. It returns when the replica may drain,
// which is after clients that poll the registry have had the time to leave.
func (r *registration) run(ctx context.Context, ready func(context.Context) error) {
	if r == nil {
		<-ctx.Done()
		return
	}
	for warned := false; ctx.Err() == nil; warned = true {
		err := ready(ctx)
		if err == nil {
			r.key.Keep(ctx)
			break
		}
		if !warned && ctx.Err() == nil {
			r.logger.Warn("this replica is not registered until it is ready", "error", err.Error())
		}
		select {
		case <-time.After(readyEvery):
		case <-ctx.Done():
		}
	}
	if r.key.Withdraw(context.WithoutCancel(ctx)) {
		time.Sleep(r.grace)
	}
}

func (r *registration) close() error {
	if r == nil {
		return nil
	}
	return r.registry.Close()
}
