package rmq

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/hex"
	"errors"
	"regexp"
)

const tagBytes = 8

// taggedID matches the id of a barrier's message, and captures the tag of the database that holds its marker.
var taggedID = regexp.MustCompile(`^[0-9a-f]{32}-([0-9a-f]{16})$`)

// tag returns the random text that tells this database from any other. The first caller makes it.
func (d database) tag(ctx context.Context) (tag string, err error) {
	read := func() error {
		return d.QueryRowContext(ctx, "SELECT tag FROM rmq_barrier_tag WHERE id = 1").Scan(&tag)
	}
	err = persist(ctx, setUpTries, func() error {
		if err := read(); !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		fresh := make([]byte, tagBytes)
		rand.Read(fresh)
		if _, err := d.ExecContext(ctx, d.insertIfNew("rmq_barrier_tag (id, tag) VALUES (1, ?)"), hex.EncodeToString(fresh)); err != nil {
			return err
		}
		return read() // another replica's insert may have won
	})
	return tag, err
}

func (b *Barrier) newID() string { return NewID() + "-" + b.tag }

// isForeign reports whether id was sent from another database, so that a missing marker says nothing about it.
func (b *Barrier) isForeign(id string) bool {
	match := taggedID.FindStringSubmatch(id)
	return match != nil && match[1] != b.tag
}
