package javarmq

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

const connectTimeout = 10 * time.Second

// source is one snapshot of the Java RMQ's tables. Its transaction is read-only, and takes no locks.
// The server converts text to UTF-8 from whatever character set a column has.
type source struct {
	db *sql.DB
	tx *sql.Tx
}

// queueRow is a row of t_queue. A NULL is read as the zero value.
type queueRow struct {
	name, businessName, checkURL string
	checkDuration, checkTimeout  int64
}

// messageRow is a row of t_message.
type messageRow struct {
	id, queue string
	// body is nil if it has more characters than a body may have bytes. size is its length as stored.
	body               []byte
	size, resends      int64
	dead               bool
	status             sql.Null[int64]
	created, confirmed datetime
}

// datetime is a zoneless time as it is written, and as the server reads it in its own zone.
type datetime struct {
	text string
	unix float64
}

// openSource reads from the first of the URL's hosts that it can.
func openSource(ctx context.Context, url string) (*source, error) {
	configs, all := database.MySQLConfigs(url)
	for _, config := range configs {
		s, err := openHost(ctx, config)
		if err == nil {
			return s, nil
		}
		all = errors.Join(all, err)
	}
	return nil, all
}

func openHost(ctx context.Context, config *mysql.Config) (*source, error) {
	config.Timeout = cmp.Or(config.Timeout, connectTimeout)
	connector, err := database.NewMySQLConnector(config)
	if err != nil {
		return nil, err
	}
	s := &source{db: sql.OpenDB(connector)}
	if s.tx, err = s.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead}); err == nil {
		// Rows are read only as fast as RMQ stores them, and the server must wait that long.
		_, err = s.tx.ExecContext(ctx, "SET SESSION net_write_timeout = 3600")
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *source) close() {
	if s.tx != nil {
		_ = s.tx.Rollback() // nothing was written
	}
	_ = s.db.Close()
}

// survey returns the number of messages, and the server's time zone in words.
func (s *source) survey(ctx context.Context) (messages int, zone string, err error) {
	err = s.tx.QueryRowContext(ctx, `SELECT COUNT(*), IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone) FROM t_message`).
		Scan(&messages, &zone)
	return messages, zone, err
}

func (s *source) queues(ctx context.Context) iter.Seq2[queueRow, error] {
	const query = `SELECT COALESCE(consumer_queue, ''), COALESCE(business_name, ''), COALESCE(check_url, ''),
		COALESCE(check_duration, 0), COALESCE(check_timeout, 0) FROM t_queue ORDER BY 1, 2, 3, 4, 5`
	return stream(ctx, s.tx, query, func(rows *sql.Rows, q *queueRow) error {
		return rows.Scan(&q.name, &q.businessName, &q.checkURL, &q.checkDuration, &q.checkTimeout)
	})
}

func (s *source) messages(ctx context.Context) iter.Seq2[messageRow, error] {
	query := fmt.Sprintf(`SELECT id, COALESCE(consumer_queue, ''),
		CASE WHEN CHAR_LENGTH(message_body) <= %d THEN message_body END, COALESCE(LENGTH(message_body), 0),
		COALESCE(resend_times, 0), COALESCE(already_dead, 0) <> 0, status,
		COALESCE(CAST(create_time AS CHAR), ''), COALESCE(UNIX_TIMESTAMP(create_time), 0),
		COALESCE(CAST(confirm_time AS CHAR), ''), COALESCE(UNIX_TIMESTAMP(confirm_time), 0) FROM t_message`, spec.MaxBody)
	return stream(ctx, s.tx, query, func(rows *sql.Rows, m *messageRow) error {
		return rows.Scan(&m.id, &m.queue, &m.body, &m.size, &m.resends, &m.dead, &m.status,
			&m.created.text, &m.created.unix, &m.confirmed.text, &m.confirmed.unix)
	})
}

// stream yields a query's rows as they arrive. An error ends it.
func stream[Row any](ctx context.Context, tx *sql.Tx, query string, scan func(*sql.Rows, *Row) error) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		// Closing rows early would read the rest of them first. Cancelling drops the connection.
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var none Row
		rows, err := tx.QueryContext(ctx, query)
		if err != nil {
			yield(none, err)
			return
		}
		defer rows.Close()
		for rows.Next() {
			var row Row
			if err := scan(rows, &row); !yield(row, err) || err != nil {
				cancel()
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(none, err)
		}
	}
}

// in returns the time in a zone, or in the server's if that is nil. It is zero for NULL and for 0000-00-00.
func (d datetime) in(zone *time.Location) time.Time {
	if zone != nil {
		at, _ := time.ParseInLocation(time.DateTime, d.text, zone)
		return at
	}
	if d.unix <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(d.unix * 1000))
}
