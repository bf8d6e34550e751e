package rmq

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/reliable-message/rmq/rmq-api/internal/sqldriver"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// DefaultPollEvery is how often an idle relay looks for rows, unless [OutboxConfig] says otherwise.
const DefaultPollEvery = 100 * time.Millisecond

// OutboxConfig describes a producer's database.
type OutboxConfig struct {
	// DB and Dialect stay empty for package rmqpgx, which takes its pool as an argument.
	DB      *sql.DB
	Dialect Dialect
	// Name is what operators see the outbox as. The default is the name of its database.
	Name string
	// PollEvery is how often an idle relay looks for rows. It looks more often after it has found some,
	// and at once after a transaction of this Outbox.
	PollEvery time.Duration
	// AllowUnflushedCommits accepts a database that no session can make wait for the disk, such as one in a test.
	// Its crash can then undo a transaction whose messages are delivered.
	AllowUnflushedCommits bool
}

// Outbox stores messages in the caller's own transaction, with no network call. [OutboxCore.Relay] forwards them.
type Outbox struct{ *OutboxCore }

// NewOutbox creates the tables rmq_outbox and rmq_outbox_lease if they are missing. It does not call the
// service. A program that leaves the relaying to another, such as rmq relay, may pass a nil client.
func NewOutbox(ctx context.Context, client *Client, cfg OutboxConfig) (*Outbox, error) {
	core, err := NewOutboxCore(ctx, client, newSQLPool(cfg.DB, cfg.Dialect), cfg)
	if err != nil {
		return nil, err
	}
	return &Outbox{core}, nil
}

// Transact runs body in a transaction, and commits it if body returns nil. Messages that body sends
// with [Sender.Send] are delivered if and only if it commits.
//
// An error means that it did not, unless the error is [ErrCommitUnknown].
func (o *Outbox) Transact(ctx context.Context, body func(*Tx) error) error {
	return o.TransactWith(ctx, nil, body)
}

// TransactWith is [Outbox.Transact] with transaction options, such as an isolation level.
func (o *Outbox) TransactWith(ctx context.Context, opts *sql.TxOptions, body func(*Tx) error) error {
	return transactSQL(ctx, o.db, opts, o.OutboxCore.Transact, body)
}

// Add stores m in a transaction that the caller began and will end, and returns the message's id.
// Its Delay counts from when the relay forwards it. With bun, pass the Tx field of the bun.Tx.
func (o *Outbox) Add(ctx context.Context, tx Transaction, m Message) (id string, err error) {
	return o.OutboxCore.Add(ctx, sqlExecer{tx, o.db.Dialect}, m)
}

// CallOff is [Sender.CallOff] in a transaction that the caller began and will end.
func (o *Outbox) CallOff(ctx context.Context, tx Transaction, m Message) error {
	return o.OutboxCore.CallOff(ctx, sqlExecer{tx, o.db.Dialect}, m)
}

// OutboxCore is the part of an outbox that is the same with every driver. Programs use it through [Outbox] or package rmqpgx.
type OutboxCore struct {
	client                       *Client
	db                           database
	pollEvery                    time.Duration
	insertMessage, insertCallOff string
	// id and name tell the service which outbox a report is about.
	id, name string
	// written wakes the relay, and mended makes it look at the rows that it has set aside.
	written, mended chan struct{}

	mu     sync.Mutex
	relays []*relayHealth
}

// NewOutboxCore is [NewOutbox] for a driver's package.
func NewOutboxCore(ctx context.Context, client *Client, pool sqldriver.Pool, cfg OutboxConfig) (*OutboxCore, error) {
	if cfg.PollEvery < 0 {
		return nil, spec.Invalid.Fieldf("poll_every", "must not be negative")
	}
	if err := spec.ValidateLine("name", cfg.Name, spec.MaxName); err != nil {
		return nil, err
	}
	db, err := openDatabase(ctx, pool, cfg.Dialect, cfg.AllowUnflushedCommits, cfg.Dialect.outboxTable(), cfg.Dialect.leaseTable())
	if err != nil {
		return nil, err
	}
	insert := func(columns, values string, texts int) string {
		return db.flushing(db.bind("INSERT INTO rmq_outbox (" + columns + ") VALUES (" + strings.Repeat(db.textParameter()+", ", texts) + values + ")"))
	}
	o := &OutboxCore{
		client: client, db: db, name: cfg.Name, pollEvery: cmp.Or(cfg.PollEvery, DefaultPollEvery),
		written: make(chan struct{}, 1), mended: make(chan struct{}, 1),
		insertMessage: insert("id, queue, topic, msg_key, routing_key, content_type, headers, reason, body, delay_ms, deliver_at", db.inTransactionOnly("?")+", ?, ?", 8),
		insertCallOff: insert("id, queue, topic, reason, content_type, body", "'"+spec.CallOffType+"', "+db.inTransactionOnly("''"), 4),
	}
	if client != nil {
		if err := o.identify(ctx); err != nil {
			return nil, fmt.Errorf("rmq: read or make the outbox's tag: %w", err)
		}
	}
	return o, nil
}

