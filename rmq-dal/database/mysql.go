package database

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// mysql serves MySQL 8 and MariaDB 10.6, and later ones.
type mysql struct{}

func (mysql) classify(err error) *Failure {
	e, ok := errors.AsType[*mysqldriver.MySQLError](err)
	if !ok {
		return nil
	}
	code := fmt.Sprintf("MySQL error %d", e.Number)
	switch e.Number {
	case 1205:
		return &Failure{kind: ErrContended, detail: "lock timeout", waited: true}
	case mysqlGuardFailed:
		return ErrStale
	case 1020, 1062, 1213: // changed since read, duplicate key, deadlock
		return &Failure{kind: ErrContended, detail: code}
	case 3, 1021, 1030, 1114, 1180, // the disk is full or failing
		1040, 1044, 1045, 1049, 1130, 1142, 1203, 1698, 3159, // the login
		1047, 1053, 1152, 1158, 1159, 1160, 1161, 1290, 1317, 1665, 1836, 1927, 4031: // the server is going away or read-only
		// These quote no data.
		return &Failure{kind: ErrUnreachable, detail: code + ": " + e.Message}
	}
	return &Failure{kind: ErrRejected, detail: code}
}

func (mysql) Name() string { return "mysql" }

func (mysql) isRepeat(statement string, err error) bool {
	is := func(number uint16) bool { return errors.Is(err, &mysqldriver.MySQLError{Number: number}) }
	return is(1060) || (strings.Contains(statement, "RENAME TABLE") && (is(1050) || is(1146))) // a column or table exists, or is gone
}

func (mysql) migrating(ctx context.Context, db *bun.DB, fn func(bun.IDB) error) (err error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	const lock = "CONCAT('rmq.', LEFT(DATABASE(), 60))"
	defer func() {
		_, releaseErr := conn.ExecContext(ctx, "DO RELEASE_LOCK("+lock+")")
		err = cmp.Or(err, releaseErr, conn.Close())
	}()
	var locked bool
	if err := conn.QueryRowContext(ctx, "SELECT GET_LOCK("+lock+", 3600)").Scan(&locked); err != nil {
		return err
	}
	if !locked {
		return ErrStale
	}
	return fn(conn)
}

func (mysql) ForUpdate() string             { return " FOR UPDATE" }
func (mysql) SkipLocked() string            { return " FOR UPDATE SKIP LOCKED" }
func (mysql) UseIndex(name string) string   { return " FORCE INDEX (" + name + ")" }
func (mysql) onConflict(string) string      { return "DUPLICATE KEY UPDATE" }
func (mysql) Incoming(column string) string { return "VALUES(" + column + ")" }

func (mysql) Branch(query string) string { return "(" + query + ")" }
func (mysql) SkipsGroups() bool          { return true }
func (mysql) begin() string              { return "BEGIN" }

func (d mysql) JoinByID(table, alias, id string) string {
	return " STRAIGHT_JOIN " + table + " " + alias + d.UseIndex("PRIMARY") + " ON " + alias + ".id = " + id
}

// INSERT IGNORE would also hide truncation.
func (d mysql) KeepOnConflict(key string) string {
	return "DUPLICATE KEY UPDATE " + key + " = " + d.Incoming(key)
}

func (mysql) LockCatalog(ctx context.Context, tx bun.Tx) error {
	_, err := tx.ExecContext(ctx, "SELECT value FROM rmq_meta WHERE name = ? FOR UPDATE", MetaRevision)
	return err
}

// A guard adds its failure, as 1, to the largest number. The overflow is an error, which skips the statements after it.
const mysqlGuardFailed = 1690

func (mysql) commit(ctx context.Context, tx *Tx, revision int64, writes []Write) error {
	return sendInPackets(ctx, tx, writes, fmt.Sprintf("SELECT ~0 + (value <> %d) INTO @rmq_guard FROM rmq_meta WHERE name = '%s' LOCK IN SHARE MODE;%sCOMMIT",
		revision, MetaRevision, tx.db.commitFence()))
}

// sendInPackets sends the writes and the last statements of a transaction in one packet, unless they are large.
func sendInPackets(ctx context.Context, tx *Tx, writes []Write, last string) error {
	var packet []byte
	if !tx.open {
		packet, tx.open = append(packet, "BEGIN;"...), true
	}
	for s := range asText(tx.db, writes, spec.MaxBody) {
		packet = append(append(packet, s.text...), ';')
		if s.mustChange > 0 {
			packet = fmt.Appendf(packet, "SET @rmq_guard = ~0 + (ROW_COUNT() <> %d);", s.mustChange)
		}
		if len(packet) >= statementBytes {
			if _, err := tx.conn.Conn.ExecContext(ctx, string(packet[:len(packet)-1])); err != nil {
				return err
			}
			packet = packet[:0]
		}
	}
	if packet = append(packet, last...); len(packet) == 0 {
		return nil
	}
	_, err := tx.conn.Conn.ExecContext(ctx, strings.TrimSuffix(string(packet), ";"))
	return err
}
