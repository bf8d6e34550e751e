// Command rmq-service stores messages and delivers them.
package main

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/reliable-message/rmq/rmq-runtime/daemon"
	service "github.com/reliable-message/rmq/rmq-service"
)

type command struct {
	daemon.Version `embed:""`
	Service        service.Settings `embed:""`
	Daemon         daemon.Settings  `embed:""`
}

func (c *command) Run(ctx context.Context) error {
	return c.Daemon.Run(ctx, func(ctx context.Context, log *slog.Logger, metrics prometheus.Registerer) ([]daemon.Part, error) {
		s, err := service.New(ctx, c.Service, log, metrics)
		if err != nil {
			return nil, err
		}
		return []daemon.Part{{Name: "rpc", Addr: s.Addr(), Run: s.Run, Ready: s.Ready}}, nil
	})
}

func main() {
	daemon.Main("rmq-service", "Stores reliable messages and delivers them.", &command{})
}