// Transact is [Outbox.Transact] for a driver's package, which has just begun tx.
func (o *OutboxCore) Transact(ctx context.Context, tx sqldriver.Tx, body func(*Sender) error) error {
	return o.db.leaveStandby(ctx, o.transact(ctx, tx, body))
}

func (o *OutboxCore) transact(ctx context.Context, tx sqldriver.Tx, body func(*Sender) error) error {
	defer rollBack(tx)
	exec := tx.ExecLater
	if o.db.server != "" { // the database may refuse the text, and Send must say so
		exec = execNow(tx)
	}
	sender := &Sender{
		send: func(ctx context.Context, m Message) (string, error) {
			m.Body = bytes.Clone(m.Body) // the caller may reuse it before the row is written
			return o.add(ctx, exec, m)
		},
		callOff: func(ctx context.Context, m Message) error { return o.callOff(ctx, exec, m) },
	}
	if err := sender.run(ctx, body); err != nil {
		return err
	}
	defer signal(o.written)
	return unknownCommit(tx.Commit())
}

// Add is [Outbox.Add] for a driver's package.
func (o *OutboxCore) Add(ctx context.Context, tx sqldriver.Execer, m Message) (id string, err error) {
	defer signal(o.written) // the relay then looks often for a while
	return o.add(ctx, execNow(tx), m)
}

// CallOff is [Outbox.CallOff] for a driver's package.
func (o *OutboxCore) CallOff(ctx context.Context, tx sqldriver.Execer, m Message) error {
	defer signal(o.written)
	return o.callOff(ctx, execNow(tx), m)
}

type execFunc func(ctx context.Context, query string, args ...any) error

func execNow(tx sqldriver.Execer) execFunc {
	return func(ctx context.Context, query string, args ...any) error {
		_, err := tx.Exec(ctx, query, args...)
		return err
	}
}

func (o *OutboxCore) add(ctx context.Context, exec execFunc, m Message) (id string, err error) {
	if err := m.Validate(time.Now()); err != nil {
		return "", err
	}
	m = withTrace(ctx, withID(m))
	var headers []byte
	if joined := spec.JoinProperties(m.Headers, m.Properties); len(joined) > 0 {
		if headers, err = json.Marshal(joined); err != nil {
			return "", err
		}
	}
	text, optional := o.db.textArgument, o.db.optionalText
	err = exec(ctx, o.insertMessage, text(m.ID), text(m.Queue), text(m.Topic), text(m.Key),
		optional(m.RoutingKey), optional(m.ContentType), optional(string(headers)), optional(o.db.ownMark()),
		m.Body, optionalNumber(spec.CeilMillis(m.Delay)), optionalNumber(wire.EncodeTime(m.DeliverAt)))
	if err != nil {
		return "", fmt.Errorf("rmq: insert into the outbox: %w", err)
	}
	return m.ID, nil
}

func (o *OutboxCore) callOff(ctx context.Context, exec execFunc, m Message) error {
	if err := m.ValidateCallOff(); err != nil {
		return err
	}
	text := o.db.textArgument
	if err := exec(ctx, o.insertCallOff, text(m.ID), text(m.Queue), text(m.Topic), o.db.optionalText(o.db.ownMark())); err != nil {
		return fmt.Errorf("rmq: insert into the outbox: %w", err)
	}
	return nil
}

// optionalNumber returns an argument that is NULL for 0.
func optionalNumber(n int64) any {
	if n == 0 {
		return nil
	}
	return n
}
