package sdk_test

import (
	"cmp"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// pairing is the forms of a run's producer and consumer.
type pairing struct{ pay, credit role }

// The usual run has each form on each driver, and each helper on each database.
// RMQ_TEST_TRANSFERS=10000 gives the full one, with each form on each variant.
func TestCreditsEqualCommittedPayments(t *testing.T) {
	t.Parallel()
	for forms, variants := range map[pairing][]variant{
		{payByBarrier, creditByInbox}:    {onPgx, onPostgres, onSQLite},
		{payByBarrierAdd, creditByClaim}: {onPgx, onMySQL},
		{payByOutbox, creditByBatch}:     {onPgx, onMySQL, onSQLite},
		{payByOutboxAdd, creditByInbox}:  {onPgx, onPostgres},
	} {
		if os.Getenv("RMQ_TEST_TRANSFERS") != "" {
			variants = allVariants
		}
		t.Run(string(forms.pay+"+"+forms.credit), func(t *testing.T) {
			t.Parallel()
			eachVariant(t, variants, func(t *testing.T, v variant) { transfer(newApp(shared(t), v), forms) })
		})
	}
}

func transfer(a *app, forms pairing) {
	transfers, err := strconv.Atoi(cmp.Or(os.Getenv("RMQ_TEST_TRANSFERS"), "300"))
	require.NoError(a, err)
	dieEvery := max(100, transfers/12)
	queue := a.Declare(rmq.Queue{
		Target: rmq.Target{Kind: rmq.TargetRabbitMQ}, Resend: quickly(), AckTimeout: rmq.Duration(5 * time.Second),
	})
	accounts := a.neighbour()
	producer := a.worker(job{Role: forms.pay, Queue: queue, Transfers: transfers, DieEvery: dieEvery})
	consumer := accounts.worker(job{Role: forms.credit, Queue: queue, DieEvery: dieEvery})
	producer.Launch()
	consumer.Launch()

	// A message that is still undecided could yet become a phantom, so the service must have finished them all.
	tables := a.Tables(a.TB)
	finished := func() bool {
		return strings.Contains(producer.Log(), logFinished) && (!forms.pay.usesOutbox() || a.count("rmq_outbox") == 0) &&
			tables.CountInState(queue, rmq.Prepared, rmq.InDoubt, rmq.Ready, rmq.Sent, rmq.Dead, rmq.Discarded) == 0
	}
	kills, credited := map[*harness.Process]int{}, 0
	for deadline := time.Now().Add(harness.Timeout); !finished(); time.Sleep(2 * moment) {
		for _, p := range []*harness.Process{producer, consumer} {
			if !p.Running() {
				requireKilled(a, p)
				kills[p]++
				p.Launch()
			}
		}
		if time.Now().After(deadline) {
			now := accounts.count("credits")
			require.Greater(a, now, credited, "the transfers are stuck")
			credited, deadline = now, time.Now().Add(harness.Timeout)
		}
	}

	paid := a.column("SELECT id * 1000 + amount FROM payments ORDER BY id")
	require.Equal(a, paid, accounts.column("SELECT id * 1000 + amount FROM credits ORDER BY id"))
	require.Len(a, paid, tables.CountInState(queue, rmq.Done))
	rollbacks, repeats := strings.Count(producer.Log(), logRolledBack), strings.Count(consumer.Log(), logRepeat)
	a.Logf("%s, %s to %s, %d transfers: %d committed and credited, %d rollbacks, %d producer kills, %d consumer kills, %d repeated copies",
		a.variant, forms.pay, forms.credit, transfers, len(paid), rollbacks, kills[producer], kills[consumer], repeats)
	require.Greater(a, len(paid), transfers*3/4)
	for _, count := range []int{rollbacks, repeats, kills[producer], kills[consumer]} {
		require.Positive(a, count, "the run met too few faults to show anything")
	}
}
