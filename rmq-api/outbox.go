package rmq

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// DefaultPollEvery is how often an idle relay looks for rows, unless [OutboxConfig] says otherwise.
const DefaultPollEvery = 100 * time.Millisecond

// OutboxConfig describes a producer's database.
type OutboxConfig struct {
	DB      *sql.DB
	Dialect Dialect
	// PollEvery is how often an idle relay looks for rows. [Outbox.Transact] wakes its own relay at once.
	PollEvery time.Duration
	// AllowUnflushedCommits accepts a database that no session can make wait for the disk, such as one in a test.
	// Its crash can then undo a transaction whose messages are delivered.
	AllowUnflushedCommits bool
}

// Outbox stores messages in the caller's own transaction, with no network call. [Outbox.Relay] forwards them.
type Outbox struct {
	client    *Client
	db        database
	pollEvery time.Duration
	insert    string
	committed chan struct{}
}

// NewOutbox creates the tables rmq_outbox and rmq_outbox_lease if they are missing. It does not call the
// service. A program that leaves the relaying to another, such as rmq relay, may pass a nil client.
func NewOutbox(ctx context.Context, client *Client, cfg OutboxConfig) (*Outbox, error) {
	if cfg.PollEvery < 0 {
		return nil, spec.Invalid.Fieldf("poll_every", "must not be negative")
	}
	db, err := openDatabase(ctx, cfg.DB, cfg.Dialect, cfg.AllowUnflushedCommits, cfg.Dialect.outboxTable(), cfg.Dialect.leaseTable())
	if err != nil {
		return nil, err
	}
	return &Outbox{
		client: client, db: db, pollEvery: cmp.Or(cfg.PollEvery, DefaultPollEvery), committed: make(chan struct{}, 1),
		insert: db.flushing(db.bind(`INSERT INTO rmq_outbox (id, queue, topic, msg_key, routing_key, content_type, headers, reason, body, delay_ms, deliver_at)
			VALUES (` + strings.Repeat(db.textParameter()+", ", 8) + db.inTransactionOnly("?") + ", ?, ?)")),
	}, nil
}

// Transact runs body in a transaction, and commits it if body returns nil. Messages that body sends
// with [Tx.Send] are delivered if and only if it commits.
//
// An error means that it did not, unless the error is [ErrCommitUnknown].
func (o *Outbox) Transact(ctx context.Context, body func(*Tx) error) error {
	return o.TransactWith(ctx, nil, body)
}

// TransactWith is [Outbox.Transact] with transaction options, such as an isolation level.
func (o *Outbox) TransactWith(ctx context.Context, opts *sql.TxOptions, body func(*Tx) error) error {
	send := func(ctx context.Context, tx *Tx, m Message) (string, error) { return o.Add(ctx, tx, m) }
	tx, err := o.db.begin(ctx, opts)
	if err != nil {
		return err
	}
	defer rollBack(tx)
	if err := (&Tx{Tx: tx.Tx, dialect: o.db.Dialect, send: send}).run(ctx, body); err != nil {
		return err
	}
	defer o.wake()
	return unknownCommit(tx.Commit())
}

// Add stores m in a transaction that the caller began and will end, and returns the message's id.
// Its Delay counts from when the relay forwards it. With bun, pass the Tx field of the bun.Tx.
func (o *Outbox) Add(ctx context.Context, tx Transaction, m Message) (id string, err error) {
	if err := m.Validate(time.Now()); err != nil {
		return "", err
	}
	m = withTrace(ctx, withID(m))
	var headers []byte
	if len(m.Headers) > 0 {
		if headers, err = json.Marshal(m.Headers); err != nil {
			return "", err
		}
	}
	text, optional := o.db.textArgument, o.db.optionalText
	_, err = tx.ExecContext(ctx, o.insert, text(m.ID), text(m.Queue), text(m.Topic), text(m.Key),
		optional(m.RoutingKey), optional(m.ContentType), optional(string(headers)), optional(o.db.ownMark()),
		m.Body, orNull(spec.CeilMillis(m.Delay)), orNull(wire.EncodeTime(m.DeliverAt)))
	if err != nil {
		return "", fmt.Errorf("rmq: insert into the outbox: %w", err)
	}
	return m.ID, nil
}

