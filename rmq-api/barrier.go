package rmq

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	defaultMarkerAge        = 7 * 24 * time.Hour
	defaultMarkerPurgeEvery = time.Minute
	// tellTimeout bounds the confirm or cancel after a transaction. The check-back makes up for one that is missed.
	tellTimeout = 2 * time.Second
	// askTimeout bounds the search for the outcome of a COMMIT that failed.
	askTimeout = 10 * time.Second
	// markersPerQuery stays under every driver's limit on parameters, and within SQLite's on the parts of a UNION.
	markersPerQuery = 500
	// tallyMarker adds a character to a setting of a PostgreSQL transaction. Going back to a savepoint takes it away again.
	tallyMarker = "set_config('rmq.markers', concat(current_setting('rmq.markers', true), '.'), true)"
)

// BarrierConfig describes a producer and its database.
type BarrierConfig struct {
	DB      *sql.DB
	Dialect Dialect
	// Producer is a name that belongs to this database: all replicas that write to it share the name,
	// and no program with another database uses it.
	Producer string
	// CheckURL is where the service reaches the barrier's http.Handler, on any of those replicas.
	CheckURL string
	// Secret signs the check-backs. One that has been replaced or removed is an ErrConflict, so that no start undoes a rotation.
	Secret string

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
type Barrier struct {
	markers dedupTable
	tags    tags
	secret  string
	// checkTimeout also bounds the handler, whose caller may be gone without a word.
	checkTimeout           time.Duration
	insertYes, insertIfNot string
}

// NewBarrier creates the tables rmq_barrier and rmq_barrier_tag if they are missing, and declares the producer.
// Markers are purged in the background until the client is closed.
func NewBarrier(ctx context.Context, client *Client, cfg BarrierConfig) (*Barrier, error) {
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
		Endpoint: Endpoint{URL: cfg.CheckURL, Secret: cfg.Secret},
		After:    Duration(cfg.CheckAfter), Timeout: Duration(cfg.CheckTimeout), MaxAttempts: cfg.CheckAttempts,
	}}
	if _, err := producer.Resolve(nil); err != nil {
		return nil, err
	}
	table := cfg.Dialect.markerTable()
	db, err := openDatabase(ctx, cfg.DB, cfg.Dialect, cfg.AllowUnflushedCommits, table, cfg.Dialect.tagTable())
	if err != nil {
		return nil, err
	}
	tags, err := db.tags(ctx)
	if err != nil {
		return nil, fmt.Errorf("rmq: read or make the database's tag: %w", err)
	}
	if producer, err = client.DeclareProducer(ctx, producer); err != nil {
		return nil, fmt.Errorf("rmq: declare producer %s: %w", cfg.Producer, err)
	}
	const into = "rmq_barrier (owner, id, written_at, committed) VALUES (?, ?, ?, %s)"
	b := &Barrier{
		markers: dedupTable{
			client: client, db: db, table: table.name, owner: cfg.Producer,
			minAge: cmp.Or(cfg.MinAge, defaultMarkerAge), needed: State.Undecided,
		},
		tags: tags, secret: cfg.Secret, checkTimeout: producer.Check.Timeout.Std(),
		insertYes:   db.flushing(db.bind("INSERT INTO "+fmt.Sprintf(into, db.inTransactionOnly("1")))) + db.choose(", "+tallyMarker, "", ""),
		insertIfNot: db.insertIfNew(fmt.Sprintf(into, "0")),
	}
	if err := b.markers.open(ctx); err != nil {
		return nil, err
	}
	b.markers.purgeEvery(cmp.Or(cfg.PurgeEvery, defaultMarkerPurgeEvery))
	return b, nil
}

// Transact runs body in a transaction, and commits it if body returns nil. Messages that body sends
// with [Tx.Send] are delivered if and only if it commits. Their ids are made here; leave Message.ID empty.
//
// Nil means that the transaction committed, even if the service could not be told: it will ask.
// An error means that it did not, unless the error is [ErrCommitUnknown].
func (b *Barrier) Transact(ctx context.Context, body func(*Tx) error) error {
	return b.TransactWith(ctx, nil, body)
}

// TransactWith is [Barrier.Transact] with transaction options, such as an isolation level.
func (b *Barrier) TransactWith(ctx context.Context, opts *sql.TxOptions, body func(*Tx) error) error {
	sqlTx, err := b.markers.db.begin(ctx, opts)
	if err != nil {
		return err
	}
	defer rollBack(sqlTx) // after a panic, the check-back cancels the messages
	tx := &Tx{Tx: sqlTx.Tx, dialect: b.markers.db.Dialect, send: b.prepare}
	var kept int
	if err = tx.run(ctx, body); err == nil && len(tx.ids) > 0 {
		kept, err = b.keptMarkers(ctx, tx)
	}
	ctx = context.WithoutCancel(ctx)
	if err != nil {
		if sqlTx.Rollback() == nil {
			b.tell(ctx, tx.ids, nil)
		} else if committed, askErr := b.ask(ctx, tellTimeout, tx.ids); askErr == nil { // body may have committed it
			b.tell(ctx, tx.ids, committed)
		}
		return err
	}
	commitErr := sqlTx.Commit()
	if len(tx.ids) == 0 { // there is no marker to ask
		return unknownCommit(commitErr)
	}
	if commitErr == nil && kept == len(tx.ids) {
		b.tell(ctx, tx.ids, func(string) bool { return true })
		return nil
	}
	committed, askErr := b.ask(ctx, askTimeout, tx.ids)
	if askErr != nil {
		return unknownCommit(commitErr)
	}
	b.tell(ctx, tx.ids, committed)
	if slices.ContainsFunc(tx.ids, committed) {
		return nil
	}
	if kept == 0 { // a commit would have left no marker either
		return unknownCommit(commitErr)
	}
	return commitErr
}

