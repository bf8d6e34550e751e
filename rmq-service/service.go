// Package service is the rmq-service daemon: the only one that touches the database or the broker.
//
// A call enters at internal/messages, is committed by internal/commit through the store, and what it
// makes ready leaves through internal/delivery for one of the targets in targets.go, or is fetched through internal/receive.
package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/cloudwego/kitex/server"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb/rmqservice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb/adminservice"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/importpb/importservice"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb/scheduleservice"
	"github.com/reliable-message/rmq/rmq-runtime/proxies"
	"github.com/reliable-message/rmq/rmq-runtime/routing"
	"github.com/reliable-message/rmq/rmq-runtime/rpcserver"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/activity"
	"github.com/reliable-message/rmq/rmq-service/internal/admin"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
	"github.com/reliable-message/rmq/rmq-service/internal/delivery"
	"github.com/reliable-message/rmq/rmq-service/internal/fault"
	"github.com/reliable-message/rmq/rmq-service/internal/gauges"
	"github.com/reliable-message/rmq/rmq-service/internal/imports"
	"github.com/reliable-message/rmq/rmq-service/internal/messages"
	"github.com/reliable-message/rmq/rmq-service/internal/receive"
	"github.com/reliable-message/rmq/rmq-service/internal/relays"
	"github.com/reliable-message/rmq/rmq-service/internal/sweep"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
	"github.com/reliable-message/rmq/rmq-service/internal/target/amqpbroker"
)

// Service is one replica.
type Service struct {
	logger *slog.Logger
	faults *fault.Log

	store     *dal.Store
	access    *access.Authenticator
	committer *commit.Committer
	targets   target.Set
	deliverer *delivery.Deliverer
	activity  *activity.Recorder
	relays    *relays.Monitor
	admin     *admin.Handler

	handlers []rpcserver.Service
	// servers holds the public port, and then the one that Local may add.
	servers      []*rpcserver.Server
	usesTLS      bool
	registration *registration
	stopping     chan struct{}
}

// New opens and migrates the database, and binds the port. It does not wait for the broker.
// The logger and the registerer may be nil. Call Run, or Close.
func New(ctx context.Context, settings Settings, logger *slog.Logger, metrics prometheus.Registerer, options ...server.Option) (*Service, error) {
	if settings.DB == "" {
		return nil, errors.New("--db is required: replicas must share one database")
	}
	if cmp.Or(settings.DBPoolSize, database.DefaultPoolSize) < database.MinPoolSize {
		return nil, fmt.Errorf("--db-pool-size must be at least %d", database.MinPoolSize)
	}
	rpcTLS, err := settings.RPCTLS.Config("rpc-tls-")
	if err != nil {
		return nil, err
	}
	logger = cmp.Or(logger, slog.New(slog.DiscardHandler))
	s := &Service{logger: logger, faults: fault.NewLog(logger), usesTLS: rpcTLS != nil, stopping: make(chan struct{})}
	if s.registration, err = openRegistration(ctx, settings, logger); err != nil {
		return nil, err
	}
	if err := s.assemble(ctx, settings, metrics); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	options = append([]server.Option{activity.TimeCalls(metrics)}, options...)
	if err := s.listen(rpcserver.Config{Addr: settings.RPCAddr, TLS: rpcTLS, Registerer: metrics, Options: options}); err != nil {
		return nil, errors.Join(fmt.Errorf("--rpc-addr: %w", err), s.Close())
	}
	if err := s.registration.prepare(settings, s.Addr(), metrics); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	// This comes last, so that a replica that keeps failing to start does not keep a silent relay unseen.
	s.faults.Note("record the start", s.relays.NoteStart(ctx))
	return s, nil
}

