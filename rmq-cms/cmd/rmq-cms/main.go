// Command rmq-cms serves RMQ's JSON API and web console.
package main

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	cms "github.com/reliable-message/rmq/rmq-cms"
	"github.com/reliable-message/rmq/rmq-runtime/daemon"
)

type command struct {
	CMS     cms.Settings    `embed:""`
	Daemon  daemon.Settings `embed:"" set:"ops_addr=127.0.0.1:20884"`
	Version daemon.Version  `embed:""`
}

func (c *command) Run(ctx context.Context) error {
	return c.Daemon.Run(ctx, func(_ context.Context, log *slog.Logger, metrics prometheus.Registerer) ([]daemon.Part, error) {
		server, err := cms.New(c.CMS, log, metrics)
		if err != nil {
			return nil, err
		}
		return []daemon.Part{{Name: "http", Addr: server.Addr(), Run: server.Run}}, nil
	})
}

func main() {
	daemon.Main("rmq-cms", "Serves RMQ's JSON API and web console. It keeps no state; run as many as you like.", &command{})
}
