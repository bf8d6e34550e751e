// Package serve runs the three daemons in one process. They still talk over Kitex.
package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/prometheus/client_golang/prometheus"

	cms "github.com/reliable-message/rmq/rmq-cms"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-runtime/daemon"
	"github.com/reliable-message/rmq/rmq-runtime/settings"
	schedule "github.com/reliable-message/rmq/rmq-schedule"
	service "github.com/reliable-message/rmq/rmq-service"
)

// Command is rmq serve.
type Command struct {
	Service service.Settings  `embed:""`
	HTTP    cms.HTTP          `embed:""`
	Tuning  schedule.Tuning   `embed:""`
	Checks  settings.Outbound `embed:"" prefix:"check-" set:"calls=check-backs"`
	Daemon  daemon.Settings   `embed:""`
}

// DatabasePath returns the SQLite file that serves in place of --db.
func DatabasePath(data string) string { return filepath.Join(data, "rmq.db") }

// DatabaseURL returns that file's URL.
func DatabaseURL(data string) string { return database.SQLiteURL(DatabasePath(data)) }

// Run serves until ctx ends.
func (c *Command) Run(ctx context.Context) error { return c.Daemon.Run(ctx, c.build) }

func (c *Command) build(ctx context.Context, log *slog.Logger, metrics prometheus.Registerer) (_ []daemon.Part, err error) {
	if c.Service.DB == "" {
		if err := os.MkdirAll(c.Service.Data, 0o700); err != nil {
			return nil, fmt.Errorf("--data: %w", err)
		}
		c.Service.DB = settings.Secret(DatabaseURL(c.Service.Data))
	}
	s, err := service.New(ctx, c.Service, log, metrics)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	addr, token, err := s.Local()
	if err != nil {
		return nil, err
	}
	local := settings.Service{Addrs: []string{addr}}
	scheduler, err := schedule.New(schedule.Settings{Service: local, Token: settings.Secret(token), Tuning: c.Tuning, Checks: c.Checks}, log, metrics)
	if err != nil {
		return nil, err
	}
	programs := &settings.Service{Addrs: []string{s.Addr()}, UseTLS: addr != s.Addr()} // only TLS needs a second address
	console, err := cms.New(cms.Settings{Service: local, HTTP: c.HTTP, Programs: programs}, log, metrics)
	if err != nil {
		return nil, err
	}
	return []daemon.Part{
		{Name: "rpc", Addr: s.Addr(), Run: s.Run, Ready: s.Ready},
		{Name: "schedule", Run: scheduler.Run},
		{Name: "http", Addr: console.Addr(), Run: console.Run},
	}, nil
}