func (s *Service) assemble(ctx context.Context, settings Settings, metrics prometheus.Registerer) (err error) {
	consoles, err := proxies.Parse(settings.RPCTrustedProxies)
	if err != nil {
		return fmt.Errorf("--rpc-trusted-proxies: %w", err)
	}
	webhooks, err := settings.Webhooks.Config("webhook-")
	if err != nil {
		return err
	}
	broker, err := connectBroker(settings, s.logger)
	if err != nil {
		return err
	}
	s.targets = newTargets(amqpbroker.NewBase(broker, func(m *spec.Message, id string) string { return s.store.Seal(m, id) }), webhooks)
	s.store, err = dal.Open(ctx, dal.Config{
		Logger:   s.logger,
		URL:      string(settings.DB),
		PoolSize: settings.DBPoolSize,
		Route:    routing.Match,
		Target:   s.targets.ForStore,
		Capacity: func(q *spec.Queue) dal.Capacity { return s.deliverer.Capacity(q) },
		Observe: func(changes []dal.Change) {
			s.deliverer.Observe(changes)
			s.activity.Observe(changes)
		},
	})
	if err != nil {
		return fmt.Errorf("--db: %w", err)
	}
	s.access = access.New(s.store.DB(), s.logger)
	s.committer = commit.New(s.store)
	receiver := receive.New(s.store, s.committer)
	s.deliverer = delivery.New(delivery.Config{Store: s.store, Committer: s.committer, Targets: s.targets, Receiver: receiver, Faults: s.faults})
	s.activity = activity.New(s.store, s.logger, s.faults, metrics)
	s.relays = relays.New(s.store.DB(), s.access, s.store.Now)
	s.admin = admin.New(admin.Config{
		Store: s.store, Committer: s.committer, Auth: s.access, Faults: s.faults, Targets: s.targets, Relays: s.relays, Consoles: consoles,
	})
	s.handlers = []rpcserver.Service{{
		Info: rmqservice.NewServiceInfo(),
		Handler: &messages.Handler{
			Access: s.access, Store: s.store, Committer: s.committer, Deliverer: s.deliverer, Receiver: receiver,
			Relays: s.relays, Targets: s.targets, Faults: s.faults, Stopping: s.stopping,
		},
	}, {
		Info:    scheduleservice.NewServiceInfo(),
		Handler: sweep.New(sweep.Config{Access: s.access, Store: s.store, Committer: s.committer, Targets: s.targets, Faults: s.faults}),
	}, {
		Info: adminservice.NewServiceInfo(), Handler: s.admin,
	}, {
		Info: importservice.NewServiceInfo(), Handler: &imports.Handler{Access: s.access, Store: s.store, Faults: s.faults},
	}}
	if metrics != nil {
		metrics.MustRegister(s.faults.Errors, gauges.New(s.store, s.relays, broker, s.faults))
	}

	if settings.SchedulerToken != "" {
		if err := s.access.AddSchedulerToken(string(settings.SchedulerToken)); err != nil {
			return fmt.Errorf("--scheduler-token: %w", err)
		}
	}
	return s.access.Bootstrap(ctx, access.Bootstrap{
		Token: string(settings.BootstrapToken), Password: string(settings.BootstrapPassword), DataDir: settings.Data,
	})
}

func (s *Service) listen(config rpcserver.Config) error {
	config.Logger, config.Public = s.logger, []string{"login"}
	config.Authenticate = func(ctx context.Context, token string) error {
		_, err := s.access.Authenticate(ctx, token)
		return err
	}
	rpc, err := rpcserver.New(config, s.handlers...)
	if err == nil {
		s.servers = append(s.servers, rpc)
	}
	return err
}

// Addr returns the RPC port's address.
func (s *Service) Addr() string { return s.servers[0].Addr() }

// Local returns what other daemons in this process need: an address without TLS, and a token for a scheduler.
// If the RPC port uses TLS, it binds another on loopback. Call it once, before Run.
func (s *Service) Local() (addr, schedulerToken string, err error) {
	if s.usesTLS {
		if err := s.listen(rpcserver.Config{Addr: "127.0.0.1:0"}); err != nil {
			return "", "", err
		}
	}
	schedulerToken = rand.Text()
	return s.servers[len(s.servers)-1].Addr(), schedulerToken, s.access.AddSchedulerToken(schedulerToken)
}

// Ready reports whether the service can take messages. That needs a database that takes writes, and not the broker.
func (s *Service) Ready(ctx context.Context) error {
	if err := s.store.DB().CanWrite(ctx); err != nil || s.store.DB().FirstShard().Err() == nil {
		return err
	}
	// Without the first shard, a replica that has missed a change of the settings or the accounts can serve nobody.
	_, err := s.store.Reload(ctx)
	return cmp.Or(err, s.access.Renew(ctx))
}

// Run serves until ctx ends. It then leaves the registry, finishes the accepted calls, then the deliveries under way, and closes.
func (s *Service) Run(ctx context.Context) error {
	// Each stops after those that can still give it work.
	stopActivity := start(ctx, s.activity.Run)
	stopAccess := start(ctx, s.access.Run)
	stopDelivery := start(ctx, s.deliverer.Run)
	stopJobs := start(ctx, s.admin.Run)

	serving, ctx := errgroup.WithContext(ctx)
	open, drain := context.WithCancel(context.WithoutCancel(ctx))
	serving.Go(func() error {
		s.registration.run(ctx, s.Ready)
		close(s.stopping)
		drain()
		return nil
	})
	for _, rpc := range s.servers {
		serving.Go(func() error { return rpc.Run(open) })
	}
	err := serving.Wait()

	stopJobs()
	stopDelivery()
	s.targets.Close()
	s.committer.Wait()
	stopAccess()
	stopActivity()
	return errors.Join(err, s.store.Close(), s.registration.close())
}

// Close releases a service that will not be run.
func (s *Service) Close() (err error) {
	for _, rpc := range s.servers {
		err = errors.Join(err, rpc.Close())
	}
	s.targets.Close()
	if s.store != nil {
		err = errors.Join(err, s.store.Close())
	}
	return errors.Join(err, s.registration.close())
}

// start runs a loop that outlasts ctx, until stop is called. Stop waits for it.
func start(ctx context.Context, loop func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { loop(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}
