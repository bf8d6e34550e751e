package sdk_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
)

func TestInbox(t *testing.T) {
	promises(t, map[string]func(*world){
		"EffectAndIDCommitTogether":                effectAndIDCommitTogether,
		"SimultaneousCopiesHaveOneEffect":          func(w *world) { simultaneousCopies(w, nil) },
		"WaitingCopyTakesOverFromAFailedOne":       func(w *world) { simultaneousCopies(w, errChangedMind) },
		"IDsAreExactAndBelongToOneConsumer":        idsAreExactAndBelongToOneConsumer,
		"RowStaysUntilOldAndDoneOrGone":            rowStaysUntilOldAndDoneOrGone,
		"HandlerSendsThroughTheOutboxExactlyOnce":  handlerSendsThroughTheOutboxExactlyOnce,
		"HelpersStartTogetherAndRefuseBadSettings": helpersStartTogetherAndRefuseBadSettings,
	})
}

func copyOf(id string) *rmq.Delivery { return &rmq.Delivery{ID: id, Body: []byte("1, 100")} }

// creditThen writes the credit, and then ends as last says.
func creditThen(last func() error) rmq.TxHandler {
	return func(ctx context.Context, tx *sql.Tx, d *rmq.Delivery) error {
		if err := credit(ctx, tx, d); err != nil {
			return err
		}
		return last()
	}
}

func effectAndIDCommitTogether(w *world) {
	w.migrate(w.dialect.DDL())
	db, faults := w.faultyDB()
	ctx, inbox, d := w.Context(), w.inbox(rmq.InboxConfig{DB: db}), copyOf("a")

	require.Equal(w, errChangedMind, inbox.Handler(creditThen(func() error { return errChangedMind }))(ctx, d))
	require.Panics(w, func() { _ = inbox.Handler(creditThen(func() error { panic("bug") }))(ctx, d) })
	faults.loseReply(driver.Tx.Rollback)
	require.ErrorIs(w, inbox.Handler(credit)(ctx, d), errLostReply)
	require.Zero(w, w.count("credits")+w.count("rmq_inbox"))

	faults.loseReply(driver.Tx.Commit)
	require.ErrorIs(w, inbox.Handler(credit)(ctx, d), errLostReply)
	require.NoError(w, inbox.Handler(credit)(ctx, d))
	require.Equal(w, 1, w.count("credits"))
}

func simultaneousCopies(w *world, first error) {
	const others = 4
	inbox, results := w.inbox(rmq.InboxConfig{}), make(chan error, others)
	var runs atomic.Int64
	err := inbox.Handler(creditThen(func() error {
		for range others {
			go func() {
				results <- inbox.Handler(creditThen(func() error { runs.Add(1); return nil }))(w.Context(), copyOf("a"))
			}()
		}
		time.Sleep(aWhile)
		require.Empty(w, results, "a copy was answered before the first one's outcome")
		return first
	}))(w.Context(), copyOf("a"))
	require.Equal(w, first, err)
	for range others {
		require.NoError(w, receive(w, results))
	}
	require.Equal(w, 1, w.count("credits"))
	require.Equal(w, first != nil, runs.Load() > 0)
}

func idsAreExactAndBelongToOneConsumer(w *world) {
	ids := []string{"a", "A", "a ", "á", "💶", "💷"}
	for _, consumer := range []string{"accounts", "Accounts", "accounts"} {
		handle := w.inbox(rmq.InboxConfig{Consumer: consumer}).Handler(credit)
		for _, id := range ids {
			require.NoError(w, handle(w.Context(), copyOf(id)))
		}
	}
	require.Equal(w, 2*len(ids), w.count("credits"))

	handle := w.inbox(rmq.InboxConfig{}).Handler(credit)
	require.ErrorIs(w, handle(w.Context(), copyOf("a\x00b")), rmq.ErrInvalid)
	for range 2 { // direct messages have no id, and are not copies of each other
		require.NoError(w, handle(w.Context(), copyOf("")))
	}
	require.Equal(w, 2*len(ids)+2, w.count("credits"))
}

