package database

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/shared/pause"
)

// VSchema tells Vitess how to spread RMQ's tables over the shards of a keyspace.
//
//go:embed vschema.json
var VSchema string

type vschema struct {
	Vindexes map[string]struct{ Type string }
	Tables   map[string]struct {
		Vindexes []struct{ Column, Name string } `json:"column_vindexes"`
	}
}

func wantedVSchema() (want vschema) {
	_ = json.Unmarshal([]byte(VSchema), &want) // a test reads it too
	return want
}

// joinKeyspace makes the DB one of Vitess, before it has any pool.
func (d *DB) joinKeyspace(ctx context.Context, name string, config Config) error {
	k := &keyspace{name: name, probes: d.primary.pool(plain, slots), logger: config.logger(), stop: func() {}}
	d.Dialect, d.keyspace, d.primary.keyspace = vitess{db: d}, k, k
	if err := k.readShards(ctx); err != nil {
		return err
	}
	if err := k.checkVSchema(ctx); err != nil {
		return err
	}
	return k.awaitFirstShard(ctx, config.AwaitPrimary)
}

// awaitFirstShard gives a failover its time, because a replica cannot start without the settings and the accounts.
func (k *keyspace) awaitFirstShard(ctx context.Context, patient bool) error {
	for logged := (time.Time{}); ; {
		asking, cancel := context.WithTimeout(ctx, probeTimeout)
		_, err := k.probes.ExecContext(asking, "SELECT @@server_id") // which vtgate asks of the first shard
		cancel()
		if err = sanitize(vitess{}, err); err == nil || !patient || !errors.Is(err, ErrUnreachable) {
			return err
		}
		if time.Since(logged) > logEvery {
			logged = time.Now()
			k.logger.WarnContext(ctx, "waiting for the keyspace's first shard", "error", err)
		}
		if !pause.For(ctx, askEvery) {
			return err
		}
	}
}

// checkVSchema passes a keyspace that is not sharded, which needs none.
func (k *keyspace) checkVSchema(ctx context.Context) error {
	keyspaces, err := show(ctx, k.probes, "VSCHEMA KEYSPACES")
	sharded := slices.ContainsFunc(keyspaces, func(row []string) bool { return row[0] == k.name && row[1] == "true" })
	if err != nil || !sharded && len(k.list()) == 1 {
		return err
	}
	want := wantedVSchema()
	tables, err := show(ctx, k.probes, "VSCHEMA TABLES")
	if err != nil {
		return err
	}
	for _, table := range slices.Sorted(maps.Keys(want.Tables)) {
		var has [][]string
		if sharded && slices.ContainsFunc(tables, func(row []string) bool { return row[0] == table }) {
			if has, err = show(ctx, k.probes, "VSCHEMA VINDEXES FROM "+quoteName(k.name)+"."+table); err != nil {
				return err
			}
		}
		if vindex := want.Tables[table].Vindexes[0]; len(has) == 0 || has[0][0] != vindex.Column || has[0][2] != want.Vindexes[vindex.Name].Type {
			return fmt.Errorf("the keyspace %q is sharded, and its VSchema lacks table %s or shards it differently. "+
				"Run rmq vschema >vschema.json, and then vtctldclient ApplyVSchema --vschema-file vschema.json %[1]s", k.name, table)
		}
	}
	return nil
}

// openKeyspace follows the migration.
func (d *DB) openKeyspace(ctx context.Context) error {
	if err := d.prepareFences(ctx); err != nil {
		return fmt.Errorf("prepare the shards: %w", err)
	}
	if err := d.awaitColumns(ctx); err != nil {
		return err
	}
	d.watchShards(ctx)
	for _, s := range d.Shards()[1:] {
		if s.Err() == nil {
			if err := d.checkDurable(s.Only(ctx)); err != nil {
				return fmt.Errorf("shard %s: %w", s.Name, err)
			}
		}
	}
	return nil
}

// awaitColumns waits until vtgate has learnt what a migration has added, which takes it a second or two.
// Until then it refuses the statements that it has to plan.
func (d *DB) awaitColumns(ctx context.Context) error {
	var tables []struct{ Name, Columns string }
	err := d.Reads.NewRaw(`SELECT table_name AS name, GROUP_CONCAT(column_name) AS columns FROM information_schema.columns
		WHERE table_schema = DATABASE() AND table_name IN (?) GROUP BY 1`, bun.List(slices.Collect(maps.Keys(wantedVSchema().Tables)))).Scan(ctx, &tables)
	for _, table := range tables {
		for deadline := time.Now().Add(connectTimeout); err == nil && time.Now().Before(deadline); pause.For(ctx, firstRetry) {
			//nolint:gosec // the names are those of RMQ's own tables and their columns
			_, err = d.keyspace.probes.ExecContext(ctx, "VEXPLAIN PLAN SELECT s."+strings.ReplaceAll(table.Columns, ",", ", s.")+" FROM "+table.Name+" s JOIN rmq_fences f ON f.place = 0")
			if !errors.Is(d.Safe(err), ErrRejected) {
				break
			}
			err = nil
		}
	}
	return d.Safe(err)
}
