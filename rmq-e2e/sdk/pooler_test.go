package sdk_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// url returns the way to a new database.
func (v variant) url(t testing.TB) string {
	url := daltest.URL(t, v.Kind)
	if v.Pooled == "" {
		return url
	}
	// Taking turns, a client gets another server connection for each transaction.
	return withParameter(t, servertest.StartPooler(t, url, "server_round_robin = 1").URL, "default_query_exec_mode="+v.Pooled)
}

func TestHelpersWorkBehindAPooler(t *testing.T) {
	t.Parallel()
	eachVariant(t, pooledVariants("exec", "cache_describe", "simple_protocol"), func(t *testing.T, v variant) {
		a := newApp(shared(t), v)
		barrier, outbox := a.barrier(a.Client, rmq.BarrierConfig{}), a.outbox(a.Client)
		a.Background(outbox.Relay)
		a.Consume(a.queue, a.inbox(rmq.InboxConfig{}).Handler(credit))
		_, err := a.pay(outbox, 1, rollBack)
		require.ErrorIs(t, err, errChangedMind)
		paid := a.mustPay(barrier, 2)
		a.Await(rmq.Done, paid, a.mustPay(outbox, 3))
		require.Equal(t, []string{"2", "3"}, a.column("SELECT id FROM credits ORDER BY id"))
		require.Equal(t, yes, barrier.answer(a.checkBack(barrier.name, paid, secret, time.Now())).Body.String())
		require.Equal(t, no, barrier.answer(a.checkBack(barrier.name, "unknown", secret, time.Now())).Body.String())
		require.Equal(t, []string{"on"}, a.column("SHOW enable_seqscan"), "the relay must leave no setting behind")
	})
}

func TestALostPreparedStatementIsExplained(t *testing.T) {
	t.Parallel()
	a := emptyApp(shared(t), onPostgres, daltest.URL(t, daltest.Postgres))
	for _, v := range postgresVariants {
		a.variant = v
		a := a.as(a.url).withOneConnection()
		a.outbox(nil)
		require.NoError(t, a.inOwnTx(func(tx transaction) error { return tx.exec(t.Context(), "DEALLOCATE ALL") })) // as another server connection would seem
		_, err := a.pool.newOutbox(t.Context(), nil, rmq.OutboxConfig{})
		require.ErrorContains(t, err, "default_query_exec_mode=exec")
	}
}
