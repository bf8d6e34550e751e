// Package dal stores messages, and the settings that they follow. The packages below it store RMQ's other subjects.
//
// A message changes in one way only. A plan (plan.go) applies transitions to copies of the rows, in
// memory, and one commit (write.go) stores the copies, guarded by the versions that the plan started from.
package dal

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

// Config configures a Store. Only URL is required.
type Config struct {
	// URL is postgres://…, mysql://… or sqlite:PATH.
	URL string
	// PoolSize is the most connections to keep to a database server.
	PoolSize int
	// Logger is told of failovers and long migrations.
	Logger *slog.Logger
	// Now is the clock.
	Now func() time.Time
	// Route returns the queues that a topic picks for a message.
	Route func(topic *spec.Topic, routingKey string, headers map[string]string) []string
	// Target describes where a queue's messages go. Without it, every queue is like a RabbitMQ queue.
	Target func(queue *spec.Queue) Target
	// Capacity says how much this replica could deliver to a queue right now. A commit leases no more than that.
	Capacity func(queue *spec.Queue) Capacity
	// Observe is told of each commit's changes before the call that made them returns. It must not block.
	Observe func(changes []Change)
}

// Target is all that the store knows about where a queue's messages go.
type Target struct {
	// Pulled is set if consumers fetch the messages from RMQ, and no deliverer claims them.
	Pulled bool
	// Buffered is set if copies wait in a broker, where RMQ cannot see them and from where consumers can hand them over.
	Buffered bool
	// FansOut is set if the broker may make several copies of one.
	FansOut bool
	// Timeout is how long one attempt may take. A replica's lease is that much longer.
	Timeout time.Duration
}

// Capacity is how many more messages, and bytes of content, a deliverer can take.
type Capacity struct{ Count, Bytes int }

// Store is safe for concurrent use, and any number of stores may share a database.
type Store struct {
	config Config
	db     *database.DB

	recent  *recentRows
	catalog atomic.Pointer[Catalog]
	// discards is the discard count as it was last read. An old one only makes consumers ask.
	discards atomic.Int64
	sealKey  []byte
	indexer  indexer
	scans    dueScans
	purges   Turns
	lastSeq  atomic.Int64
}

// Open connects, migrates the schema and loads the catalog.
func Open(ctx context.Context, config Config) (*Store, error) {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	if config.Now == nil {
		config.Now = time.Now
	}
	if config.Target == nil {
		config.Target = func(*spec.Queue) Target { return Target{Buffered: true} }
	}
	if config.Capacity == nil {
		config.Capacity = func(*spec.Queue) Capacity { return Capacity{} }
	}
	s := &Store{config: config, recent: newRecentRows()}
	s.catalog.Store(emptyCatalog())

	var err error
	if s.db, err = database.Open(ctx, database.Config{URL: config.URL, PoolSize: config.PoolSize, AwaitPrimary: true, Logger: config.Logger}); err != nil {
		return nil, err
	}
	if _, err = s.Reload(ctx); err == nil {
		err = cmp.Or(s.loadSealKey(ctx), s.startNotingPurges(ctx))
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// DB returns the database, for the stores of other subjects.
func (s *Store) DB() *database.DB { return s.db }

// Close closes the connections.
func (s *Store) Close() error { return s.db.Close() }

// Pulled reports whether consumers fetch m's copies from RMQ, given its queue.
func (s *Store) Pulled(m *Message, q *spec.Queue) bool {
	return s.config.Target(q).Pulled || m.Holder.Handover.BrokerQueue != ""
}

// Now returns the store's clock in Unix milliseconds, the unit of every stored time.
func (s *Store) Now() int64 { return s.config.Now().UnixMilli() }
