package gauges

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/reliable-message/rmq/rmq-service/internal/relays"
)

// outboxGauges exports what relays have reported. The store bounds the outboxes, and so the series.
type outboxGauges struct {
	monitor               *relays.Monitor
	rows, oldest, trouble *prometheus.Desc
}

func newOutboxGauges(monitor *relays.Monitor) outboxGauges {
	return outboxGauges{
		monitor: monitor,
		rows:    desc("rmq_reported_outbox_rows", "An outbox's rows that are waiting or parked, as last reported.", "outbox", "name", "state"),
		oldest:  desc("rmq_reported_outbox_oldest_seconds", "How long an outbox's oldest row has waited.", "outbox", "name"),
		trouble: desc("rmq_reported_outbox_trouble", "1 for each reason why an outbox needs attention.", "outbox", "name", "trouble"),
	}
}

func (g outboxGauges) describe(descs chan<- *prometheus.Desc) {
	descs <- g.rows
	descs <- g.oldest
	descs <- g.trouble
}

func (g outboxGauges) read(ctx context.Context, now int64) (metrics []prometheus.Metric, err error) {
	outboxes, err := g.monitor.List(ctx, relays.Reader{Reads: func(string) bool { return true }})
	for _, o := range outboxes {
		if o.Waiting != nil {
			metrics = append(metrics, gauge(g.rows, float64(*o.Waiting), o.Id, o.Name, "waiting"), gauge(g.rows, float64(o.Parked), o.Id, o.Name, "parked"))
		}
		if o.Oldest != nil {
			metrics = append(metrics, gauge(g.oldest, seconds(max(0, now-o.Oldest.Since)), o.Id, o.Name))
		}
		for _, trouble := range o.Troubles {
			metrics = append(metrics, gauge(g.trouble, 1, o.Id, o.Name, trouble))
		}
	}
	return metrics, err
}
