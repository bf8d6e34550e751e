package sdk_test

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/rmqpgx"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func copyOf(id string) *rmq.Delivery { return &rmq.Delivery{ID: id, Body: []byte("1, 100")} }

// creditThen writes the credit, and then ends as last says.
func creditThen(last func() error) txHandler {
	return func(ctx context.Context, tx transaction, d *rmq.Delivery) error {
		if err := credit(ctx, tx, d); err != nil {
			return err
		}
		return last()
	}
}

func TestInboxEffectAndIDCommitTogether(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		a.migrate(a.dialect.DDL())
		faulty, faults := a.faulty()
		ctx, inbox, d := t.Context(), faulty.inbox(rmq.InboxConfig{}), copyOf("a")

		require.Equal(t, errChangedMind, inbox.Handler(creditThen(func() error { return errChangedMind }))(ctx, d))
		require.Panics(t, func() { _ = inbox.Handler(creditThen(func() error { panic("bug") }))(ctx, d) })
		faults.loseReply(driver.Tx.Rollback)
		requireLostReply(t, inbox.Handler(credit)(ctx, d))
		require.Zero(t, a.count("credits")+a.count("rmq_inbox"))

		faults.loseReply(driver.Tx.Commit)
		requireLostReply(t, inbox.Handler(credit)(ctx, d))
		require.NoError(t, inbox.Handler(credit)(ctx, d))
		require.Equal(t, 1, a.count("credits"))
	})
}

func TestInboxSimultaneousCopiesHaveOneEffect(t *testing.T) {
	onEachVariant(t, func(_ *testing.T, a *app) { simultaneousCopies(a, nil) })
}

func TestInboxWaitingCopyTakesOverFromAFailedOne(t *testing.T) {
	onEachVariant(t, func(_ *testing.T, a *app) { simultaneousCopies(a, errChangedMind) })
}

func simultaneousCopies(a *app, first error) {
	const others = 4
	inbox, results := a.inbox(rmq.InboxConfig{}), make(chan error, others)
	var runs atomic.Int64
	err := inbox.Handler(creditThen(func() error {
		for range others {
			go func() {
				results <- inbox.Handler(creditThen(func() error { runs.Add(1); return nil }))(a.Context(), copyOf("a"))
			}()
		}
		awaitBlocked(a, others, results)
		return first
	}))(a.Context(), copyOf("a"))
	require.Equal(a, first, err)
	for range others {
		require.NoError(a, harness.Receive(a, results))
	}
	require.Equal(a, 1, a.count("credits"))
	require.Equal(a, first != nil, runs.Load() > 0)
}

func TestInboxIDsAreExactAndBelongToOneConsumer(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		ids := []string{"a", "A", "a ", "á", "💶", "💷"}
		for _, consumer := range []string{"accounts", "Accounts", "accounts"} {
			handle := a.inbox(rmq.InboxConfig{Consumer: consumer}).Handler(credit)
			for _, id := range ids {
				require.NoError(t, handle(t.Context(), copyOf(id)))
			}
		}
		require.Equal(t, 2*len(ids), a.count("credits"))

		handle := a.inbox(rmq.InboxConfig{}).Handler(credit)
		require.ErrorIs(t, handle(t.Context(), copyOf("a\x00b")), rmq.ErrInvalid)
		for range 2 { // direct messages have no id, and are not copies of each other
			require.NoError(t, handle(t.Context(), copyOf("")))
		}
		require.Equal(t, 2*len(ids)+2, a.count("credits"))
	})
}

func TestInboxRowStaysUntilOldAndGone(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		ctx, inbox := t.Context(), a.inbox(rmq.InboxConfig{PurgeEvery: -1})
		purge := func(want int) {
			a.Helper()
			purged, err := inbox.Purge(ctx)
			require.NoError(t, err)
			require.Equal(t, want, purged)
		}
		handled := func() *rmq.Delivery {
			_, err := a.Client.Send(ctx, rmq.Message{Queue: a.queue, Body: []byte("1, 100")})
			require.NoError(t, err)
			d := a.PullExactly(a.queue, 1)[0]
			require.NoError(t, inbox.Handler(credit)(ctx, d))
			return d
		}
		done, sent, dead, discarded := handled(), handled(), handled(), handled()
		require.NoError(t, inbox.Handler(credit)(ctx, copyOf("gone")))
		_, err := a.Client.Batch(ctx, rmq.AckOp(done.ID), rmq.FailOp(dead, rmq.Permanent(errChangedMind)))
		require.NoError(t, err)
		a.Operate("discard", discarded.ID)
		purge(0)
		a.age("rmq_inbox")
		purge(1)
		require.Equal(t, 3, a.count(fmt.Sprint("rmq_inbox WHERE written_at < ", time.Now().Add(-time.Hour).UnixMilli())), "a done message's row is renewed")
		require.ElementsMatch(t, []string{done.ID, sent.ID, dead.ID, discarded.ID}, a.column("SELECT id FROM rmq_inbox"))

		a.Operate("resend", dead.ID)
		a.Consume(a.queue, inbox.Handler(credit))
		a.Await(rmq.Done, dead.ID)
		require.Equal(t, 5, a.count("credits"), "a replay after a month had a second effect")
		purge(0) // the replay's own copies may still be on their way

		require.NoError(t, inbox.Handler(credit)(ctx, copyOf("gone")))
		a.inbox(rmq.InboxConfig{MinAge: time.Millisecond, PurgeEvery: moment})
		a.Until("the background purge has run", func() bool { return a.count("rmq_inbox") == 4 })
	})
}

