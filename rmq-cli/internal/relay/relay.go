// Package relay is rmq relay: the SDK's outbox relay as a process, for producers in any language.
package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/durable"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-runtime/daemon"
	"github.com/reliable-message/rmq/rmq-runtime/settings"
)

// Command is rmq relay. Its database is not called --db, so that the service's RMQ_DB is never taken for it.
type Command struct {
	Outbox    settings.Secret  `help:"The producer's database, which holds rmq_outbox: postgres://…, mysql://… or sqlite:PATH." placeholder:"URL"`
	PoolSize  int              `name:"outbox-pool-size" default:"4" help:"The most connections to keep to PostgreSQL or MySQL (default ${default})." placeholder:"COUNT"`
	Token     settings.Secret  `help:"A token that may produce to the rows' queues and topics." placeholder:"TOKEN"`
	Name      string           `name:"outbox-name" help:"What operators see the outbox as (default: the name of its database)." placeholder:"NAME"`
	Service   settings.Service `embed:""`
	PollEvery time.Duration    `default:"100ms" help:"How often to look for rows while there are none (default ${default})." placeholder:"DURATION"`
	PrintDDL  rmq.Dialect      `name:"print-ddl" env:"-" help:"Print the tables of the outbox, barrier and inbox for postgres, mysql or sqlite, and exit." placeholder:"DIALECT"`
	Daemon    daemon.Settings  `embed:"" set:"ops_addr=127.0.0.1:20885"`
}

// Validate makes a missing or wrong setting a usage error.
func (c *Command) Validate() error {
	switch {
	case c.PrintDDL == rmq.Postgres, c.PrintDDL == rmq.MySQL, c.PrintDDL == rmq.SQLite:
	case c.PrintDDL != "":
		return errors.New("--print-ddl must be postgres, mysql or sqlite")
	case c.Outbox == "":
		return errors.New("--outbox is required: the URL of the producer's database")
	case c.Token == "":
		return errors.New("--token is required")
	case c.PoolSize < database.MinPlainPoolSize:
		return fmt.Errorf("--outbox-pool-size must be at least %d", database.MinPlainPoolSize)
	case c.PollEvery <= 0:
		return errors.New("--poll-every must be positive")
	}
	return nil
}

// Run relays until ctx ends.
func (c *Command) Run(ctx context.Context) error {
	if c.PrintDDL != "" {
		_, err := fmt.Print(c.PrintDDL.DDL())
		return err
	}
	return c.Daemon.Run(ctx, c.build)
}

func (c *Command) build(ctx context.Context, log *slog.Logger, metrics prometheus.Registerer) (_ []daemon.Part, err error) {
	route, err := c.Service.Route(ctx, log)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, route.Close())
		}
	}()
	url, allowUnflushed := database.CutAllowUnflushed(string(c.Outbox))
	producer, err := open(ctx, database.Config{URL: url, PoolSize: c.PoolSize, AwaitPrimary: true, Logger: log})
	if err != nil {
		return nil, fmt.Errorf("--outbox: %w", err)
	}
	client, err := rmq.New(rmq.Config{Addrs: route.Addrs, Resolver: route.Resolver, TLS: route.TLS, Token: string(c.Token), Logger: log})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("--service: %w", err), producer.close())
	}
	closeWith := func(err error) error { return errors.Join(err, client.Close(), producer.close()) }
	if !allowUnflushed { // checked here, so that the error names the URL's parameter and not the SDK's field
		if err := durable.Check(ctx, producer.db, string(producer.dialect), database.HowToAllowUnflushed); err != nil {
			return nil, closeWith(fmt.Errorf("--outbox: %w", err))
		}
	}
	outbox, err := rmq.NewOutbox(ctx, client, rmq.OutboxConfig{DB: producer.db, Dialect: producer.dialect, Name: c.Name, PollEvery: c.PollEvery, AllowUnflushedCommits: true})
	if err != nil {
		return nil, closeWith(fmt.Errorf("--outbox: %w", err))
	}
	metrics.MustRegister(newBacklog(outbox, log))
	run := func(ctx context.Context) error { return errors.Join(closeWith(outbox.Relay(ctx)), route.Close()) }
	ready := func(ctx context.Context) error { return cmp.Or(producer.fault(), outbox.Ready(ctx)) }
	return []daemon.Part{{Name: "relay", Run: run, Ready: ready}}, nil
}
