package sdk_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	kitex "github.com/cloudwego/kitex/client"
	"github.com/cloudwego/kitex/pkg/endpoint"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// addAndUndo pays three times: in a transaction that rolls back, behind a savepoint that does, and for good.
func (a *app) addAndUndo(through transactor) (undone []string, kept string) {
	ctx := a.Context()
	add := func(tx transaction, payment int) string {
		id, err := payByAdd(ctx, through, tx, a.queue, payment)
		require.NoError(a, err)
		return id
	}
	require.Equal(a, errChangedMind, a.inOwnTx(func(tx transaction) error {
		undone = append(undone, add(tx, 1))
		return errChangedMind
	}))
	require.NoError(a, a.inOwnTx(func(tx transaction) error {
		require.NoError(a, tx.exec(ctx, "SAVEPOINT second"))
		undone = append(undone, add(tx, 2))
		require.NoError(a, tx.exec(ctx, "ROLLBACK TO SAVEPOINT second"))
		kept = add(tx, 3)
		a.requireDelivered()
		return nil
	}))
	require.Equal(a, []string{"3"}, a.column("SELECT id FROM payments"))
	return undone, kept
}

func TestOutboxAddFollowsTheCallersTransaction(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		outbox := a.outbox(a.Client)
		a.Background(outbox.Relay)
		undone, kept := a.addAndUndo(outbox)
		a.awaitEmptyOutbox()
		a.requireDelivered(kept)
		require.Empty(t, a.State(undone[0])+a.State(undone[1]))
	})
}

func TestBarrierAddConfirmsOnlyWhatCommittedAndNeedsNoCheckBack(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		p := a.barrier(a.Client, rmq.BarrierConfig{})
		undone, kept := a.addAndUndo(p)
		a.requireDelivered(kept)
		a.RequireState(rmq.Prepared, undone...)
		require.Zero(t, p.checks.Load())
	})
}

func TestBarrierAddLeavesARollbackToTheCheckBack(t *testing.T) {
	onEachVariant(t, func(_ *testing.T, a *app) {
		undone, kept := a.addAndUndo(a.barrier(a.Client, rmq.BarrierConfig{CheckAfter: moment}))
		a.Await(rmq.Cancelled, undone...)
		a.requireDelivered(kept)
	})
}

func TestBarrierAddKeepsTheOrderOfTransactionsThatFollowEachOther(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		p, queue := a.barrier(a.Client, rmq.BarrierConfig{}), a.Declare(rmq.Queue{Target: harness.PullTarget, Ordered: true})
		consumer := a.Consume(queue, nil)
		ids := make([]string, 20)
		for i := range ids {
			require.NoError(t, a.inOwnTx(func(tx transaction) (err error) {
				ids[i], err = p.Add(t.Context(), tx, rmq.Message{Queue: queue, Key: "account", Body: fmt.Append(nil, i)})
				return err
			}))
		}
		a.Await(rmq.Done, ids...)
		require.Equal(t, ids, consumer.IDs())
	})
}

func TestInboxClaimHoldsOnlyIfTheCallerCommits(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		ctx, inbox := t.Context(), a.inbox(rmq.InboxConfig{})
		handle := claiming(a.pool, inbox, credit)
		require.Equal(t, errChangedMind, claiming(a.pool, inbox, creditThen(func() error { return errChangedMind }))(ctx, copyOf("a")))
		require.Zero(t, a.count("credits")+a.count("rmq_inbox"))

		require.NoError(t, handle(ctx, copyOf("a")))
		a.age("rmq_inbox")
		require.NoError(t, handle(ctx, copyOf("a")))
		require.Zero(t, must(inbox.Purge(ctx)), "a repeat starts its row's age again")
		require.NoError(t, inbox.Handler(credit)(ctx, copyOf("a")))
		require.Equal(t, 1, a.count("credits"))

		require.ErrorIs(t, handle(ctx, copyOf("a\x00b")), rmq.ErrInvalid)
		for range 2 { // direct messages have no id, and are not copies of each other
			require.NoError(t, handle(ctx, copyOf("")))
		}
		require.Equal(t, []int{3, 1}, []int{a.count("credits"), a.count("rmq_inbox")})
	})
}

func TestInboxClaimWaitsForASimultaneousCopy(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		inbox := a.inbox(rmq.InboxConfig{})
		for i, first := range []error{nil, errChangedMind} {
			d, result := copyOf(fmt.Sprint(i)), make(chan error, 1)
			require.Equal(t, first, claiming(a.pool, inbox, func(ctx context.Context, tx transaction, _ *rmq.Delivery) error {
				require.NoError(t, credit(ctx, tx, d))
				go func() { result <- claiming(a.pool, inbox, credit)(ctx, d) }()
				awaitBlocked(a, 1, result)
				return first
			})(t.Context(), d))
			require.NoError(t, harness.Receive(a, result))
			require.Equal(t, i+1, a.count("credits"))
		}
	})
}

func TestNoConfirmOvertakesThatOfAnAddWhichTheServiceMissed(t *testing.T) {
	t.Parallel()
	a := newApp(shared(t), onPostgres)
	queue, missed := a.Declare(rmq.Queue{Target: harness.PullTarget, Ordered: true}), make(chan struct{})
	var first atomic.Pointer[string]
	var away atomic.Bool
	p := a.barrier(a.ClientWith(func(cfg *rmq.Config) {
		cfg.Logger = slog.New(slog.NewTextHandler(writerFunc(sync.OnceFunc(func() { close(missed) })), nil))
		cfg.KitexOptions = []kitex.Option{kitex.WithMiddleware(func(next endpoint.Endpoint) endpoint.Endpoint {
			return func(ctx context.Context, request, response any) error {
				if args, ok := request.(*rmqpb.RmqServiceBatchArgs); ok && away.Load() && slices.ContainsFunc(args.Request.Items, func(item *rmqpb.BatchItem) bool {
					return item.ConfirmAndSendMessage != nil && item.ConfirmAndSendMessage.MessageId == *first.Load()
				}) {
					return errChangedMind
				}
				return next(ctx, request, response)
			}
		})}
	}), rmq.BarrierConfig{CheckAfter: time.Hour})
	consumer, m := a.Consume(queue, nil), rmq.Message{Queue: queue, Key: "account", Body: []byte("x")}

	require.NoError(t, a.inOwnTx(func(tx transaction) error {
		id, err := p.Add(t.Context(), tx, m)
		first.Store(&id)
		away.Store(true)
		return err
	}))
	harness.Receive(t, missed)
	var second string
	require.NoError(t, p.Transact(t.Context(), func(tx *sendingTx) (err error) { second, err = tx.Send(t.Context(), m); return err }))
	away.Store(false)
	a.Await(rmq.Done, *first.Load(), second)
	require.Equal(t, []string{*first.Load(), second}, consumer.IDs())
}

// writerFunc is called for each line of a log.
type writerFunc func()

func (f writerFunc) Write(line []byte) (int, error) {
	f()
	return len(line), nil
}
