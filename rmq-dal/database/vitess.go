package database

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/uptrace/bun"
)

// vitess is MySQL behind vtgate. A transaction on one shard is a plain one, and any other is an atomic one of Vitess.
type vitess struct {
	mysql
	db *DB
}

// vitessCause finds the parts of vtgate's errors that quote neither SQL nor data.
var vitessCause = regexp.MustCompile(`^target: [\w.-]+|\bVT\d{5}\b|\bcode = [A-Z]\w+|no healthy tablet|exceeded timeout`)

// classify takes an error that it does not know for one whose outcome is open. vtgate gives most failures of a shard the same number.
func (d vitess) classify(err error) *Failure {
	e, ok := errors.AsType[*mysqldriver.MySQLError](err)
	if !ok {
		return nil
	}
	detail := strings.Join(append([]string{fmt.Sprintf("Vitess error %d", e.Number)}, vitessCause.FindAllString(e.Message, 3)...), ", ")
	if strings.Contains(e.Message, "two-pc is enabled, but semi-sync is not") {
		return &Failure{kind: ErrRejected, detail: "Vitess makes atomic commits only with semi-synchronous replication: give each shard a replica, " +
			"and run vtctldclient SetKeyspaceDurabilityPolicy --durability-policy semi_sync KEYSPACE"}
	}
	switch e.Number {
	case 1020, 1062, 1205, 1213, mysqlGuardFailed:
		return d.mysql.classify(err)
	case 1203: // the shard has no free connection
		return &Failure{kind: ErrContended, detail: detail, waited: true}
	case 1045, 1049: // the login, and the keyspace's name
		return &Failure{kind: ErrUnreachable, detail: detail + ": check the user, its rights and the keyspace's name"}
	case 1048, 1054, 1064, 1146, 1153, 1235, 1264, 1366, 1406: // the statement or its values
		return &Failure{kind: ErrRejected, detail: detail}
	}
	return &Failure{kind: ErrUnreachable, detail: detail}
}

// migrating cannot use GET_LOCK, which vtgate holds on a shard of any keyspace.
func (d vitess) migrating(ctx context.Context, db *bun.DB, fn func(bun.IDB) error) error {
	return d.db.migratingByLease(ctx, db, fn)
}

func (d vitess) LockCatalog(ctx context.Context, tx bun.Tx) error {
	err := d.mysql.LockCatalog(ctx, tx)
	for _, s := range d.db.Shards() {
		if err = cmp.Or(err, s.Err()); err == nil { // by its range, which covers all that it may just have been split into
			_, err = tx.ExecContext(onSlots(ctx, s.first, s.end), "SELECT COUNT(*) FROM rmq_fences WHERE name = ? FOR UPDATE", MetaRevision)
		}
	}
	return err
}

// commit sends the COMMIT apart, because whatever it fails with, some shards may have committed.
func (d vitess) commit(ctx context.Context, tx *Tx, revision int64, writes []Write) error {
	ctx = Routed(ctx)
	if err := sendInPackets(ctx, tx, writes, d.db.guardFences(revision, tx.concerned)); err != nil {
		return err
	}
	_, err := tx.conn.Conn.ExecContext(ctx, "COMMIT")
	if failure := d.classify(err); failure != nil {
		return &Failure{kind: ErrUnreachable, detail: failure.detail}
	}
	return err
}

// preparedCommits is Vitess's own table. SHOW UNRESOLVED TRANSACTIONS leaves out the recent ones.
const preparedCommits = "_vt.redo_state"

// awaitAtomicCommits fails while one is prepared. After a restart, a shard restores its writes, but not its lock on the settings.
func (d *DB) awaitAtomicCommits(ctx context.Context, tx bun.Tx) error {
	open, err := Gather[string](ctx, d, tx, bun.SafeQuery("SELECT dtid FROM "+preparedCommits+" LIMIT 1"))
	if err == nil && len(open) > 0 {
		return Contended("Vitess has not finished an atomic commit yet")
	}
	return err
}

func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