func TestInboxLetsEachRunThroughOnce(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		ctx, longest := t.Context(), strings.Repeat("i", spec.MaxID)
		inbox := a.inbox(rmq.InboxConfig{Consumer: strings.Repeat("c", spec.MaxName), PurgeEvery: -1})
		inRun := func(id string, run int) *rmq.Delivery {
			d := copyOf(id)
			d.Run = run
			return d
		}
		for range 2 {
			require.NoError(t, inbox.Handler(credit)(ctx, inRun(longest, 0)))
			require.NoError(t, inbox.Handler(credit)(ctx, inRun(longest, 1)))
			require.NoError(t, claiming(a.pool, inbox, credit)(ctx, inRun(longest, 2)))
			require.NoError(t, cmp.Or(inbox.BatchHandler(oneByOne(credit))(ctx, []*rmq.Delivery{inRun("a", 0), inRun(longest, 1), inRun(longest, 10), inRun("b", 0)})...))
			require.Equal(t, 6, a.count("credits"))
		}
		a.age("rmq_inbox")
		require.Equal(t, 6, must(inbox.Purge(ctx)))
	})
}

func TestInboxHandlerSendsThroughTheOutboxExactlyOnce(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		outbox := a.outbox(a.Client)
		handle := a.inbox(rmq.InboxConfig{}).Handler(func(ctx context.Context, tx transaction, d *rmq.Delivery) error {
			_, err := outbox.Add(ctx, tx, rmq.Message{Queue: a.queue, Body: d.Body})
			return err
		})
		for range 2 {
			require.NoError(t, handle(t.Context(), copyOf("a")))
		}
		a.Background(outbox.Relay)
		a.awaitEmptyOutbox()
		a.PullExactly(a.queue, 1)
	})
}

func TestInboxHelpersStartTogetherAndRefuseBadSettings(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		const replicas = 4
		ctx, results := t.Context(), make(chan error, 3*replicas)
		barrier := rmq.BarrierConfig{Producer: "producer-" + rmq.NewID(), CheckURL: "http://127.0.0.1/unused", Secret: secret}
		inbox := rmq.InboxConfig{Consumer: "accounts"}
		for range replicas {
			go func() { results <- failure(a.pool.newBarrier(ctx, a.Client, barrier)) }()
			go func() { results <- failure(a.pool.newInbox(ctx, a.Client, inbox)) }()
			go func() { results <- failure(a.pool.newOutbox(ctx, nil, rmq.OutboxConfig{})) }()
		}
		for range cap(results) {
			require.NoError(t, harness.Receive(a, results))
		}

		unsigned, relative := barrier, barrier
		unsigned.Secret, relative.CheckURL = "", "/check"
		for _, c := range []struct {
			field string
			err   error
		}{
			{"check.secret", failure(a.pool.newBarrier(ctx, a.Client, unsigned))},
			{"check.url", failure(a.pool.newBarrier(ctx, a.Client, relative))},
			{"client", failure(a.pool.newBarrier(ctx, nil, barrier))},
			{"client", failure(a.pool.newInbox(ctx, nil, inbox))},
			{"consumer", failure(a.pool.newInbox(ctx, a.Client, rmq.InboxConfig{}))},
			{"dialect", failure(rmq.NewOutbox(ctx, nil, rmq.OutboxConfig{DB: a.db}))},
			{"db", failure(rmqpgx.NewOutbox(ctx, nil, new(pgxpool.Pool), rmq.OutboxConfig{DB: a.db}))},
			{"dialect", failure(rmqpgx.NewInbox(ctx, a.Client, new(pgxpool.Pool), rmq.InboxConfig{Dialect: rmq.MySQL}))},
			{"pool", failure(rmqpgx.NewBarrier(ctx, a.Client, nil, barrier))},
			{"db", failure(rmq.NewOutbox(ctx, nil, rmq.OutboxConfig{Dialect: a.dialect}))},
		} {
			require.ErrorIs(t, c.err, rmq.ErrInvalid)
			require.ErrorContains(t, c.err, ": "+c.field+" ")
		}
	})
}

func failure[T any](_ T, err error) error { return err }
