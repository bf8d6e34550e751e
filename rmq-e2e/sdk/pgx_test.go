package sdk_test

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/rmqpgx"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func TestTheSDKBringsNoDatabaseDriver(t *testing.T) {
	t.Parallel()
	module, err := os.ReadFile(filepath.Join(servertest.Root(), "rmq-api", "go.mod"))
	require.NoError(t, err)
	require.NotRegexp(t, "jackc|lib/pq|mysql|sqlite", string(module))
}

func TestPgxHelpersAddNoRoundTrip(t *testing.T) {
	t.Parallel()
	a := newApp(shared(t), onPgx)
	a.migrate(a.dialect.DDL())
	faulty, wire := a.faulty()
	outbox, inbox := faulty.outbox(nil), faulty.inbox(rmq.InboxConfig{})
	for name, work := range map[string]func(n int){
		"outbox": func(n int) { a.mustPay(outbox, n) },
		"inbox":  func(n int) { require.NoError(t, inbox.Handler(credit)(t.Context(), copyOf(fmt.Sprint(n)))) },
		"batch": func(int) {
			first := func(ctx context.Context, tx transaction, batch []*rmq.Delivery) error {
				return credit(ctx, tx, batch[0])
			}
			require.NoError(t, cmp.Or(inbox.BatchHandler(first)(t.Context(), []*rmq.Delivery{copyOf(rmq.NewID()), copyOf(rmq.NewID())})...))
		},
	} {
		work(1) // prepares the statements
		before := wire.roundTrips.Load()
		work(2)
		require.EqualValues(t, 3, wire.roundTrips.Load()-before, name)
	}
}

// pgxWays are the ways to write payment 2 through a pgx.Tx.
func pgxWays(ctx context.Context) map[string]func(pgx.Tx) error {
	const insert = "INSERT INTO payments VALUES (2, 0)"
	return map[string]func(pgx.Tx) error{
		"Exec":     func(tx pgx.Tx) error { return failure(tx.Exec(ctx, insert)) },
		"QueryRow": func(tx pgx.Tx) error { return tx.QueryRow(ctx, insert+" RETURNING id").Scan(new(int)) },
		"Query": func(tx pgx.Tx) error {
			rows, _ := tx.Query(ctx, insert+" RETURNING id") // the rows have its error
			return failure(pgx.CollectRows(rows, pgx.RowTo[int]))
		},
		"Prepare": func(tx pgx.Tx) error {
			return cmp.Or(failure(tx.Prepare(ctx, "pay", insert)), failure(tx.Exec(ctx, "pay")))
		},
		"SendBatch": func(tx pgx.Tx) error {
			batch := &pgx.Batch{}
			batch.Queue(insert)
			return tx.SendBatch(ctx, batch).Close()
		},
		"CopyFrom": func(tx pgx.Tx) error {
			return failure(tx.CopyFrom(ctx, pgx.Identifier{"payments"}, []string{"id", "amount"}, pgx.CopyFromRows([][]any{{2, 0}})))
		},
		"Conn": func(tx pgx.Tx) error { return failure(tx.Conn().Exec(ctx, insert)) },
		"Begin": func(tx pgx.Tx) error {
			return pgx.BeginFunc(ctx, tx, func(nested pgx.Tx) error { return failure(nested.Exec(ctx, insert)) })
		},
		"LargeObjects": func(tx pgx.Tx) error {
			objects := tx.LargeObjects()
			return cmp.Or(failure(objects.Create(ctx, 0)), failure(tx.Exec(ctx, insert)))
		},
	}
}

