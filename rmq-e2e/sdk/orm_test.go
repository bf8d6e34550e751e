package sdk_test

import (
	"cmp"
	"context"
	"database/sql"
	"reflect"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/mysqldialect"
	"github.com/uptrace/bun/dialect/pgdialect"
	"github.com/uptrace/bun/dialect/sqlitedialect"
	"github.com/uptrace/bun/schema"
	gormmysql "gorm.io/driver/mysql"
	gormpostgres "gorm.io/driver/postgres"
	"gorm.io/gorm"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// Both ORMs derive the tables' names from these.
type (
	Payment struct{ ID, Amount int64 }
	Credit  struct{ ID, Amount int64 }
)

// orm holds the two recipes of docs/exactly-once.md.
type orm struct {
	// insert writes a row in a helper's transaction.
	insert func(ctx context.Context, tx gorm.ConnPool, row any) error
	// payWithOutbox begins the transaction itself, and ends it as outcome says.
	payWithOutbox func(ctx context.Context, outbox *rmq.Outbox, payment *Payment, m rmq.Message, outcome error) error
}

func TestORMsShareTheHelpersTransactions(t *testing.T) {
	t.Parallel()
	t.Run("bun", func(t *testing.T) {
		t.Parallel()
		harness.Each(t, func(t *testing.T, kind daltest.Kind) {
			a := newApp(shared(t), variant{Kind: kind})
			useORM(a, withBun(a))
		})
	})
	for _, kind := range []daltest.Kind{daltest.Postgres, daltest.MySQL} { // GORM's SQLite driver compiles SQLite from C
		t.Run("GORM/"+string(kind), func(t *testing.T) {
			t.Parallel()
			a := newApp(shared(t), variant{Kind: kind})
			useORM(a, withGORM(a))
		})
	}
}

func TestOutboxAddCompilesWithNoPool(t *testing.T) {
	t.Parallel()
	parameter := reflect.TypeOf(new(rmq.Outbox).Add).In(1)
	require.True(t, reflect.TypeFor[*sql.Tx]().AssignableTo(parameter))
	for _, pool := range []reflect.Type{
		reflect.TypeFor[*sql.DB](), reflect.TypeFor[*sql.Conn](), reflect.TypeFor[*bun.DB](), reflect.TypeFor[bun.IDB](), reflect.TypeFor[gorm.ConnPool](),
	} {
		require.False(t, pool.AssignableTo(parameter), pool.String())
	}
}

func withBun(a *app) orm {
	bunDB := bun.NewDB(a.db, map[rmq.Dialect]schema.Dialect{
		rmq.Postgres: pgdialect.New(), rmq.MySQL: mysqldialect.New(), rmq.SQLite: sqlitedialect.New(),
	}[a.dialect])
	return orm{
		insert: func(ctx context.Context, tx gorm.ConnPool, row any) error {
			return failure(bunDB.NewInsert().Model(row).Conn(tx).Exec(ctx))
		},
		payWithOutbox: func(ctx context.Context, outbox *rmq.Outbox, payment *Payment, m rmq.Message, outcome error) error {
			return bunDB.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
				return cmp.Or(failure(tx.NewInsert().Model(payment).Exec(ctx)), failure(outbox.Add(ctx, tx.Tx, m)), outcome)
			})
		},
	}
}

func on(ctx context.Context, db *gorm.DB, tx gorm.ConnPool) *gorm.DB {
	session := db.Session(&gorm.Session{Context: ctx, SkipDefaultTransaction: true})
	session.Statement.ConnPool = tx
	return session
}

func withGORM(a *app) orm {
	dialector := gormpostgres.New(gormpostgres.Config{Conn: a.db})
	if a.dialect == rmq.MySQL {
		dialector = gormmysql.New(gormmysql.Config{Conn: a.db})
	}
	gormDB, err := gorm.Open(dialector)
	require.NoError(a, err)
	return orm{
		insert: func(ctx context.Context, tx gorm.ConnPool, row any) error {
			return on(ctx, gormDB, tx).Create(row).Error
		},
		payWithOutbox: func(ctx context.Context, outbox *rmq.Outbox, payment *Payment, m rmq.Message, outcome error) error {
			return gormDB.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
				return cmp.Or(tx.Create(payment).Error, failure(outbox.Add(ctx, tx.Statement.ConnPool.(gorm.Tx), m)), outcome)
			})
		},
	}
}

// useORM rolls each kind of transaction back once, which leaves a row behind if the ORM wrote outside it.
func useORM(a *app, o orm) {
	ctx, barrier := a.Context(), &rmq.Barrier{BarrierCore: a.barrier(a.Client, rmq.BarrierConfig{}).BarrierCore}
	outbox := &rmq.Outbox{OutboxCore: a.outbox(a.Client).OutboxCore}
	message := func(payment string) rmq.Message { return rmq.Message{Queue: a.queue, Body: []byte(payment)} }
	for _, outcome := range []error{errChangedMind, nil} {
		require.Equal(a, outcome, barrier.Transact(ctx, func(tx *rmq.Tx) error {
			return cmp.Or(o.insert(ctx, tx, &Payment{1, 100}), failure(tx.Send(ctx, message("1"))), outcome)
		}))
		require.Equal(a, outcome, o.payWithOutbox(ctx, outbox, &Payment{2, 100}, message("2"), outcome))
	}
	a.Background(outbox.Relay)
	a.awaitEmptyOutbox()

	inbox := &rmq.Inbox{InboxCore: a.inbox(rmq.InboxConfig{}).InboxCore}
	for _, d := range a.PullExactly(a.queue, 2) {
		for _, outcome := range []error{errChangedMind, nil, nil} {
			require.Equal(a, outcome, inbox.Handler(func(ctx context.Context, tx *sql.Tx, d *rmq.Delivery) error {
				id, err := strconv.ParseInt(string(d.Body), 10, 64)
				return cmp.Or(err, o.insert(ctx, tx, &Credit{id, 100}), outcome)
			})(ctx, d))
		}
	}
	require.Equal(a, []string{"1", "2"}, a.column("SELECT id FROM payments ORDER BY id"))
	require.Equal(a, []string{"1", "2"}, a.column("SELECT id FROM credits ORDER BY id"))
}
