package sdk_test

import (
	"context"
	"database/sql"
	"os"
	"strings"
	"testing"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
)

// A test is written once, over the types of this file. variant_sql_test.go and variant_pgx_test.go adapt the drivers to them.

// variant is a kind of database, and the driver that the helpers use on it.
type variant struct {
	Kind daltest.Kind
	Pgx  bool
	// Pooled, if set, is pgx's query mode on the way through a PgBouncer.
	Pooled string
}

var (
	onPostgres = variant{Kind: daltest.Postgres}
	onMySQL    = variant{Kind: daltest.MySQL}
	onSQLite   = variant{Kind: daltest.SQLite}
	onPgx      = variant{Kind: daltest.Postgres, Pgx: true}

	allVariants      = append([]variant{onPostgres, onMySQL, onSQLite, onPgx}, pooledVariants(strings.Fields(os.Getenv("RMQ_TEST_POOLED"))...)...)
	postgresVariants = []variant{onPostgres, onPgx}
)

// pooledVariants returns both drivers in each query mode.
func pooledVariants(modes ...string) (variants []variant) {
	for _, mode := range modes {
		variants = append(variants, variant{Kind: daltest.Postgres, Pooled: mode}, variant{Kind: daltest.Postgres, Pgx: true, Pooled: mode})
	}
	return variants
}

func (v variant) String() string {
	name := string(v.Kind)
	if v.Pgx {
		name = "pgx"
	}
	if v.Pooled != "" {
		name += "_pooled_" + v.Pooled
	}
	return name
}

// eachVariant runs a parallel subtest for each variant.
func eachVariant(t *testing.T, variants []variant, test func(*testing.T, variant)) {
	for _, v := range variants {
		t.Run(v.String(), func(t *testing.T) {
			t.Parallel()
			test(t, v)
		})
	}
}

// pool is an application's connections, with the helpers' constructors for its driver.
type pool interface {
	// begin starts a transaction of the caller's own.
	begin(context.Context) (transaction, error)
	newBarrier(context.Context, *rmq.Client, rmq.BarrierConfig) (*anyBarrier, error)
	newOutbox(context.Context, *rmq.Client, rmq.OutboxConfig) (*anyOutbox, error)
	newInbox(context.Context, *rmq.Client, rmq.InboxConfig) (*anyInbox, error)
	inUse() int
	// dropIdle forgets connections that may have broken.
	dropIdle()
}

type transaction interface {
	exec(ctx context.Context, statement string) error
	scan(ctx context.Context, query string, into ...any) error
	commit(context.Context) error
	rollback(context.Context) error
}

// sendingTx is the transaction of a Transact.
type sendingTx struct {
	transaction
	*rmq.Sender
}

// transactor is a barrier or an outbox.
type transactor interface {
	Transact(context.Context, func(*sendingTx) error) error
	TransactSerializably(context.Context, func(*sendingTx) error) error
	Add(context.Context, transaction, rmq.Message) (id string, err error)
	CallOff(context.Context, transaction, rmq.Message) error
}

type (
	txHandler      func(context.Context, transaction, *rmq.Delivery) error
	txBatchHandler func(context.Context, transaction, []*rmq.Delivery) error
)

// receiver is the part of an inbox that depends on its driver.
type receiver interface {
	Handler(txHandler) rmq.Handler
	BatchHandler(txBatchHandler) rmq.BatchHandler
	Claim(context.Context, transaction, *rmq.Delivery) (first bool, err error)
}

// Each core lies one level deeper, so that the driver's methods hide those of the same name.
type (
	barrierCore struct{ *rmq.BarrierCore }
	outboxCore  struct{ *rmq.OutboxCore }
	inboxCore   struct{ *rmq.InboxCore }

	anyBarrier struct {
		barrierCore
		transactor
	}
	anyOutbox struct {
		outboxCore
		transactor
	}
	anyInbox struct {
		inboxCore
		receiver
	}
)

// inOwnTx runs body in a transaction that no helper has begun, and commits it if body returns nil.
func inOwnTx(ctx context.Context, on pool, body func(transaction) error) error {
	tx, err := on.begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = tx.rollback(ctx) }()
	if err := body(tx); err != nil {
		return err
	}
	return tx.commit(ctx)
}

var serializable = &sql.TxOptions{Isolation: sql.LevelSerializable}
