// Package gauges exports what is waiting in the database, and whether the database, the broker and
// a scheduler are there. It works only when it is scraped: it writes one row, and reads a bounded number of index entries.
package gauges

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/lists"
	"github.com/reliable-message/rmq/rmq-dal/stats"
	"github.com/reliable-message/rmq/rmq-service/internal/fault"
	"github.com/reliable-message/rmq/rmq-service/internal/relays"
	"github.com/reliable-message/rmq/rmq-service/internal/target/amqpbroker"
)

const (
	// readTimeout leaves room within Prometheus's default scrape timeout.
	readTimeout = 5 * time.Second
	// A reading is reused for costFactor times as long as it took, so that however often Prometheus
	// scrapes, reading takes half a percent of the time. maxAge bounds that on a slow database.
	costFactor = 200
	maxAge     = time.Minute
	// countRows is shared by the groups that have a message. Each gets at least minCount.
	countRows = 50_000
	minCount  = 10
)

// Collector is a prometheus.Collector.
type Collector struct {
	store    *dal.Store
	broker   *amqpbroker.Publisher
	faults   *fault.Log
	outboxes outboxGauges

	unfinished, capped, waiting, paused, fault, schedulerSeen, databaseUp, shardUp, brokerUp *prometheus.Desc

	mu      sync.Mutex
	reading []prometheus.Metric
	expires time.Time
}

// New returns a Collector. The broker is nil when the service has none.
func New(store *dal.Store, monitor *relays.Monitor, broker *amqpbroker.Publisher, faults *fault.Log) *Collector {
	return &Collector{
		store: store, broker: broker, faults: faults, outboxes: newOutboxGauges(monitor),
		unfinished:    desc("rmq_unfinished_messages", "Messages that are prepared, in_doubt, ready, sent or dead.", "queue", "state"),
		capped:        desc("rmq_unfinished_capped", "1 where counting stopped early, so that there may be more messages.", "queue", "state"),
		waiting:       desc("rmq_oldest_waiting_seconds", "How long a ready message has been due, or a sent one unanswered.", "queue", "state"),
		paused:        desc("rmq_queue_paused", "1 for each queue that is paused.", "queue"),
		fault:         desc("rmq_queue_fault", "1 for each fault of a queue at its target: depth_unreadable or queue_mismatch.", "queue", "fault"),
		schedulerSeen: desc("rmq_scheduler_last_seen_timestamp_seconds", "When a scheduler last called any replica, or 0."),
		databaseUp:    desc("rmq_database_up", "1 if this replica can write to its database."),
		shardUp:       desc("rmq_shard_up", "On Vitess, 1 if this replica can write to a shard.", "shard"),
		brokerUp:      desc("rmq_broker_up", "1 if this replica is connected to the broker, and not blocked."),
	}
}

// Describe implements prometheus.Collector.
func (c *Collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.unfinished, c.capped, c.waiting, c.paused, c.fault, c.schedulerSeen, c.databaseUp, c.shardUp, c.brokerUp} {
		descs <- desc
	}
	c.outboxes.describe(descs)
}

// Collect implements prometheus.Collector. While the database or one of its shards fails, the last reading stands, so that no alert clears.
func (c *Collector) Collect(metrics chan<- prometheus.Metric) {
	if c.broker != nil {
		metrics <- flag(c.brokerUp, c.broker.Ready())
	}
	for _, shard := range c.store.DB().Shards() {
		if shard != nil {
			metrics <- flag(c.shardUp, shard.Err() == nil, shard.Name)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	// A write can hang while reads go on, so neither waits for the other.
	written := make(chan error, 1)
	go func() { written <- c.store.DB().CanWrite(ctx) }()
	defer func() { metrics <- flag(c.databaseUp, <-written == nil) }()
	seen, err := stats.New(c.store.DB()).SchedulerSeen(ctx)
	if err == nil {
		metrics <- gauge(c.schedulerSeen, seconds(seen))
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if began := time.Now(); err == nil && began.After(c.expires) {
		var reading []prometheus.Metric
		if reading, err = c.read(ctx); err == nil {
			c.reading, c.expires = reading, began.Add(min(costFactor*time.Since(began), maxAge))
		}
	}
	c.faults.Note("read the gauges", err)
	for _, metric := range c.reading {
		metrics <- metric
	}
}

func (c *Collector) read(ctx context.Context) (metrics []prometheus.Metric, err error) {
	catalog, err := c.store.Reload(ctx)
	if err != nil {
		return nil, err
	}
	if metrics, err = c.outboxes.read(ctx, c.store.Now()); err != nil {
		return nil, err
	}
	for name, q := range catalog.Queues {
		if q.IsPaused() {
			metrics = append(metrics, gauge(c.paused, 1, name))
		}
	}
	faults, err := c.store.Faults(ctx)
	if err != nil {
		return nil, err
	}
	for _, f := range faults {
		metrics = append(metrics, gauge(c.fault, 1, f.Queue, string(f.Kind)))
	}
	span := lists.Span{To: math.MaxInt64, OldestFirst: true}
	heads, err := lists.Of(c.store).Heads(ctx, spec.UnfinishedStates(), span)
	if err != nil || len(heads) == 0 {
		return metrics, err
	}
	var groups, sent []lists.Group
	for _, head := range heads {
		if groups = append(groups, head.Group); head.State == spec.Sent {
			sent = append(sent, head.Group)
		}
	}

	limit := max(minCount, countRows/len(groups))
	tallies, err := lists.Of(c.store).Tally(ctx, groups, limit)
	if err != nil {
		return nil, err
	}
	for _, t := range tallies {
		metrics = append(metrics, gauge(c.unfinished, float64(t.Count), t.Queue, string(t.State)))
		if t.Count == int64(limit) {
			metrics = append(metrics, gauge(c.capped, 1, t.Queue, string(t.State)))
		}
	}

	// Ages count from when a message was due or went out, so a delay, a pause or a resend's wait is no lateness.
	partitions, err := c.store.Partitions(ctx, dal.StepDeliver)
	if err != nil {
		return nil, err
	}
	oldest, err := lists.Of(c.store).EntriesOfEach(ctx, sent, span, 1, true)
	now := c.store.Now()
	waited := map[string]int64{}
	for _, partition := range partitions {
		waited[partition.Queue()] = max(waited[partition.Queue()], now-max(partition.DueAt, catalog.ResumedAt(partition.Queue())))
	}
	for queue, ms := range waited {
		metrics = append(metrics, gauge(c.waiting, seconds(ms), queue, string(spec.Ready)))
	}
	for _, entry := range oldest {
		metrics = append(metrics, gauge(c.waiting, seconds(max(0, now-max(entry.ChangedAt, catalog.ResumedAt(entry.Queue)))), entry.Queue, string(spec.Sent)))
	}
	return metrics, err
}

func desc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

func gauge(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...) // names are valid UTF-8
}

func flag(desc *prometheus.Desc, on bool, labels ...string) prometheus.Metric {
	if on {
		return gauge(desc, 1, labels...)
	}
	return gauge(desc, 0, labels...)
}

func seconds(ms int64) float64 { return float64(ms) / 1000 }
