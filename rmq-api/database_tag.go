package rmq

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"regexp"
)

const (
	tagBytes   = 8
	sqliteFile = "(SELECT file FROM pragma_database_list WHERE name = 'main')"
)

// taggedID matches the id of a barrier's message, and captures the tag of the database that holds its marker.
var taggedID = regexp.MustCompile(`^[0-9a-f]{32}-([0-9a-f]{16})$`)

// tags tell a database from any other.
type tags struct {
	// stored is random, and goes along with a copy of the database. Messages of the first release end with it.
	stored string
	// own also depends on what a copy changes and a failover does not. New messages end with it.
	own string
}

// tagRow is where a stored tag lies: its column, the rest of a query for it, and the insert that makes it.
type tagRow struct{ column, from, insert string }

var (
	barrierTag = tagRow{"tag", "rmq_barrier_tag WHERE id = 1", "rmq_barrier_tag (id, tag) VALUES (1, ?)"}
	outboxTag  = tagRow{"holder", "rmq_outbox_lease WHERE id = 2", "rmq_outbox_lease (id, holder, beat) VALUES (2, ?, 0)"}
)

// tags makes the stored tag if there is none.
func (d database) tags(ctx context.Context, row tagRow) (t tags, err error) {
	var place string
	read := func() error {
		return queryRow(ctx, d, "SELECT "+row.column+", "+d.choose(
			"concat_ws(' ', (SELECT oid FROM pg_database WHERE datname = current_database()), tableoid, xmin)",
			"HEX(DATABASE())",
			sqliteFile,
		)+" FROM "+row.from).Scan(&t.stored, &place)
	}
	err = persist(ctx, setUpTries, func() error {
		if err := read(); !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		fresh := make([]byte, tagBytes)
		rand.Read(fresh)
		if _, err := d.Exec(ctx, d.insertIfNew(row.insert), hex.EncodeToString(fresh)); err != nil {
			return err
		}
		return read() // another replica's insert may have won
	})
	sum := sha256.Sum256([]byte(t.stored + place))
	t.own = hex.EncodeToString(sum[:tagBytes])
	return t, err
}

func (t tags) newID() string { return NewID() + "-" + t.own }

// isForeign reports whether id was sent from another database, so that a missing marker says nothing about it.
func (t tags) isForeign(id string) bool {
	match := taggedID.FindStringSubmatch(id)
	return match != nil && match[1] != t.own && match[1] != t.stored
}
