package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/shared/durable"
)

const allowUnflushed = "allow_unflushed_commits=true"

// HowToAllowUnflushed tells how to run on a server that reports commits before they are on disk.
const HowToAllowUnflushed = "add the parameter " + allowUnflushed + " to the URL"

// CutAllowUnflushed takes RMQ's own parameter out of a server's URL, and reports whether it was there.
func CutAllowUnflushed(url string) (rest string, found bool) {
	rest = strings.NewReplacer("?"+allowUnflushed+"&", "?", "?"+allowUnflushed, "", "&"+allowUnflushed, "").Replace(url)
	return rest, rest != url
}

// serverDialect is a database that is reached over the network.
type serverDialect interface {
	Dialect
	hosts(url string) ([]host, error)
	// adopt checks and tunes the pools of RMQ's own database.
	adopt(ctx context.Context, writes, reads *sql.DB) (*bun.DB, *bun.DB, error)
}

func (c Config) dialect() (Dialect, error) {
	name, err := DialectOf(c.URL)
	return map[string]Dialect{"postgres": postgres{}, "mysql": mysql{}, "sqlite": sqlite{}}[name], err
}

func (c Config) logger() *slog.Logger { return cmp.Or(c.Logger, slog.New(slog.DiscardHandler)) }

func (c Config) findPrimary(ctx context.Context, d serverDialect) (*primary, error) {
	hosts, err := d.hosts(c.URL)
	if err != nil {
		return nil, err
	}
	return findPrimary(ctx, d, hosts, c.logger(), c.AwaitPrimary)
}

// connect opens the pools, unless a crash of the database could undo a commit.
func (d *DB) connect(ctx context.Context, config Config) (err error) {
	config.URL, d.allowsUnflushed = CutAllowUnflushed(config.URL)
	if server, ok := d.Dialect.(serverDialect); ok {
		err = d.connectTo(ctx, server, config)
	} else {
		d.Writes, d.Reads, err = sqlite{}.open(ctx, config.URL)
	}
	if err != nil {
		return err
	}
	if err := d.checkDurable(ctx); err != nil {
		return errors.Join(err, d.Close())
	}
	return nil
}

func (d *DB) checkDurable(ctx context.Context) error {
	if d.allowsUnflushed {
		return nil
	}
	err := durable.Check(ctx, d.Writes.DB, d.Name(), HowToAllowUnflushed)
	if errors.Is(err, durable.ErrUnflushed) {
		return err
	}
	return d.Safe(err)
}

func (d *DB) connectTo(ctx context.Context, server serverDialect, config Config) (err error) {
	size := cmp.Or(config.PoolSize, DefaultPoolSize)
	if size < MinPoolSize {
		return fmt.Errorf("the pool size must be at least %d", MinPoolSize)
	}
	if d.primary, err = config.findPrimary(ctx, server); err != nil {
		return err
	}
	if at := d.primary.place(); at.id == vitessServer {
		if err := d.joinKeyspace(ctx, at.keyspace, config); err != nil {
			return errors.Join(err, d.leaveServer())
		}
	}
	writers := size * 3 / 5
	writes, reads := d.primary.pool(forWrites, writers), d.primary.pool(forReads, size-writers-1) // the last one is the watch's
	if d.Writes, d.Reads, err = server.adopt(ctx, writes, reads); err != nil {
		return errors.Join(err, writes.Close(), reads.Close(), d.leaveServer())
	}
	if d.Sharded() { // vtgate ends no idle connection, and a new one may be provisional
		writes.SetConnMaxIdleTime(0)
	}
	return nil
}

// leaveServer ends the watches.
func (d *DB) leaveServer() error {
	if d.primary != nil {
		defer d.primary.stop()
	}
	if !d.Sharded() {
		return nil
	}
	d.keyspace.stop()
	return d.keyspace.probes.Close()
}
