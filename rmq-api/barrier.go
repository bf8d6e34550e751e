package rmq

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/reliable-message/rmq/rmq-api/internal/sqldriver"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	defaultMarkerAge        = 7 * 24 * time.Hour
	defaultMarkerPurgeEvery = time.Minute
)

// BarrierConfig describes a producer and its database.
type BarrierConfig struct {
	// DB and Dialect stay empty for package rmqpgx, which takes its pool as an argument.
	DB      *sql.DB
	Dialect Dialect
	// Producer is a name that belongs to this database: all replicas that write to it share the name,
	// and no program with another database uses it.
	Producer string
	// CheckURL is where the service reaches the barrier's http.Handler, on any of those replicas.
	CheckURL string
	// Secret signs the check-backs. A new one replaces the stored one, and check-backs are then signed with both. No start undoes
	// such a rotation: the replaced secret still works until the overlap is ended, and is an ErrConflict after that.
	Secret string
	// PreviousSecret is accepted too. Set it while you roll out a new Secret that the service may not have yet.
	PreviousSecret string
	// SecretHeaders go with each check-back, for a gateway that stands before the handler: "Authorization" with
	// "Bearer TOKEN", say. Stored headers that are not named here stay, unless CheckURL changes, which is then ErrInvalid.
	SecretHeaders map[string]string

	// The next three are settings of the producer. One that is left at 0 stays as it is stored.

	// CheckAfter is the wait before a message's first check-back. The default is 10 seconds.
	CheckAfter time.Duration
	// CheckTimeout is how long a check-back may wait for an open transaction. The default is 5 seconds.
	CheckTimeout time.Duration
	// CheckAttempts is how many check-backs are made before a message is in doubt. The default is 15.
	CheckAttempts int
	// MinAge is the least time that a marker is kept. It must exceed the age of any backup of RMQ's database
	// that may be restored, whose pre-messages are checked back again. The default is 7 days.
	MinAge time.Duration
	// PurgeEvery is the interval of the background purge. The default is a minute; a negative value turns it off.
	PurgeEvery time.Duration
	// AllowUnflushedCommits accepts a database that no session can make wait for the disk, such as one in a test.
	// Its crash can then undo a transaction whose messages are delivered.
	AllowUnflushedCommits bool
}

// Barrier sends messages from inside a transaction, so that they are delivered if and only if it commits.
//
// Each message has a marker row, which the transaction inserts before the pre-send. A check-back tries
// to insert the opposite marker under the same key, so the database makes it wait for the outcome.
// Serve the Barrier, which is an http.Handler, at its CheckURL.
type Barrier struct{ *BarrierCore }

// NewBarrier creates the tables rmq_barrier and rmq_barrier_tag if they are missing, and declares the producer.
// Markers are purged in the background until the client is closed.
func NewBarrier(ctx context.Context, client *Client, cfg BarrierConfig) (*Barrier, error) {
	core, err := NewBarrierCore(ctx, client, newSQLPool(cfg.DB, cfg.Dialect), cfg)
	if err != nil {
		return nil, err
	}
	return &Barrier{core}, nil
}

// Transact runs body in a transaction, and commits it if body returns nil. Messages that body sends
// with [Sender.Send] are delivered if and only if it commits. Their ids are made here; leave Message.ID empty.
//
// Nil means that the transaction committed, even if the service could not be told: it will ask.
// An error means that it did not, unless the error is [ErrCommitUnknown].
func (b *Barrier) Transact(ctx context.Context, body func(*Tx) error) error {
	return b.TransactWith(ctx, nil, body)
}

// TransactWith is [Barrier.Transact] with transaction options, such as an isolation level.
func (b *Barrier) TransactWith(ctx context.Context, opts *sql.TxOptions, body func(*Tx) error) error {
	return transactSQL(ctx, b.markers.db, opts, b.BarrierCore.Transact, body)
}

// Add sends m from a transaction that the caller began and will end, and returns the message's id. If it fails, roll back.
// The barrier confirms the message once it sees the commit. After a rollback, the check-back cancels it.
func (b *Barrier) Add(ctx context.Context, tx Transaction, m Message) (id string, err error) {
	return b.BarrierCore.Add(ctx, sqlExecer{tx, b.markers.db.Dialect}, m)
}

// CallOff is [Sender.CallOff] in a transaction that the caller began and will end. If it fails, roll back.
func (b *Barrier) CallOff(ctx context.Context, tx Transaction, m Message) error {
	return b.BarrierCore.CallOff(ctx, sqlExecer{tx, b.markers.db.Dialect}, m)
}

