package dal

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

// Partition is the messages that wait for one step of one queue, topic or producer.
type Partition struct {
	Name string
	// DueAt is the earliest among them.
	DueAt int64
}

// Partitions lists the partitions that wait for a step. Its cost follows their number, and not that of the messages.
// It leaves out the shards that are down.
func (s *Store) Partitions(ctx context.Context, step Step) (partitions []Partition, err error) {
	if err := s.indexNewWork(ctx, step); err != nil {
		return nil, err
	}
	inStep := step.table().From(s.db, tables.ByDue) + " WHERE step = ?0"
	query := `WITH RECURSIVE hops(name) AS (
	SELECT (SELECT ?1` + inStep + ` ORDER BY ?1 LIMIT 1)
	UNION ALL
	SELECT (SELECT ?1` + inStep + ` AND ?1 > name ORDER BY ?1 LIMIT 1) FROM hops WHERE name IS NOT NULL
)
SELECT name, (SELECT due_at` + inStep + ` AND ?1 = name ORDER BY due_at LIMIT 1) AS due_at FROM hops WHERE name IS NOT NULL`
	if s.db.SkipsGroups() {
		query = "SELECT name, due_at FROM (SELECT step, ?1 AS name, MIN(due_at) AS due_at" + inStep + " GROUP BY step, ?1) hops"
	}
	ctx, _ = s.db.WithoutDownShards(ctx)
	partitions, err = database.Gather[Partition](ctx, s.db, s.db.Reads, tables.SQL(query, step, tables.SQL(step.table().PartitionColumn())))
	slices.SortFunc(partitions, func(a, b Partition) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(a.DueAt, b.DueAt))
	})
	partitions = slices.CompactFunc(partitions, func(a, b Partition) bool { return a.Name == b.Name })
	if err == nil && step == StepHeld {
		err = s.postponeHeld(ctx, partitions)
	}
	return partitions, s.db.Safe(err)
}

// left returns how much of a sweep's capacity the other shards have left.
func (t *transaction) left(capacity Capacity) Capacity {
	for _, c := range t.earlier {
		capacity.Count, capacity.Bytes = capacity.Count-1, capacity.Bytes-c.After.Weight()
	}
	return capacity
}

// lockDue locks the earliest messages of a partition that are due by a time, as far as they fit. A sweep's first always fits.
func (t *transaction) lockDue(ctx context.Context, step Step, partition string, by int64, capacity Capacity) ([]*Message, error) {
	return t.lockDueWhere(ctx, step, partition, by, tables.SQL(""), capacity)
}

// lockDueWhere is lockDue with further conditions, each of which starts with AND.
func (t *transaction) lockDueWhere(ctx context.Context, step Step, partition string, by int64, and tables.Fragment, capacity Capacity) ([]*Message, error) {
	if capacity.Count <= 0 {
		return nil, nil
	}
	due, err := t.store.scans.run(scanKey{step, partition, t.shard}, func(from int64) ([]*Message, error) {
		return t.lock(ctx, tables.Work, tables.ByDue, tables.SQL("s.step = ? AND s.partition_name = ? AND s.due_at BETWEEN ? AND ? ? ORDER BY s.due_at LIMIT ?",
			step, partition, from, by, and, capacity.Count))
	})
	for i, m := range due {
		if capacity.Bytes -= m.Weight(); capacity.Bytes < 0 && i+len(t.earlier) > 0 {
			return due[:i], err
		}
	}
	return due, err
}

// slowScan is the time from which a scan counts as slow.
const slowScan = 2 * time.Millisecond

// dueScans keeps scans short while a snapshot is open, as in a backup. The database must then keep the index entry of each
// row that has left a partition, and a scan from its start passes them all. So after a slow scan, the next ones start
// where it found its first message. A late commit or a slow clock can put a message before that place, so a scan
// that finds nothing is repeated from the start, and whole scans always get a twentieth of the time.
type dueScans struct {
	shortcuts sync.Map // of scanKey to shortcut
}

type scanKey struct {
	step      Step
	partition string
	shard     *database.Shard
}

type shortcut struct {
	from  int64
	until time.Time
}

func (d *dueScans) run(key scanKey, scan func(from int64) ([]*Message, error)) ([]*Message, error) {
	stored, _ := d.shortcuts.Load(key)
	if short, ok := stored.(shortcut); ok && time.Now().Before(short.until) {
		due, err := scan(short.from)
		if len(due) > 0 {
			d.shortcuts.Store(key, shortcut{from: due[0].DueAt, until: short.until})
		}
		if err != nil || len(due) > 0 {
			return due, err
		}
	}
	began := time.Now()
	due, err := scan(0)
	if took := time.Since(began); took >= slowScan && len(due) > 0 {
		d.shortcuts.Store(key, shortcut{from: due[0].DueAt, until: time.Now().Add(20 * took)})
	} else {
		d.shortcuts.Delete(key)
	}
	return due, err
}
