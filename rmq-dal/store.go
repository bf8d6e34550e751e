// Package dal is RMQ's store, on SQLite, PostgreSQL or MySQL/MariaDB. It holds all of the service's SQL.
//
// A message changes in one way only. A plan (plan.go) applies transitions to copies of the rows, in
// memory, and one commit (write.go) stores the copies, guarded by the versions that the plan started from.
package dal

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/migrations"
)

// Config configures a Store. Only URL is required.
type Config struct {
	// URL is postgres://…, mysql://… or sqlite:PATH.
	URL string
	// Now is the clock.
	Now func() time.Time
	// Route returns the queues that a topic picks for a message.
	Route func(topic *spec.Topic, routingKey string, headers map[string]string) []string
	// Room says how much this replica could deliver to a queue right now. A commit leases no more than that.
	Room func(queue *spec.Queue) Room
	// Observe is told of each commit's changes before the call that made them returns. It must not block.
	Observe func(changes []Change)
}

// Room is how many more messages, and bytes of content, a deliverer can take.
type Room struct{ Count, Bytes int }

// Store is safe for concurrent use, and any number of stores may share a database.
type Store struct {
	config  Config
	dialect dialect
	// db takes the writes. reads is a pool of its own, so that a slow page never starves a commit.
	db, reads *bun.DB

	recent  *recentRows
	catalog atomic.Pointer[Catalog]
	// discards is the discard count as it was last read. An old one only makes consumers ask.
	discards atomic.Int64
	sealKey  []byte
	lastSeq  atomic.Int64
}

// Open connects, migrates the schema and loads the catalog.
func Open(ctx context.Context, config Config) (*Store, error) {
	if config.Now == nil {
		config.Now = time.Now
	}
	if config.Room == nil {
		config.Room = func(*spec.Queue) Room { return Room{} }
	}
	s := &Store{config: config, recent: newRecentRows()}
	s.catalog.Store(emptyCatalog())

	switch scheme, _, _ := strings.Cut(config.URL, ":"); scheme {
	case "postgres", "postgresql":
		s.dialect = postgres{}
	case "mysql", "mariadb":
		s.dialect = mysql{}
	case "sqlite":
		s.dialect = sqlite{}
	default:
		return nil, errors.New("the database URL must start with postgres://, mysql:// or sqlite: and a path")
	}
	var err error
	if s.db, s.reads, err = s.connect(ctx); err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	if err = s.migrate(ctx, migrations.All()); err == nil {
		_, err = s.Reload(ctx)
	}
	if err == nil {
		err = s.loadSealKey(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close closes the connections.
func (s *Store) Close() error { return errors.Join(s.reads.Close(), s.db.Close()) }

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.meta(ctx, s.reads, metaRevision)
	return err
}

// Now returns the store's clock in Unix milliseconds, the unit of every stored time.
func (s *Store) Now() int64 { return s.config.Now().UnixMilli() }

// inTx runs fn in a transaction, and again for as long as it only loses to other transactions.
// It serves the rare writes; messages go through Apply.
func (s *Store) inTx(ctx context.Context, fn func(ctx context.Context, tx bun.Tx) error) error {
	return s.retryContended(ctx, func() error { return s.db.RunInTx(ctx, nil, fn) })
}