func rowStaysUntilOldAndDoneOrGone(w *world) {
	ctx, inbox := w.Context(), w.inbox(rmq.InboxConfig{PurgeEvery: -1})
	purge := func(want int) {
		w.Helper()
		purged, err := inbox.Purge(ctx)
		require.NoError(w, err)
		require.Equal(w, want, purged)
	}
	handled := func() *rmq.Delivery {
		_, err := w.client.Send(ctx, rmq.Message{Queue: w.queue, Body: []byte("1, 100")})
		require.NoError(w, err)
		d := w.pull(w.queue, 1)[0]
		require.NoError(w, inbox.Handler(credit)(ctx, d))
		return d
	}
	done, sent, dead, discarded := handled(), handled(), handled(), handled()
	require.NoError(w, inbox.Handler(credit)(ctx, copyOf("gone")))
	_, err := w.client.Batch(ctx, rmq.AckOp(done.ID), rmq.FailOp(dead, rmq.Permanent(errChangedMind)))
	require.NoError(w, err)
	w.operate("discard", discarded.ID)
	purge(0)
	w.age("rmq_inbox")
	purge(2)
	require.ElementsMatch(w, []string{sent.ID, dead.ID, discarded.ID}, w.column("SELECT id FROM rmq_inbox"))

	w.operate("resend", dead.ID)
	w.consume(w.queue, inbox.Handler(credit))
	w.await(rmq.Done, dead.ID)
	require.Equal(w, 5, w.count("credits"), "a replay after a month had a second effect")
	purge(0) // the replay's own copies may still be on their way

	w.inbox(rmq.InboxConfig{MinAge: time.Millisecond, PurgeEvery: moment})
	w.until("the background purge has run", func() bool { return w.count("rmq_inbox") == 2 })
}

func handlerSendsThroughTheOutboxExactlyOnce(w *world) {
	outbox := w.outbox(w.client)
	handle := w.inbox(rmq.InboxConfig{}).Handler(func(ctx context.Context, tx *sql.Tx, d *rmq.Delivery) error {
		_, err := outbox.Add(ctx, tx, rmq.Message{Queue: w.queue, Body: d.Body})
		return err
	})
	for range 2 {
		require.NoError(w, handle(w.Context(), copyOf("a")))
	}
	w.background(outbox.Relay)
	w.awaitEmptyOutbox()
	w.pull(w.queue, 1)
}

func helpersStartTogetherAndRefuseBadSettings(w *world) {
	const replicas = 4
	ctx, results := w.Context(), make(chan error, 3*replicas)
	barrier := rmq.BarrierConfig{DB: w.db, Dialect: w.dialect, Producer: "producer-" + rmq.NewID(), CheckURL: "http://127.0.0.1/unused", Secret: secret}
	inbox := rmq.InboxConfig{DB: w.db, Dialect: w.dialect, Consumer: "accounts"}
	for range replicas {
		go func() { results <- failure(rmq.NewBarrier(ctx, w.client, barrier)) }()
		go func() { results <- failure(rmq.NewInbox(ctx, w.client, inbox)) }()
		go func() { results <- failure(rmq.NewOutbox(ctx, nil, rmq.OutboxConfig{DB: w.db, Dialect: w.dialect})) }()
	}
	for range cap(results) {
		require.NoError(w, receive(w, results))
	}

	unsigned, relative := barrier, barrier
	unsigned.Secret, relative.CheckURL = "", "/check"
	for _, c := range []struct {
		field string
		err   error
	}{
		{"check.secret", failure(rmq.NewBarrier(ctx, w.client, unsigned))},
		{"check.url", failure(rmq.NewBarrier(ctx, w.client, relative))},
		{"client", failure(rmq.NewBarrier(ctx, nil, barrier))},
		{"client", failure(rmq.NewInbox(ctx, nil, inbox))},
		{"consumer", failure(rmq.NewInbox(ctx, w.client, rmq.InboxConfig{DB: w.db, Dialect: w.dialect}))},
		{"dialect", failure(rmq.NewOutbox(ctx, nil, rmq.OutboxConfig{DB: w.db}))},
		{"db", failure(rmq.NewOutbox(ctx, nil, rmq.OutboxConfig{Dialect: w.dialect}))},
	} {
		require.ErrorIs(w, c.err, rmq.ErrInvalid)
		require.ErrorContains(w, c.err, ": "+c.field+" ")
	}
}

func failure[T any](_ T, err error) error { return err }
