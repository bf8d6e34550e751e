package rmq

import (
	"context"
	"database/sql"
	"strconv"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/internal/sqldriver"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
)

// pageBytes is the content at which a read stops.
const pageBytes = 8 << 20

// seqList returns the seqs of some rows, separated by commas.
func seqList(rows []*outboxRow) string {
	return strings.Join(slice.Map(rows, func(row *outboxRow) string { return strconv.FormatInt(row.seq, 10) }), ",")
}

// these selects some rows. On PostgreSQL the statement is the same for any of them, so that it is prepared once.
func (d Dialect) these(rows []*outboxRow) condition {
	if d == Postgres {
		return where("seq = ANY(CAST(string_to_array(?, ',') AS BIGINT[]))", seqList(rows))
	}
	return where("seq IN (" + seqList(rows) + ")")
}

// page is the first rows that match a condition.
type page struct {
	rows []*outboxRow
	// full is set if more may follow, and heavy if that is for the size of these.
	full, heavy bool
}

// readHeads returns rows without their content, in their order, with their text as it is stored.
func (o *OutboxCore) readHeads(ctx context.Context, c condition, limit int) ([]*outboxRow, error) {
	p, err := o.readRows(ctx, c, limit, false)
	return p.rows, err
}

// readDecodedHeads is readHeads for people.
func (o *OutboxCore) readDecodedHeads(ctx context.Context, c condition, limit int) ([]*outboxRow, error) {
	rows, err := o.readHeads(ctx, c, limit)
	for i := 0; i < len(rows) && err == nil; i++ {
		m := &rows[i].message
		_, err = o.db.decode(ctx, rows[i].mark, &m.ID, &m.Queue, &m.Topic, &m.Key)
	}
	return rows, err
}

func (o *OutboxCore) readRows(ctx context.Context, c condition, limit int, withContent bool) (p page, err error) {
	columns := "seq, parked_at, delay_ms, deliver_at, " + o.db.textColumns("id", "queue", "topic", "msg_key", "content_type", "reason")
	if withContent {
		columns += ", " + o.db.serverID() + ", body, " + o.db.textColumns("routing_key", "headers")
	}
	query := o.db.bind("SELECT " + columns + " FROM rmq_outbox" + o.db.byKey() + " WHERE " + c.sql + " ORDER BY seq LIMIT ?")
	bytes, scanner := 0, newRowScanner(withContent)
	err = o.db.reading(ctx, func(on sqldriver.Querier) error {
		return on.Query(ctx, func(from sqldriver.Row) (bool, error) {
			row, err := scanner.scan(from)
			p.rows, bytes = append(p.rows, row), bytes+len(row.message.Body)+len(row.headers)
			return bytes < pageBytes, err
		}, query, append(c.args[:len(c.args):len(c.args)], limit)...)
	})
	if err != nil {
		return page{}, err
	}
	p.heavy = bytes >= pageBytes
	p.full = p.heavy || len(p.rows) == limit
	return p, nil
}

// lastSeq returns the highest seq, or 0.
func (o *OutboxCore) lastSeq(ctx context.Context) (seq int64, err error) {
	err = o.db.reading(ctx, func(on sqldriver.Querier) error {
		return queryRow(ctx, on, "SELECT COALESCE(MAX(seq), 0) FROM rmq_outbox").Scan(&seq)
	})
	return seq, err
}

// rowScanner has a place for each column. Every driver can scan both text and bytes into an sql.NullString.
type rowScanner struct {
	row                                                             outboxRow
	id, queue, topic, key, reason, routingKey, contentType, headers sql.NullString
	places                                                          []any
}

func newRowScanner(withContent bool) *rowScanner {
	s := &rowScanner{}
	s.places = []any{&s.row.seq, &s.row.parkedAt, &s.row.delay, &s.row.deliverAt, &s.id, &s.queue, &s.topic, &s.key, &s.contentType, &s.reason}
	if withContent {
		s.places = append(s.places, &s.row.server, &s.row.message.Body, &s.routingKey, &s.headers)
	}
	return s
}

func (s *rowScanner) scan(from sqldriver.Row) (*outboxRow, error) {
	err := from.Scan(s.places...)
	row := new(s.row)
	m := &row.message
	m.ID, m.Queue, m.Topic, m.Key = s.id.String, s.queue.String, s.topic.String, s.key.String
	m.RoutingKey, m.ContentType, row.headers = s.routingKey.String, s.contentType.String, s.headers.String
	row.key = rowKey{m.Queue, m.Topic, m.Key}
	row.mark, row.reason = cutMark(s.reason.String)
	return row, err
}
