package rmq

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"sync"
	"sync/atomic"
)

// Transaction is an open transaction, such as a *sql.Tx or a gorm.Tx. A pool or a connection is not
// one: what it writes would stay whether or not the caller's work commits.
type Transaction interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	// Commit is never called here.
	Commit() error
}

// Tx is a transaction that can also send messages. [Barrier.Transact] or [Outbox.Transact] ends it.
type Tx struct {
	*sql.Tx
	dialect Dialect
	send    func(ctx context.Context, tx *Tx, m Message) (id string, err error)

	mu      sync.Mutex
	ids     []string // of the barrier's pre-messages
	sendErr error

	// lastRows may yet end with an error. ended says why the database has ended the transaction.
	lastRows atomic.Pointer[sql.Rows]
	ended    atomic.Pointer[error]
}

// Send sends m if and only if the transaction commits, and returns its id. If Send fails, the
// transaction rolls back even when the error is ignored.
func (tx *Tx) Send(ctx context.Context, m Message) (id string, err error) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.sendErr == nil {
		id, tx.sendErr = tx.send(ctx, tx, m)
	}
	return id, tx.sendErr
}

// run calls body, and returns nil if the transaction should commit.
// Once ctx has ended it cannot, and COMMIT would only say that the transaction is over.
func (tx *Tx) run(ctx context.Context, body func(*Tx) error) error {
	err := body(tx)
	tx.watchRows(ctx)
	if ended := tx.ended.Load(); ended != nil && !errors.Is(err, *ended) {
		return errors.Join(*ended, err)
	}
	tx.mu.Lock()
	defer tx.mu.Unlock()
	return cmp.Or(err, tx.sendErr, ctx.Err())
}