func TestPgxEveryWayToWriteSharesTheTransactionInEveryMode(t *testing.T) {
	t.Parallel()
	for _, mode := range []pgx.QueryExecMode{
		pgx.QueryExecModeCacheStatement, pgx.QueryExecModeCacheDescribe, pgx.QueryExecModeDescribeExec, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol,
	} {
		t.Run(mode.String(), func(t *testing.T) {
			t.Parallel()
			a := newApp(shared(t), onPgx).withPgx(func(cfg *pgxpool.Config) { cfg.MaxConns, cfg.ConnConfig.DefaultQueryExecMode = 1, mode })
			ctx, outbox, inbox := t.Context(), a.outbox(a.Client), a.inbox(rmq.InboxConfig{})
			m := rmq.Message{Queue: a.queue, Body: []byte("\x00\xff'$1"), Headers: map[string]string{"a": "'"}}
			requireWritten := func(way string, outcome error, rows int) {
				want := []int{0, 0}
				if outcome == nil {
					want = []int{1, rows}
				}
				require.Equal(t, want, []int{a.count("payments"), a.count("rmq_outbox") + a.count("rmq_inbox")}, way)
				a.exec("DELETE FROM payments; DELETE FROM rmq_outbox; DELETE FROM rmq_inbox")
			}
			for way, write := range pgxWays(ctx) {
				if way == "Prepare" && mode == pgx.QueryExecModeSimpleProtocol { // which has no prepared statements
					continue
				}
				for _, outcome := range []error{errChangedMind, nil} {
					require.Equal(t, outcome, outbox.Transact(ctx, func(tx *sendingTx) error {
						return cmp.Or(failure(tx.Send(ctx, m)), write(tx.onPgx()), failure(tx.Send(ctx, m)), outcome)
					}), way)
					requireWritten(way, outcome, 2)
					// A direct message has no row, so BEGIN is still pending when its handler starts.
					for rows, id := range []string{"", "stored"} {
						require.Equal(t, outcome, inbox.Handler(func(_ context.Context, tx transaction, _ *rmq.Delivery) error {
							return cmp.Or(write(tx.(pgxTx).native), outcome)
						})(ctx, copyOf(id)), way)
						requireWritten(way, outcome, rows)
					}
				}
			}

			p := a.barrier(a.Client, rmq.BarrierConfig{})
			ids := append(a.add(outbox, m), a.mustPay(p, 1))
			require.NoError(t, a.inOwnTx(func(tx transaction) error {
				id, err := p.Add(ctx, tx, m)
				ids = append(ids, id)
				return err
			}))
			a.Background(outbox.Relay)
			a.awaitEmptyOutbox()
			a.requireDelivered(ids...)
			require.NoError(t, cmp.Or(inbox.BatchHandler(oneByOne(credit))(ctx, []*rmq.Delivery{copyOf("a"), copyOf("b'"), copyOf("a")})...))
			require.Equal(t, 2, a.count("credits"))
			a.age("rmq_inbox")
			require.Equal(t, 2, must(inbox.Purge(ctx)))
		})
	}
}

func TestPgxNestedTransactionTakesBackOnlyItsOwnMessages(t *testing.T) {
	t.Parallel()
	a := newApp(shared(t), onPgx)
	ctx, outbox := t.Context(), a.outbox(a.Client)
	a.Background(outbox.Relay)
	for _, through := range []transactor{outbox, a.barrier(a.Client, rmq.BarrierConfig{})} {
		var kept []string
		require.NoError(t, through.Transact(ctx, func(tx *sendingTx) error {
			send := func() string { return must(tx.Send(ctx, rmq.Message{Queue: a.queue, Body: []byte("x")})) }
			kept = append(kept, send())
			nested := must(tx.onPgx().Begin(ctx))
			send()
			require.NoError(t, nested.Rollback(ctx))
			nested = must(tx.onPgx().Begin(ctx))
			kept = append(kept, send())
			require.NoError(t, nested.Commit(ctx))

			conn := tx.onPgx().Conn()
			require.NoError(t, failure(conn.Exec(ctx, "SAVEPOINT unseen")))
			send()
			require.NoError(t, failure(conn.Exec(ctx, "ROLLBACK TO unseen")))
			kept = append(kept, send())
			return nil
		}))
		a.awaitEmptyOutbox()
		a.requireDelivered(kept...)
	}
}

func TestPgxIgnoredErrorIsAKnownRollback(t *testing.T) {
	t.Parallel()
	a := newApp(shared(t), onPgx).withOneConnection()
	ctx, outbox := t.Context(), a.outbox(nil)
	for _, through := range []transactor{outbox, a.barrier(a.Client, rmq.BarrierConfig{})} {
		for name, last := range map[string]func(*sendingTx){
			"before COMMIT": func(tx *sendingTx) { _ = tx.exec(ctx, "SELECT 1/0") },
			"through Conn":  func(tx *sendingTx) { _, _ = tx.onPgx().Conn().Exec(ctx, "SELECT 1/0") },
			"before a send": func(tx *sendingTx) {
				_ = tx.exec(ctx, "SELECT 1/0")
				_, _ = tx.Send(ctx, rmq.Message{Queue: a.queue, Body: []byte("x")})
			},
		} {
			_, err := a.pay(through, 1, func(tx *sendingTx) error { last(tx); return nil })
			require.Error(t, err, name)
			require.NotErrorIs(t, err, rmq.ErrCommitUnknown, name)
		}
	}
	a.exec("ALTER TABLE rmq_outbox ADD CHECK (queue = 'no other')")
	_, err := a.pay(outbox, 1, commit)
	require.ErrorContains(t, err, "check constraint")
	require.NotErrorIs(t, err, rmq.ErrCommitUnknown, "a row that is refused on its way with COMMIT")
	require.Zero(t, a.count("payments")+a.count("rmq_outbox"))
	a.requireDelivered()
}

