package rmq

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	relayPageRows  = 500
	relayPageBytes = 8 << 20
	// relayPassTime is how long one busy key may keep newer rows of other keys waiting.
	relayPassTime = 500 * time.Millisecond
	// relayStepTimeout keeps a silent database connection from stopping the relay for good.
	relayStepTimeout = 30 * time.Second
	// relayGather is the least time between passes that found little, so that a busy producer's rows go in batches.
	relayGather  = 5 * time.Millisecond
	maxRelayWait = 2 * time.Second
)

// Relay forwards the outbox's rows to the service until ctx ends, and then returns nil. It waits out
// failures of the database or the service, and returns an error only if the client is closed, or the
// token is refused or lacks the produce permission altogether. Any number of relays may run, in any
// processes: one works and the others stand by.
//
// A row is deleted once the service has stored it. One that the service refuses is parked: see [Outbox.Parked].
func (o *Outbox) Relay(ctx context.Context) error {
	if o.client == nil {
		return spec.Invalid.Fieldf("client", "is required to relay")
	}
	running, stop := o.client.untilClosed(ctx)
	defer stop(nil)
	r := &relay{Outbox: o, lease: lease{db: o.db, self: NewID()}, limit: relayPageRows}
	defer r.lease.release(running)
	waits := newBackOff(maxRelayWait)
	var lastError string
	for running.Err() == nil {
		moved, err := r.pass(running)
		switch {
		case running.Err() != nil:
		case refusesToken(err):
			return err
		case err != nil && moved == 0:
			if err.Error() != lastError {
				lastError = err.Error()
				o.client.log.Warn("rmq: the relay is waiting, and will keep trying", "error", err)
			}
			r.lease.release(running) // another relay may have better luck
			sleep(running, waits.NextBackOff())
		default:
			waits.Reset()
			if lastError = ""; moved == 0 {
				r.idle(running)
			} else if !r.backlog {
				sleep(running, relayGather)
			}
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return ErrClosed
}

// refusesToken reports whether the service would refuse any row with this error.
func refusesToken(err error) bool {
	refusal, ok := errors.AsType[*spec.Error](err)
	return errors.Is(err, ErrUnauthenticated) || ok && refusal.Code == spec.Forbidden && refusal.Field == spec.FieldToken
}

// relay is one call of Relay. It keeps no position: each pass starts at the oldest row, so a row that
// commits late is found like any other. It holds no lock either. Sending a row twice is harmless, and
// every relay sends a row only after it has seen the service take the one before it with the same key.
type relay struct {
	*Outbox
	lease   lease
	limit   int  // rows to read, lowered while bodies are large
	backlog bool // the last page was full
}

type outboxRow struct {
	seq     int64
	message Message
	// These are as any program may have written them. SQLite lets a number's column hold text.
	mark, headers    string
	delay, deliverAt sql.NullString
	item
	refusal error
}

func (r *relay) idle(ctx context.Context) {
	committed := r.committed
	if r.lease.standingBy {
		committed = nil
	}
	select {
	case <-committed:
	case <-time.After(r.pollEvery):
	case <-ctx.Done():
	}
}

// pass forwards one page, and returns how many rows it deleted or parked.
func (r *relay) pass(ctx context.Context) (moved int, err error) {
	ctx, cancel := context.WithTimeout(ctx, relayStepTimeout+r.client.cfg.Timeout)
	defer cancel()
	if held, err := r.lease.hold(ctx); !held {
		return 0, err
	}
	page, err := r.read(ctx)
	if err != nil {
		return 0, fmt.Errorf("read the outbox: %w", err)
	}
	if len(page) > 0 {
		if err := r.lease.flush(ctx); err != nil { // any program may have committed these rows, with any settings
			return 0, fmt.Errorf("flush the database's log: %w", err)
		}
	}
	if page, err = r.decode(ctx, page); err != nil {
		return 0, fmt.Errorf("read the outbox: %w", err)
	}
	for _, row := range page {
		row.parse()
	}
	stored, sendErr := r.forward(ctx, page)
	if len(stored) > 0 {
		query := r.db.bind(r.db.deleteByKey("rmq_outbox") + " WHERE seq IN " + placeholders(len(stored)))
		if _, err := r.db.ExecContext(ctx, query, stored...); err != nil {
			return 0, fmt.Errorf("delete from the outbox: %w", err)
		}
	}
	moved = len(stored)
	for _, row := range page {
		if row.refusal == nil {
			continue
		}
		if err := r.park(ctx, row); err != nil {
			return moved, fmt.Errorf("park a row of the outbox: %w", err)
		}
		moved++
	}
	return moved, sendErr
}

// read returns the oldest rows that are neither parked nor behind a parked one.
func (r *relay) read(ctx context.Context) ([]*outboxRow, error) {
	query := r.db.QueryContext
	if r.db.Dialect == MySQL { // its connections can be set to see uncommitted rows
		tx, err := r.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
		if err != nil {
			return nil, err
		}
		defer rollBack(tx)
		query = tx.QueryContext
	}
	rows, err := query(ctx, r.db.bind(`SELECT seq, body, delay_ms, deliver_at, `+
		r.db.textColumns("id", "queue", "topic", "msg_key", "routing_key", "content_type", "headers", "reason")+`
		FROM rmq_outbox o`+r.db.byKey()+` WHERE parked_at IS NULL AND (msg_key = '' OR NOT EXISTS (
			SELECT 1 FROM rmq_outbox p`+r.db.choose("", " FORCE INDEX (rmq_outbox_parked)", "")+` WHERE p.parked_at IS NOT NULL
			AND p.msg_key = o.msg_key AND p.queue = o.queue AND p.topic = o.topic AND p.seq < o.seq))
		ORDER BY seq LIMIT ?`), r.limit)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	var page []*outboxRow
	bytes := 0
	for bytes < relayPageBytes && rows.Next() {
		row, err := scanOutboxRow(rows)
		if err != nil {
			return nil, err
		}
		page, bytes = append(page, row), bytes+len(row.message.Body)+len(row.headers)
	}
	r.backlog = len(page) == r.limit || bytes >= relayPageBytes
	if r.limit = min(2*r.limit, relayPageRows); bytes >= relayPageBytes {
		r.limit = len(page)
	}
	return page, rows.Err()
}

func scanOutboxRow(rows *sql.Rows) (*outboxRow, error) {
	row := &outboxRow{}
	m := &row.message
	var routingKey, contentType, headers, reason sql.NullString
	if err := rows.Scan(&row.seq, &m.Body, &row.delay, &row.deliverAt, &m.ID, &m.Queue, &m.Topic, &m.Key, &routingKey, &contentType, &headers, &reason); err != nil {
		return nil, err
	}
	m.RoutingKey, m.ContentType, row.headers = routingKey.String, contentType.String, headers.String
	row.mark, _ = cutMark(reason.String)
	return row, nil
}

// parse completes a row's message. What is wrong with it becomes its refusal.
func (row *outboxRow) parse() {
	m := &row.message
	delayMillis, delayErr := parseMillis("delay_ms", row.delay)
	deliverAtMillis, deliverAtErr := parseMillis("deliver_at", row.deliverAt)
	m.Delay, m.DeliverAt = spec.Millis(delayMillis), wire.DecodeTime(deliverAtMillis)
	row.refusal = cmp.Or(row.refusal, parseHeaders(row.headers, &m.Headers), spec.ValidateID(m.ID), delayErr, deliverAtErr)
	if row.refusal == nil {
		row.SaveAndSendMessage, row.size, row.refusal = encodeMessage(context.Background(), *m)
	}
}

// wholeEscape matches JSON's escapes, and captures one that is half of a surrogate pair.
var wholeEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f])|\\.`)

// parseHeaders refuses what package json would silently replace with U+FFFD.
func parseHeaders(text string, headers *map[string]string) error {
	halfPair := func(match []string) bool { return match[1] != "" }
	switch {
	case text == "":
	case !utf8.ValidString(text) || slices.ContainsFunc(wholeEscape.FindAllStringSubmatch(text, -1), halfPair):
		return spec.Invalid.Fieldf("headers", "must be valid UTF-8")
	case json.Unmarshal([]byte(text), headers) != nil:
		return spec.Invalid.Fieldf("headers", "must be a JSON object whose values are strings")
	}
	return nil
}

func parseMillis(column string, text sql.NullString) (int64, error) {
	var ms sql.NullInt64
	if text.Valid && ms.Scan(text.String) != nil {
		return 0, spec.Invalid.Fieldf(column, "must be a whole number of milliseconds")
	}
	return ms.Int64, nil
}

// forward sends a page in waves of at most one row per key, because an item of a batch can fail while
// the next succeeds. It returns the seq of each row that the service stored, and sets the refusals.
func (r *relay) forward(ctx context.Context, page []*outboxRow) (stored []any, failure error) {
	stopped := map[string]bool{}
	rest := slices.Clone(page)
	for began := time.Now(); len(rest) > 0 && time.Since(began) < relayPassTime; {
		var wave []*outboxRow
		if wave, rest = nextWave(rest, stopped); len(wave) == 0 {
			break
		}
		items := make([]*rmqpb.BatchItem, len(wave))
		for i, row := range wave {
			items[i] = &row.BatchItem
		}
		reply := r.client.exchange(ctx, items)
		if reply.err != nil { // it says nothing about any one row
			return stored, reply.err
		}
		for i, row := range wave {
			switch err := reply.outcome(i).err; {
			case err == nil:
				stored = append(stored, row.seq)
				continue
			case errors.Is(err, ErrUnavailable), errors.Is(err, ErrInternal), refusesToken(err):
				failure = err
			default:
				row.refusal = err
			}
			stopped[row.message.Key] = true
		}
	}
	return stored, failure
}

// nextWave splits off the first row of each key, and all rows with none. It drops the keys that are stopped.
func nextWave(rows []*outboxRow, stopped map[string]bool) (wave, rest []*outboxRow) {
	taken := make(map[string]bool, len(rows))
	rest = rows[:0]
	for _, row := range rows {
		switch key := row.message.Key; {
		case key != "" && stopped[key]:
		case key != "" && taken[key]:
			rest = append(rest, row)
		case row.refusal != nil:
			stopped[key] = true
		default:
			wave, taken[key] = append(wave, row), true
		}
	}
	return wave, rest
}

func (r *relay) park(ctx context.Context, row *outboxRow) error {
	_, err := r.db.ExecContext(ctx, r.db.bind("UPDATE rmq_outbox SET parked_at = ?, reason = "+r.db.textParameter()+" WHERE seq = ?"),
		time.Now().UnixMilli(), r.db.textArgument(row.mark+r.db.storable(spec.CleanReason(row.refusal.Error()))), row.seq)
	if err == nil {
		r.client.log.Error("rmq: parked a row of the outbox; it waits for a person", "seq", row.seq, "id", row.message.ID, "reason", row.refusal)
	}
	return err
}