// BarrierCore is the part of a barrier that is the same with every driver. Programs use it through [Barrier] or package rmqpgx.
type BarrierCore struct {
	markers dedupTable
	tags    tags
	secrets []string
	// checkTimeout also bounds the handler, whose caller may be gone without a word.
	checkTimeout           time.Duration
	insertYes, insertIfNot string
	watch                  commitWatch
}

// NewBarrierCore is [NewBarrier] for a driver's package.
func NewBarrierCore(ctx context.Context, client *Client, pool sqldriver.Pool, cfg BarrierConfig) (*BarrierCore, error) {
	if err := spec.ValidateName("producer", cfg.Producer); err != nil {
		return nil, err
	}
	switch {
	case client == nil:
		return nil, spec.Invalid.Fieldf("client", "is required")
	case cfg.CheckURL == "":
		return nil, spec.Invalid.Fieldf("check.url", "is required")
	case cfg.Secret == "":
		return nil, spec.Invalid.Fieldf("check.secret", "is required")
	case cfg.MinAge < 0:
		return nil, spec.Invalid.Fieldf("min_age", "must not be negative")
	}
	producer := Producer{Name: cfg.Producer, Check: Check{
		Endpoint: Endpoint{URL: cfg.CheckURL, Secret: cfg.Secret, SecretHeaders: cfg.SecretHeaders},
		After:    Duration(cfg.CheckAfter), Timeout: Duration(cfg.CheckTimeout), MaxAttempts: cfg.CheckAttempts,
	}}
	if _, err := producer.Resolve(nil); err != nil {
		return nil, err
	}
	if key, err := spec.SigningKey(cfg.PreviousSecret); err != nil || len(key) == 0 && cfg.PreviousSecret != "" {
		return nil, spec.Invalid.Fieldf("previous_secret", `starts with "whsec_", so the rest must be base64`)
	}
	table := cfg.Dialect.markerTable()
	db, err := openDatabase(ctx, pool, cfg.Dialect, cfg.AllowUnflushedCommits, table, cfg.Dialect.tagTable())
	if err != nil {
		return nil, err
	}
	tags, err := db.tags(ctx, barrierTag)
	if err != nil {
		return nil, fmt.Errorf("rmq: read or make the database's tag: %w", err)
	}
	if producer, err = declareProducer(ctx, client, producer, cfg.PreviousSecret); err != nil {
		return nil, fmt.Errorf("rmq: declare producer %s: %w", cfg.Producer, err)
	}
	const into = "rmq_barrier (owner, id, written_at, committed) VALUES (?, ?, ?, %s)"
	b := &BarrierCore{
		markers: dedupTable{
			client: client, db: db, table: table.name, owner: cfg.Producer,
			minAge: cmp.Or(cfg.MinAge, defaultMarkerAge), needed: State.Undecided,
		},
		tags: tags, secrets: Endpoint{Secret: cfg.Secret, PreviousSecret: cfg.PreviousSecret}.SigningSecrets(),
		checkTimeout: producer.Check.Timeout.Std(),
		insertYes:    db.flushing(db.bind("INSERT INTO "+fmt.Sprintf(into, db.inTransactionOnly("1")))) + db.choose(", "+tallyMarker, "", ""),
		insertIfNot:  db.insertIfNew(fmt.Sprintf(into, "0")),
		watch:        commitWatch{added: make(chan struct{}, 1), lasts: min(producer.Check.After.Std(), maxWatch)},
	}
	if err := b.markers.open(ctx); err != nil {
		return nil, err
	}
	b.markers.purgeEvery(cmp.Or(cfg.PurgeEvery, defaultMarkerPurgeEvery), b.Purge)
	return b, nil
}

// declareProducer falls back on the previous secret if the token may not replace it. An operator then declares the new one.
func declareProducer(ctx context.Context, client *Client, producer Producer, previousSecret string) (Producer, error) {
	stored, err := client.DeclareProducer(ctx, producer)
	if errors.Is(err, ErrForbidden) && previousSecret != "" {
		producer.Check.Secret = previousSecret
		return client.DeclareProducer(ctx, producer)
	}
	return stored, err
}

// Purge deletes the markers older than MinAge whose messages the service no longer holds undecided,
// and returns how many.
func (b *BarrierCore) Purge(ctx context.Context) (int, error) { return b.markers.purge(ctx) }
