package relay

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	rmq "github.com/reliable-message/rmq/rmq-api"
)

const countTimeout = 5 * time.Second

// backlog counts the outbox's rows at each scrape.
type backlog struct {
	outbox *rmq.Outbox
	log    *slog.Logger
	rows   *prometheus.Desc
}

func newBacklog(outbox *rmq.Outbox, log *slog.Logger) backlog {
	return backlog{outbox, log, prometheus.NewDesc("rmq_outbox_rows", "Rows in the outbox, waiting or parked.", []string{"state"}, nil)}
}

func (b backlog) Describe(out chan<- *prometheus.Desc) { out <- b.rows }

func (b backlog) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), countTimeout)
	defer cancel()
	waiting, parked, err := b.outbox.Backlog(ctx)
	if err != nil {
		b.log.Warn("cannot count the outbox's rows", "error", err)
		return
	}
	out <- prometheus.MustNewConstMetric(b.rows, prometheus.GaugeValue, float64(waiting), "waiting")
	out <- prometheus.MustNewConstMetric(b.rows, prometheus.GaugeValue, float64(parked), "parked")
}