func TestPgxCallWhoseContextHasEndedFailsAlone(t *testing.T) {
	t.Parallel()
	a := newApp(shared(t), onPgx)
	ctx, outbox, inbox := t.Context(), a.outbox(nil), a.inbox(rmq.InboxConfig{})
	ended, cancel := context.WithCancel(ctx)
	cancel()
	ways := pgxWays(ended)
	for way, write := range ways {
		require.NoError(t, outbox.Transact(ctx, func(tx *sendingTx) error {
			defer func() { require.ErrorIs(t, write(tx.onPgx()), context.Canceled, way) }()
			return failure(tx.Send(ctx, rmq.Message{Queue: a.queue, Body: []byte("x")}))
		}), way)
		require.NoError(t, inbox.Handler(func(ctx context.Context, tx transaction, d *rmq.Delivery) error {
			require.ErrorIs(t, write(tx.(pgxTx).native), context.Canceled, way)
			return credit(ctx, tx, d)
		})(ctx, copyOf(way)), way)
	}
	require.Equal(t, []int{len(ways), len(ways), 0}, []int{a.count("rmq_outbox"), a.count("credits"), a.count("payments")})
}

func TestPgxTransactionThatHasEndedReachesNoConnection(t *testing.T) {
	t.Parallel()
	a := newApp(shared(t), onPgx)
	var kept pgx.Tx
	require.NoError(t, a.outbox(nil).Transact(t.Context(), func(tx *sendingTx) error { kept = tx.onPgx(); return nil }))
	for way, write := range pgxWays(t.Context()) {
		switch way {
		case "Conn": // as in pgx, it is the caller's to let go
		case "LargeObjects":
			require.PanicsWithError(t, pgx.ErrTxClosed.Error(), func() { _ = write(kept) })
		default:
			require.ErrorIs(t, write(kept), pgx.ErrTxClosed, way)
		}
	}
}

func TestPgxTransactionOptionsApply(t *testing.T) {
	t.Parallel()
	a := newApp(shared(t), onPgx).withOneConnection()
	ctx := t.Context()
	outbox := must(rmqpgx.NewOutbox(ctx, nil, a.pool.(pgxPool).Pool, rmq.OutboxConfig{}))
	const query = "SELECT concat_ws(' ', current_setting('transaction_isolation'), current_setting('transaction_read_only'), current_setting('transaction_deferrable'))"
	for want, opts := range map[string]pgx.TxOptions{
		"read committed off off":  {},
		"repeatable read off off": {IsoLevel: pgx.RepeatableRead},
		"serializable on on":      {IsoLevel: pgx.Serializable, AccessMode: pgx.ReadOnly, DeferrableMode: pgx.Deferrable},
		"serializable off off":    {BeginQuery: "START TRANSACTION ISOLATION LEVEL SERIALIZABLE", CommitQuery: "INSERT INTO payments VALUES (1, 1); COMMIT"},
	} {
		var got string
		err := outbox.TransactWith(ctx, opts, func(tx *rmqpgx.Tx) error {
			return cmp.Or(tx.QueryRow(ctx, query).Scan(&got), failure(tx.Send(ctx, rmq.Message{Queue: a.queue, Body: []byte("x")})))
		})
		require.Equal(t, want, got)
		require.Equal(t, opts.AccessMode == pgx.ReadOnly, err != nil, err)
		require.NotErrorIs(t, err, rmq.ErrCommitUnknown)
	}
	require.Equal(t, []int{1, 3}, []int{a.count("payments"), a.count("rmq_outbox")})
}

func TestInboxTransactionOptionsApply(t *testing.T) {
	t.Parallel()
	eachVariant(t, postgresVariants, func(t *testing.T, v variant) {
		a := newApp(shared(t), v)
		for opts, want := range map[sql.TxOptions]string{
			{}:                                   "read committed off",
			{Isolation: sql.LevelRepeatableRead}: "repeatable read off",
			{Isolation: sql.LevelSnapshot}:       "repeatable read off",
			{Isolation: sql.LevelSerializable}:   "serializable off",
			{ReadOnly: true}:                     "read committed on",
		} {
			d := copyOf(rmq.NewID())
			if opts.ReadOnly {
				d.ID = ""
			}
			var got string
			require.NoError(t, a.inbox(rmq.InboxConfig{TxOptions: &opts}).Handler(func(ctx context.Context, tx transaction, _ *rmq.Delivery) error {
				return tx.scan(ctx, "SELECT current_setting('transaction_isolation') || ' ' || current_setting('transaction_read_only')", &got)
			})(t.Context(), d))
			require.Equal(t, want, got)
		}
	})
}
