package database

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/uptrace/bun"
)

// In a Galera cluster, a lock holds on its own node alone. Two transactions on different nodes conflict only if they write the
// same row, and the later one then fails as in a deadlock. Replicas normally share one node, but not during a failover or behind
// a load balancer. Messages are safe even so, because each change writes the rows that it depends on. This file has the rest.

// galeraCausalReads has each transaction and single statement wait until its node has applied all that was committed before it.
const galeraCausalReads = "SET SESSION wsrep_sync_wait = 7"

// Each commit of messages writes one of the fence rows of rmq_meta. They are many, so that two commits seldom meet.
const fenceRows = 256

func (d *DB) isGalera() bool { return d.primary != nil && d.primary.place().cluster != "" }

// ExcludeCommits completes LockCatalog for a change that depends on which messages exist.
// Of this transaction and any commit of messages on another node, only one succeeds.
func (d *DB) ExcludeCommits(ctx context.Context, tx bun.Tx) error {
	if d.Sharded() {
		return d.awaitAtomicCommits(ctx, tx)
	}
	if !d.isGalera() {
		return nil
	}
	_, err := tx.ExecContext(ctx, writeFence(0, fenceRows))
	return err
}

// commitFence returns what a commit of messages adds to its statements.
func (d *DB) commitFence() string {
	if !d.isGalera() {
		return ""
	}
	row := rand.IntN(fenceRows) //nolint:gosec // no secret
	return writeFence(row, row+1) + ";"
}

func writeFence(from, to int) string {
	var rows []string
	for row := from; row < to; row++ {
		rows = append(rows, fmt.Sprintf("('fence_%03d', 0)", row))
	}
	return "INSERT INTO rmq_meta (name, value) VALUES " + strings.Join(rows, ", ") + " ON DUPLICATE KEY UPDATE value = value + 1"
}
