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

// Sender sends and calls off messages in one transaction. If one of its calls fails, the transaction rolls back
// even when the error is ignored.
type Sender struct {
	send    func(ctx context.Context, m Message) (id string, err error)
	callOff func(ctx context.Context, m Message) error

	mu  sync.Mutex
	err error
}

// Send sends m if and only if the transaction commits, and returns its id.
func (s *Sender) Send(ctx context.Context, m Message) (id string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		id, s.err = s.send(ctx, m)
	}
	return id, s.err
}

// CallOff calls off a delayed message if and only if the transaction commits. It reads only m's ID, and its Queue or Topic.
// The message can still be in an outbox or already in RMQ, but a handler that has started cannot be called back.
func (s *Sender) CallOff(ctx context.Context, m Message) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = s.callOff(ctx, m)
	}
	return s.err
}

// run calls body, and returns nil if the transaction should commit.
// Once ctx has ended it cannot, and COMMIT would only say that the transaction is over.
func (s *Sender) run(ctx context.Context, body func(*Sender) error) error {
	err := body(s)
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(err, s.err, ctx.Err())
}

// Tx is a transaction that can also send messages. [Barrier.Transact] or [Outbox.Transact] ends it.
type Tx struct {
	*sql.Tx
	*Sender
	dialect Dialect

	// lastRows may yet end with an error. ended says why the database has ended the transaction.
	lastRows atomic.Pointer[sql.Rows]
	ended    atomic.Pointer[error]
}

// run calls body, and adds to its error why the database has ended the transaction, if it has.
func (tx *Tx) run(ctx context.Context, body func(*Tx) error) error {
	err := body(tx)
	tx.watchRows(ctx)
	if ended := tx.ended.Load(); ended != nil && !errors.Is(err, *ended) {
		return errors.Join(*ended, err)
	}
	return err
}
