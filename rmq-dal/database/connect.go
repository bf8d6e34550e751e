package database

import (
	"context"
	"errors"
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

// connect returns the pools for writes and for reads, unless a crash of the database could undo a commit.
func (d *DB) connect(ctx context.Context, url string) (db, reads *bun.DB, err error) {
	url, allowed := CutAllowUnflushed(url)
	if db, reads, err = d.open(ctx, url); err != nil || allowed {
		return db, reads, err
	}
	if err = durable.Check(ctx, db.DB, d.Name(), HowToAllowUnflushed); err == nil {
		return db, reads, nil
	}
	if !errors.Is(err, durable.ErrUnflushed) {
		err = d.Safe(err)
	}
	return nil, nil, errors.Join(err, reads.Close(), db.Close())
}
