package examples

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// bank is the payment example, with what its balances should be.
type bank struct {
	*harness.Fixture
	queue              string
	payments, accounts *program
	owed               map[string]int
}

type paymentReply struct {
	Cents int
	Paid  bool
	Error string
}

// The steps share the programs, and each ends with every balance checked.
func TestPaymentCreditsEachPaidOrderOnce(t *testing.T) {
	t.Parallel()
	broker := servertest.SharedBroker(t)
	b := &bank{queue: broker.Name(), Fixture: startRMQ(t, broker.URL), owed: map[string]int{}}
	b.payments = newProgram(t, b.Fixture, "payment/payments", "-queue", b.queue, "-check-after", "500ms")
	b.payments.Env = append(b.payments.Env, "CHECK_SECRET="+rmq.NewID())
	b.accounts = newProgram(t, b.Fixture, "payment/accounts", "-queue", b.queue)
	b.payments.start(t)

	b.copiesOfAMessageCreditOnce()
	b.badOrdersAreRefused()
	b.repeatsAndKillsCreditOnce()
	b.paymentRollsBackWithoutRMQ()
	b.payments.Stop()
	b.accounts.Stop()
}

func (b *bank) copiesOfAMessageCreditOnce() {
	b.order("first", "ada", 1250)
	require.True(b, b.pay("first"))
	b.owed["ada"] += 1250
	b.awaitStates(rmq.Sent)
	original := b.Broker.Take(b.queue)[0]
	b.Broker.Do(func(channel *amqp.Channel) error {
		err := channel.Confirm(false)
		for i := 0; i < 3 && err == nil; i++ {
			var confirm *amqp.DeferredConfirmation
			confirm, err = channel.PublishWithDeferredConfirm("", b.queue, true, false,
				amqp.Publishing{MessageId: original.MessageId, Headers: original.Headers, Body: original.Body})
			require.True(b, err == nil && confirm.Wait(), "%v", err)
		}
		return err
	})
	// The consumer takes one at a time, so this one is done after all three copies.
	b.order("second", "ada", 1)
	require.True(b, b.pay("second"))
	b.owed["ada"]++
	b.accounts.start(b.TB)
	b.settle("a message arrived three times")
}

func (b *bank) badOrdersAreRefused() {
	for body, says := range map[string]string{
		`{"account":"ada","cents":0}`:           "cents must be",
		`{"account":"ada","cents":-5}`:          "cents must be",
		`{"account":"ada","cents":10000000001}`: "cents must be",
		`{"account":"ada","cents":1.5}`:         "cents",
		`{"account":"a' OR 1","cents":5}`:       "account must be",
		`{"account":"ada","cents":5,"paid":1}`:  `unknown field "paid"`,
	} {
		status, reply := call[paymentReply](b.payments, http.MethodPut, "/orders/bad", body)
		require.Equal(b, http.StatusBadRequest, status, body)
		require.Contains(b, reply.Error, says)
	}
	status, _ := call[paymentReply](b.payments, http.MethodPost, "/orders/bad/pay", "")
	require.Equal(b, http.StatusNotFound, status)
	status, _ = call[paymentReply](b.payments, http.MethodPut, "/orders/first", `{"account":"eve","cents":1250}`)
	require.Equal(b, http.StatusConflict, status)
	b.order("first", "ada", 1250)
	b.settle("bad orders were refused")
}

func (b *bank) repeatsAndKillsCreditOnce() {
	const orders, payers, kills = 45, 3, 2
	var due []string
	for i := range orders {
		id, account, cents := fmt.Sprint("order-", i), []string{"ada", "bob", "cyd", "dee"}[i%4], 100+i
		b.order(id, account, cents)
		if i%5 != 0 {
			due = append(due, id)
			b.owed[account] += cents
		}
	}
	var answered atomic.Int64
	var paying sync.WaitGroup
	for range payers { // each pays every order, and insists
		paying.Go(func() {
			for _, id := range due {
				for !b.pay(id) && b.Context().Err() == nil {
					time.Sleep(harness.Poll)
				}
				answered.Add(1)
			}
		})
	}
	b.Cleanup(paying.Wait)
	for kill := range kills {
		b.Until("more payments are answered", func() bool { return int(answered.Load()) > kill*payers*len(due)/kills })
		b.payments.Kill()
		b.accounts.Kill()
		b.payments.start(b.TB)
		b.accounts.start(b.TB)
	}
	b.Until("the last payment is answered", func() bool { return int(answered.Load()) == payers*len(due) })
	b.settle(fmt.Sprintf("%d of %d orders were each paid %d times, through %d kills of both services", len(due), orders, payers, kills))
}

func (b *bank) paymentRollsBackWithoutRMQ() {
	b.order("late", "bob", 700)
	b.Services[0].Kill()
	status, _ := call[paymentReply](b.payments, http.MethodPost, "/orders/late/pay", "")
	require.Equal(b, http.StatusServiceUnavailable, status)
	status, reply := call[paymentReply](b.payments, http.MethodGet, "/orders/late", "")
	require.Equal(b, http.StatusOK, status)
	require.False(b, reply.Paid)

	b.Services[0].Start()
	b.Until("the second try works", func() bool { return b.pay("late") })
	b.owed["bob"] += 700
	b.settle("a payment rolled back while RMQ was down, and was made again")
}

func (b *bank) order(id, account string, cents int) {
	b.Helper()
	status, reply := call[paymentReply](b.payments, http.MethodPut, "/orders/"+id, fmt.Sprintf(`{"account":%q,"cents":%d}`, account, cents))
	require.Equal(b, http.StatusOK, status, reply.Error)
}

func (b *bank) pay(id string) bool {
	status, reply := call[paymentReply](b.payments, http.MethodPost, "/orders/"+id+"/pay", "")
	return status == http.StatusOK && reply.Paid
}

// awaitStates waits until the message of every committed payment has the state.
func (b *bank) awaitStates(want rmq.State) (count int) {
	b.Helper()
	ids := column(b.TB, b.payments.Process, "payments.db", "SELECT id FROM rmq_barrier WHERE committed = 1")
	b.Await(want, ids...)
	return len(ids)
}

func (b *bank) settle(story string) {
	b.Helper()
	messages := b.awaitStates(rmq.Done)
	require.Len(b, column(b.TB, b.payments.Process, "payments.db", "SELECT id FROM orders WHERE paid"), messages)
	for account, cents := range b.owed {
		status, reply := call[paymentReply](b.accounts, http.MethodGet, "/accounts/"+account, "")
		require.Equal(b, http.StatusOK, status)
		require.Equal(b, cents, reply.Cents, "%s's balance after %s", account, story)
	}
	b.Logf("%s: the balances equal the %d paid orders, %v", story, messages, b.owed)
}
