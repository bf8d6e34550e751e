package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// MinPlainPoolSize is the least PoolSize of a Pool: one connection for statements, and the watch's.
const MinPlainPoolSize = 2

// Pool is connected to a database that is not RMQ's own, such as an outbox's. Like a DB it follows the primary and works
// through a pooler, but it changes no table and keeps the database's settings.
type Pool struct {
	*sql.DB
	primary *primary
}

// OpenPool connects to postgres://… or mysql://….
func OpenPool(ctx context.Context, config Config) (*Pool, error) {
	named, err := config.dialect()
	dialect, ok := named.(serverDialect)
	if !ok {
		return nil, cmp.Or(err, errors.New("the URL must start with postgres:// or mysql://"))
	}
	if config.PoolSize < MinPlainPoolSize {
		return nil, fmt.Errorf("the pool size must be at least %d", MinPlainPoolSize)
	}
	primary, err := config.findPrimary(ctx, dialect)
	if err != nil {
		return nil, err
	}
	pool := &Pool{primary.pool(plain, config.PoolSize-1), primary}
	if d, ok := dialect.(postgres); ok {
		if err := d.checkSchema(ctx, pool.DB); err != nil {
			return nil, errors.Join(err, pool.Close())
		}
	}
	return pool, nil
}

// Fault says why no server can write, or is nil. It asks nobody, and is at most two seconds behind.
func (p *Pool) Fault() error { return p.primary.lastFault() }

// Close closes the connections.
func (p *Pool) Close() error {
	defer p.primary.stop()
	return p.DB.Close()
}