// Backlog counts the rows that wait to be forwarded, and those that are parked.
func (o *Outbox) Backlog(ctx context.Context) (waiting, parked int, err error) {
	err = o.db.QueryRowContext(ctx, "SELECT COUNT(*) - COUNT(parked_at), COUNT(parked_at) FROM rmq_outbox").Scan(&waiting, &parked)
	return waiting, parked, err
}

// Parked is a row that the service refused. Later rows with its key and destination wait behind it.
type Parked struct {
	ID, Queue, Topic, Key string
	Reason                string
	At                    time.Time
}

// Parked returns the oldest parked rows, up to limit.
func (o *Outbox) Parked(ctx context.Context, limit int) ([]Parked, error) {
	rows, err := o.parkedRows(ctx, max(limit, 0))
	var parked []Parked
	for _, row := range rows {
		parked = append(parked, row.Parked)
	}
	return parked, err
}

type parkedRow struct {
	Parked
	seq int64
}

func (o *Outbox) parkedRows(ctx context.Context, limit int) ([]parkedRow, error) {
	rows, err := collect(ctx, o.db, func(rows *sql.Rows, p *parkedRow) error {
		var at int64
		err := rows.Scan(&p.seq, &at, &p.ID, &p.Queue, &p.Topic, &p.Key, &p.Reason)
		p.At = wire.DecodeTime(at)
		return err
	}, "SELECT seq, parked_at, "+o.db.textColumns("id", "queue", "topic", "msg_key", "COALESCE(reason, '')")+
		" FROM rmq_outbox WHERE parked_at IS NOT NULL ORDER BY seq LIMIT ?", limit)
	for i := 0; i < len(rows) && err == nil; i++ {
		p := &rows[i]
		var mark string
		mark, p.Reason = cutMark(p.Reason)
		_, err = o.db.decode(ctx, mark, &p.ID, &p.Queue, &p.Topic, &p.Key)
	}
	return rows, err
}

// Unpark makes the relay try a parked row again, as after its queue has been declared.
func (o *Outbox) Unpark(ctx context.Context, id string) error {
	return o.changeParked(ctx, "UPDATE rmq_outbox SET parked_at = NULL WHERE seq = ? AND parked_at IS NOT NULL", id)
}

// Discard deletes a parked row, which lets those behind it go.
func (o *Outbox) Discard(ctx context.Context, id string) error {
	return o.changeParked(ctx, "DELETE FROM rmq_outbox WHERE seq = ? AND parked_at IS NOT NULL", id)
}

// changeParked finds the row with a plain read, so that the write locks that row alone.
func (o *Outbox) changeParked(ctx context.Context, statement, id string) error {
	seqs, err := o.findParked(ctx, id)
	if err != nil {
		return err
	}
	if len(seqs) == 0 {
		return ErrNotFound.Errorf("the outbox has no parked row with id %.128q", id)
	}
	defer o.wake()
	for _, seq := range seqs {
		if _, err := o.db.ExecContext(ctx, o.db.bind(statement), seq); err != nil {
			return err
		}
	}
	return nil
}

func (o *Outbox) findParked(ctx context.Context, id string) (seqs []int64, err error) {
	if o.db.server == "" || isASCII(id) {
		return collect(ctx, o.db, func(rows *sql.Rows, seq *int64) error { return rows.Scan(seq) },
			"SELECT seq FROM rmq_outbox WHERE parked_at IS NOT NULL AND id = ?", id)
	}
	rows, err := o.parkedRows(ctx, math.MaxInt32) // its bytes depend on who wrote the row
	for _, row := range rows {
		if row.ID == id {
			seqs = append(seqs, row.seq)
		}
	}
	return seqs, err
}

func (o *Outbox) wake() { signal(o.committed) }

func orNull[T comparable](value T) sql.Null[T] {
	return sql.Null[T]{V: value, Valid: value != *new(T)}
}
