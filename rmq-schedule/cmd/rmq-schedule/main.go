// Command rmq-schedule runs RMQ's check-back, resend, dead marking and purge jobs.
package main

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/reliable-message/rmq/rmq-runtime/daemon"
	schedule "github.com/reliable-message/rmq/rmq-schedule"
)

type command struct {
	Schedule schedule.Settings `embed:""`
	Daemon   daemon.Settings   `embed:"" set:"ops_addr=127.0.0.1:20883"`
	Version  daemon.Version    `embed:""`
}

func (c *command) Run(ctx context.Context) error {
	return c.Daemon.Run(ctx, func(_ context.Context, log *slog.Logger, metrics prometheus.Registerer) ([]daemon.Part, error) {
		scheduler, err := schedule.New(c.Schedule, log, metrics)
		if err != nil {
			return nil, err
		}
		return []daemon.Part{{Name: "schedule", Run: scheduler.Run, Ready: scheduler.Ready}}, nil
	})
}

func main() {
	daemon.Main("rmq-schedule", "Runs RMQ's check-backs, resends, dead marking and purge. It keeps no state; run as many as you like.", &command{})
}
