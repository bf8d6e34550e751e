package database

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/uptrace/bun"
)

// On Vitess, the table rmq_fences has a copy of some rows of rmq_meta for each slot. So every shard has them, however the keyspace
// is resharded. A commit checks the revision of the settings on its own shard, and replicas go on while the first shard is down.

const (
	createFences = `CREATE TABLE IF NOT EXISTS rmq_fences (
  name VARBINARY(255) NOT NULL, place BIGINT UNSIGNED NOT NULL, value BIGINT NOT NULL, PRIMARY KEY (name, place)) ENGINE=InnoDB`
	// fenceProbe names the rows that the tests of the shards write.
	fenceProbe = "probe"
)

func copiedMeta() []string { return []string{MetaRevision, MetaAccounts, MetaDiscards} }

// placeOf is the least keyspace id of a slot, as the vindex numeric takes it.
func placeOf(slot int) uint64 { return uint64(slot) << 56 }

// prepareFences makes the copies if they are missing or old, as in a database that was moved to Vitess.
// Its commit spans all shards, and so also shows that the keyspace allows atomic ones.
func (d *DB) prepareFences(ctx context.Context) error {
	var current bool
	err := d.Reads.NewRaw("SELECT f.value = m.value FROM rmq_fences f JOIN rmq_meta m ON m.name = f.name WHERE f.name = ? AND f.place = 0", MetaRevision).Scan(ctx, &current)
	if err == nil && current {
		return nil
	}
	if err := d.onEachShard(ctx, d.Writes, createFences); err != nil {
		return d.Safe(err)
	}
	return d.InTx(ctx, func(ctx context.Context, tx bun.Tx) error {
		var values []metaRow
		if err := tx.NewSelect().Model(&values).Where("name IN (?)", bun.List(copiedMeta())).For("UPDATE").Scan(ctx); err != nil {
			return err
		}
		var rows []string
		for _, v := range append(values, metaRow{Name: fenceProbe}) {
			for slot := range slots {
				rows = append(rows, fmt.Sprintf("('%s', %d, %d)", v.Name, placeOf(slot), v.Value))
			}
		}
		_, err := tx.ExecContext(Routed(ctx), "INSERT INTO rmq_fences (name, place, value) VALUES "+strings.Join(rows, ", ")+" ON DUPLICATE KEY UPDATE value = VALUES(value)")
		return err
	})
}

// guardFences returns the statements that fail unless the settings have a revision, and that keep it for the rest of the transaction.
// They take the shards in the order that LockCatalog does, since nothing would detect a deadlock between two shards.
func (d *DB) guardFences(revision int64, concerned *[slots]bool) string {
	var statements strings.Builder
	for _, s := range d.Shards() {
		var places []string
		for slot := s.first; slot < s.end; slot++ {
			if concerned[slot] {
				places = append(places, fmt.Sprint(placeOf(slot)))
			}
		}
		if len(places) > 0 {
			fmt.Fprintf(&statements, "SELECT MAX(~0 + (value <> %d)) FROM rmq_fences WHERE name = '%s' AND place IN (%s) LOCK IN SHARE MODE;",
				revision, MetaRevision, strings.Join(places, ", "))
		}
	}
	return statements.String()
}

// SetRevision ends a change of the settings, which LockCatalog has begun.
func (d *DB) SetRevision(ctx context.Context, tx bun.Tx, revision int64) error {
	_, err := tx.ExecContext(ctx, "UPDATE rmq_meta SET value = ? WHERE name = ?", revision, MetaRevision)
	if err == nil && d.Sharded() {
		_, err = tx.ExecContext(Routed(ctx), "UPDATE rmq_fences SET value = ? WHERE name = ?", revision, MetaRevision)
	}
	return err
}

// Announce follows a commit that has raised MetaAccounts or MetaDiscards, and copies them to the shards that are up.
// The watch calls it too, which makes up for a crash in between, and for a shard that was down.
func (d *DB) Announce(ctx context.Context, names ...string) {
	if !d.Sharded() || d.FirstShard().Err() != nil {
		return
	}
	for _, name := range names {
		value, err := d.Meta(ctx, d.Writes, name)
		for _, s := range d.Shards() {
			if known, _ := s.announced.Load(name); err != nil || known == value || s.Err() != nil {
				continue
			}
			if _, err := d.Exec(onSlots(ctx, s.first, s.end), "UPDATE rmq_fences SET value = ?0 WHERE name = ?1 AND value < ?0", value, name); err == nil {
				s.announced.Store(name, value)
			}
		}
	}
}

// metaFromCopies is Meta while the first shard is down. The row cannot change then.
func (d *DB) metaFromCopies(ctx context.Context, db bun.IDB, name string) (int64, error) {
	ctx, _ = d.WithoutDownShards(Routed(ctx))
	values, err := Gather[int64](ctx, d, db, bun.SafeQuery("SELECT MAX(value) FROM rmq_fences WHERE name = ?", name))
	return slices.Max(append(values, 0)), err
}