// Purge deletes the markers older than MinAge whose messages the service no longer holds undecided,
// and returns how many.
func (b *Barrier) Purge(ctx context.Context) (int, error) { return b.markers.purge(ctx) }

// prepare inserts the marker first. A check-back that came before the marker would find nothing to wait for.
func (b *Barrier) prepare(ctx context.Context, tx *Tx, m Message) (string, error) {
	switch {
	case m.ID != "":
		return "", spec.Invalid.Fieldf("id", "must be empty: a barrier makes a fresh one for each transaction; use key for your own")
	case m.Producer != "" && m.Producer != b.markers.owner:
		return "", spec.Invalid.Fieldf("producer", "must be empty or the barrier's own")
	}
	m.ID, m.Producer = b.tags.newID(), b.markers.owner
	if _, err := tx.ExecContext(ctx, b.insertYes, b.markers.storedOwner, m.ID, time.Now().UnixMilli()); err != nil {
		return "", fmt.Errorf("rmq: insert the marker: %w", err)
	}
	tx.ids = append(tx.ids, m.ID)
	_, err := b.markers.client.Prepare(ctx, m)
	return m.ID, err
}

// keptMarkers counts the markers that a COMMIT would now store. Going back to a savepoint has undone the others.
func (b *Barrier) keptMarkers(ctx context.Context, tx *Tx) (kept int, err error) {
	kept, err = b.countMarkers(ctx, tx)
	switch {
	case errors.Is(err, sql.ErrTxDone): // body has ended it, and the stored markers say how
		return 0, nil
	case err != nil:
		return 0, fmt.Errorf("rmq: count the transaction's markers: %w", err)
	case kept < len(tx.ids) && tx.hasEnded(ctx):
		return 0, unknownCommit(errEndedEarly)
	}
	return kept, nil
}

// countMarkers must not conflict with other transactions under SERIALIZABLE. So on PostgreSQL it reads no table,
// and on MySQL it looks up each key by itself: for a list, MySQL may scan and lock other transactions' markers.
func (b *Barrier) countMarkers(ctx context.Context, tx *Tx) (total int, err error) {
	if tx.dialect == Postgres {
		err = tx.Tx.QueryRowContext(ctx, "SELECT length(concat(current_setting('rmq.markers', true)))").Scan(&total)
		return total, err
	}
	const one = "SELECT 1 FROM rmq_barrier WHERE owner = ? AND id = ? AND committed = 1"
	for chunk := range slices.Chunk(tx.ids, markersPerQuery) {
		var args []any
		for _, id := range chunk {
			args = append(args, b.markers.storedOwner, id)
		}
		var found int
		query := "SELECT COUNT(*) FROM (" + one + strings.Repeat(" UNION ALL "+one, len(chunk)-1) + ") kept"
		if err := tx.Tx.QueryRowContext(ctx, query, args...).Scan(&found); err != nil {
			return 0, err
		}
		total += found
	}
	return total, nil
}

// ask learns from the markers which of these messages committed.
func (b *Barrier) ask(ctx context.Context, timeout time.Duration, ids []string) (committed func(id string) bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	yes := make(map[string]bool, len(ids))
	for _, id := range ids {
		if yes[id], err = b.decide(ctx, id); err != nil {
			return nil, err
		}
	}
	return func(id string) bool { return yes[id] }, nil
}

// decide reports whether the transaction that sent id committed, and waits if it is still open.
// It always writes before it reads: a bare read could see an uncommitted marker, or a lagging replica.
func (b *Barrier) decide(ctx context.Context, id string) (bool, error) {
	db, producer := b.markers.db, b.markers.storedOwner
	var committed int
	err := persist(ctx, 0, func() error {
		id, err := b.markers.storedID(ctx, id)
		if err != nil {
			return err
		}
		err = db.inTx(ctx, func(tx *sql.Tx) error {
			if _, err := tx.ExecContext(ctx, b.insertIfNot, producer, id, time.Now().UnixMilli()); err != nil {
				return err
			}
			return tx.QueryRowContext(ctx, db.bind("SELECT committed FROM rmq_barrier WHERE owner = ? AND id = ?"), producer, id).Scan(&committed)
		})
		if err != nil {
			return err
		}
		return b.markers.renew(ctx, id) // either marker must outlast a crash before anyone hears of it
	})
	return committed == 1, err
}

// tell confirms the messages that committed and cancels the rest. A nil committed means none did.
func (b *Barrier) tell(ctx context.Context, ids []string, committed func(id string) bool) {
	if len(ids) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, tellTimeout)
	defer cancel()
	ops := make([]Op, len(ids))
	for i, id := range ids {
		if ops[i] = CancelOp(id); committed != nil && committed(id) {
			ops[i] = ConfirmOp(id)
		}
	}
	client := b.markers.client
	results := make([]Result, 1)
	if len(ops) == 1 { // it can share a request with other transactions'
		results[0].Receipt, results[0].Err = client.do(ctx, ops[0])
	} else {
		results, _ = client.Batch(ctx, ops...)
	}
	for i, result := range results {
		// There is nothing to cancel when the pre-send was refused.
		if result.Err != nil && (ops[i].kind == opConfirm || !errors.Is(result.Err, ErrNotFound)) {
			client.log.Warn("rmq: the service did not take a transaction's outcome; a check-back decides the message unless it is decided",
				"id", result.ID, "committed", ops[i].kind == opConfirm, "error", result.Err)
		}
	}
}
