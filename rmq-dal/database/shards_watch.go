package database

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/pause"
)

// Every askEvery, a replica asks vtgate for the shards, and writes one row on each. Work for a shard that fails this test
// is refused at once, and so takes no time and no connection from the others.

const (
	// probeTimeout is how long a shard may keep a write waiting, as one does that is frozen or has lost its replicas.
	probeTimeout = 3 * time.Second
	// lossGrace is how long statements have to finish once a shard is lost. Those that wait for it end then.
	lossGrace = time.Second
)

// keyspace is a Vitess keyspace with its shards.
type keyspace struct {
	name   string
	shards atomic.Pointer[[]*Shard]
	// probes has a connection for each shard that is being tested.
	probes *sql.DB
	logger *slog.Logger
	// stop ends the watch, and waits for that.
	stop func()
}

func (k *keyspace) list() []*Shard { return *k.shards.Load() }

// readShards keeps the shards that it knows already.
func (k *keyspace) readShards(ctx context.Context) error {
	rows, err := show(ctx, k.probes, "VITESS_SHARDS")
	if err != nil {
		return err
	}
	var known, shards []*Shard
	if k.shards.Load() != nil {
		known = k.list()
	}
	for _, row := range rows {
		name, ours := strings.CutPrefix(row[0], k.name+"/")
		if i := slices.IndexFunc(known, func(s *Shard) bool { return s.Name == name }); ours && i >= 0 {
			shards = append(shards, known[i])
		} else if ours {
			shard, err := parseShard(name)
			if err != nil {
				return err
			}
			shards = append(shards, shard)
		}
	}
	slices.SortFunc(shards, func(a, b *Shard) int { return a.first - b.first })
	if len(shards) == 0 || shards[0].first != 0 || shards[len(shards)-1].end != slots {
		return &Failure{kind: ErrUnreachable, detail: fmt.Sprintf("vtgate serves no keyspace %q", k.name)}
	}
	k.shards.Store(&shards)
	return nil
}

// parseShard takes a name such as 40-80. One that is no range is a keyspace's only shard.
func parseShard(name string) (*Shard, error) {
	s := &Shard{Name: name, end: slots}
	if from, to, isRange := strings.Cut(name, "-"); isRange {
		for bound, text := range map[*int]string{&s.first: from, &s.end: to} {
			id, err := hex.DecodeString(text)
			if err != nil || len(strings.TrimRight(string(id), "\x00")) > 1 {
				return nil, &Failure{kind: ErrRejected, detail: fmt.Sprintf("shard %s has a bound of more than two hex digits, which RMQ cannot use", name)}
			}
			if len(id) > 0 {
				*bound = int(id[0])
			}
		}
	}
	return s, nil
}

// watchShards returns once each shard has been tested.
func (d *DB) watchShards(ctx context.Context) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var loops sync.WaitGroup
	probeAll := func() {
		for _, s := range d.Shards() {
			if s.probing.CompareAndSwap(false, true) {
				loops.Go(func() { d.probe(ctx, s) })
			}
		}
	}
	probeAll()
	loops.Wait()
	loops.Go(func() {
		for pause.For(ctx, askEvery) {
			asking, cancel := context.WithTimeout(ctx, probeTimeout)
			err := d.keyspace.readShards(asking)
			cancel()
			if !errors.Is(err, ErrRejected) {
				probeAll() // which finds out about any other error
				continue
			}
			for _, s := range d.Shards() {
				d.noteDown(s, err)
			}
		}
	})
	loops.Go(func() {
		for pause.For(ctx, askEvery) {
			announcing, cancel := context.WithTimeout(ctx, probeTimeout)
			d.Announce(announcing, MetaAccounts, MetaDiscards)
			cancel()
		}
	})
	d.keyspace.stop = func() {
		cancel()
		loops.Wait()
	}
}

func (d *DB) probe(watching context.Context, s *Shard) {
	defer s.probing.Store(false)
	ctx, cancel := context.WithTimeout(watching, probeTimeout)
	defer cancel()
	write := func() error {
		_, err := d.keyspace.probes.ExecContext(ctx, fmt.Sprintf("UPDATE rmq_fences SET value = value + 1 WHERE name = '%s' AND place = %d", fenceProbe, placeOf(s.first)))
		return d.Safe(err)
	}
	err := write()
	if err != nil && ctx.Err() == nil { // it may have been the connection, or its vtgate
		err = write()
	}
	if err == nil && (s.Err() != nil || s.passedAt.IsZero()) {
		err = d.checkCaughtUp(ctx, s)
	}
	switch {
	case watching.Err() != nil:
	case errors.Is(err, ErrContended) && time.Since(s.passedAt) < probeTimeout: // it is busy, or its connections are filling up with commits that hang
	case err != nil:
		d.noteDown(s, err)
	default:
		if s.passedAt = time.Now(); s.down.Swap(nil) != nil {
			d.keyspace.logger.InfoContext(ctx, "the shard takes writes", "shard", s.Name)
		}
	}
}

// checkCaughtUp fails while a shard has an atomic commit that was prepared before its MySQL started. A tablet can serve
// without having restored that commit's locks, and messages would then change under their unwritten halves.
func (d *DB) checkCaughtUp(ctx context.Context, s *Shard) error {
	ctx = onSlots(ctx, s.first, s.end) // unlike Only, this reaches a shard that is down
	var open []string
	err := d.Reads.NewRaw("SELECT dtid FROM "+preparedCommits+` WHERE time_created DIV 1000000000 <=
		UNIX_TIMESTAMP() - (SELECT variable_value FROM performance_schema.global_status WHERE variable_name = 'Uptime')`).Scan(ctx, &open)
	if err != nil {
		return fmt.Errorf("read %s: %w", preparedCommits, d.Safe(err))
	}
	if len(open) > 0 {
		return fmt.Errorf("the atomic commit %s is not finished there; if that outlasts --twopc-abandon-age, restart the shard's primary vttablet", open[0])
	}
	return nil
}

func (d *DB) noteDown(s *Shard, cause error) {
	failure := &Failure{kind: ErrUnreachable, detail: "shard " + s.Name + " is down", shard: s.Name}
	isNews := s.down.Swap(failure) == nil
	if isNews {
		d.primary.endStuckStatements(lossGrace)
	}
	if now := time.Now().UnixMilli(); isNews || now-s.loggedAt.Load() > logEvery.Milliseconds() {
		s.loggedAt.Store(now)
		d.keyspace.logger.Warn("a shard is down, so its messages wait", "shard", s.Name, "error", cause)
	}
}

// show returns the rows of a SHOW that vtgate answers by itself.
func show(ctx context.Context, db *sql.DB, what string) (all [][]string, err error) {
	rows, err := db.QueryContext(ctx, "SHOW "+what)
	if err != nil {
		return nil, sanitize(vitess{}, err)
	}
	defer func() { _ = rows.Close() }()
	names, err := rows.Columns()
	for err == nil && rows.Next() {
		row, into := make([]string, len(names)), make([]any, len(names))
		for i := range row {
			into[i] = &row[i]
		}
		all, err = append(all, row), rows.Scan(into...)
	}
	return all, sanitize(vitess{}, errors.Join(err, rows.Err()))
}
