package service_test

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// startLinked runs rmq serve behind a link to the broker. Consumers reach the broker directly.
func startLinked(t *testing.T, prepare func(*servertest.Link)) (*world, *servertest.Link) {
	t.Helper()
	broker := servertest.SharedBroker(t)
	link := servertest.NewLink(t, broker.URL)
	prepare(link)
	system := harness.Start(t, harness.Config{AMQP: []string{link.URL}, Env: quickTicks()})
	system.AMQP = []string{broker.URL}
	return newWorld(t, system), link
}

func TestServiceStartsAndAcceptsMessagesWhileTheBrokerIsDown(t *testing.T) {
	t.Parallel()
	w, link := startLinked(t, (*servertest.Link).Cut)
	// One attempt is all they have, so an outage that cost one would kill them.
	queue := w.queue(rmq.Queue{Resend: []rmq.Duration{}})
	ids := w.commitMany(100, rmq.Message{Queue: queue})
	require.ErrorIs(t, w.client.SendDirect(t.Context(), withBody(rmq.Message{Queue: queue})), rmq.ErrUnavailable)

	pulled := w.pullQueue(rmq.Queue{})
	w.consume(pulled, nil)
	w.await(rmq.Done, w.commit(rmq.Message{Queue: pulled}))
	w.requireState(rmq.Ready, ids...)

	link.Mend()
	w.await(rmq.Sent, ids...)

	// The broker now goes silent under messages that are on their way.
	link.Silence(servertest.ToServer)
	swallowed := w.commitMany(100, rmq.Message{Queue: queue})
	w.awaitReason(swallowed[0], "broker")
	link.Mend()
	received := w.consume(queue, nil)
	w.await(rmq.Done, append(ids, swallowed...)...)
	for _, got := range received.all() {
		assert.Equal(t, 1, got.Attempt)
	}
}

func TestSilenceCostsNothingWhileTheBrokerCannotBeAsked(t *testing.T) {
	t.Parallel()
	w, link := startLinked(t, func(*servertest.Link) {})
	queue, ids := w.heldQueue(rmq.Queue{Resend: []rmq.Duration{}, AckTimeout: 4 * moment}, 2)
	link.Cut()
	assert.EqualValues(t, rmq.Sent, w.awaitReason(ids[0], "held: the broker cannot say").State)

	service, settings := w.system.Services[0], w.system.Services[0].Env
	service.Env = append(slices.Clone(settings), "RMQ_AMQP=")
	service.Crash()
	w.awaitReason(ids[0], "without --amqp")

	service.Env = settings
	service.Crash()
	link.Mend()
	w.awaitHeld(1, ids...)
	assert.ElementsMatch(t, ids, w.takeIDs(queue))
}

func TestAnswerThatBeatsTheBrokersConfirmIsNotOverwritten(t *testing.T) {
	t.Parallel()
	w, link := startLinked(t, func(*servertest.Link) {})
	queue := w.queue(rmq.Queue{Resend: []rmq.Duration{never}})
	m := rmq.Message{Queue: queue}
	w.await(rmq.Sent, w.commitMany(10, m)...)
	link.Delay(servertest.ToClient, 2*time.Second)

	// On a busy machine the confirm may win after all, and the round is played again.
	for won := false; !won; {
		acknowledged, failed, unanswered := w.commit(m), w.commit(m), w.commit(m)
		for !slices.Contains(w.takeIDs(queue), unanswered) {
			time.Sleep(harness.Poll)
		}
		w.batch(w.client, rmq.AckOp(acknowledged), rmq.FailOp(&rmq.Delivery{ID: failed, Number: 1}, errors.New("out of stock")))
		won = w.states(unanswered)[unanswered] == rmq.Ready

		w.await(rmq.Sent, unanswered) // its confirm is the last of the three
		w.requireState(rmq.Done, acknowledged)
		got := w.message(failed).Summary
		assert.EqualValues(t, rmq.Ready, got.State)
		assert.Equal(t, "out of stock", got.Reason)
		assert.EqualValues(t, 1, got.Attempts)
	}
}

func TestLockedRowHoldsUpNoOtherItemOfItsBatch(t *testing.T) {
	t.Parallel()
	w := startWorld(t, harness.Config{Services: 1})
	m := rmq.Message{Queue: w.queue(rmq.Queue{})}
	locked := w.prepare(m)
	unlock := w.system.Tables(t).LockMessage(locked)

	confirm := func(id string) *rmqpb.BatchItem {
		return &rmqpb.BatchItem{ConfirmAndSendMessage: &rmqpb.MessageRequest{MessageId: id}}
	}
	reply, err := w.system.Stub(t).Batch(t.Context(), &rmqpb.BatchRequest{Token: w.system.Token, Items: each([]string{locked, w.prepare(m)}, confirm)})
	require.NoError(t, err)
	assert.EqualValues(t, rmq.ErrUnavailable, reply.Results[0].GetError().GetCode())
	assert.EqualValues(t, rmq.Ready, reply.Results[1].GetReceipt().GetState())

	unlock()
	w.confirm(locked)
}

func TestEveryKindOfWaitSurvivesKillingEveryProcess(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, kind daltest.Kind) {
		broker := servertest.SharedBroker(t)
		link := servertest.NewLink(t, broker.URL)
		system := harness.Start(t, replicated(kind, link.URL))
		system.AMQP = []string{broker.URL}
		w := newWorld(t, system)

		// A topic feeds each target, which is paused, ordered and limited.
		targets := w.everyTarget(rmq.Queue{Paused: new(true), Ordered: true, Rate: 100})
		topic := w.fanout(slices.Collect(maps.Keys(targets))...)
		var parents []string
		for range 5 {
			parents = append(parents, w.commit(rmq.Message{Topic: topic, Key: "account"}))
		}
		undecided := w.prepare(rmq.Message{Topic: topic, Key: "account"})

		// These are leased and never reach the broker.
		bound := w.broker.Queue(nil)
		exchange := w.queue(rmq.Queue{Target: rmq.Target{Exchange: w.broker.Exchange(map[string]string{"": bound})}, Resend: []rmq.Duration{}})
		plain := w.queue(rmq.Queue{})
		received := w.consume(plain, nil)
		w.await(rmq.Done, w.commitMany(2, rmq.Message{Queue: plain})...)
		link.Silence(servertest.ToServer)
		leased := w.commitMany(10, rmq.Message{Queue: exchange})

		due := time.Now().Add(5 * time.Second)
		delayed := w.commit(rmq.Message{Queue: plain, DeliverAt: due})
		check, _ := w.answering(yes)
		check.After, check.Timeout = rmq.Duration(2*time.Second), rmq.Duration(5*time.Second)
		abandoned := w.prepare(rmq.Message{Queue: w.queue(rmq.Queue{Name: plain, Check: check})})

		for _, p := range system.Processes() {
			p.Kill()
		}
		link.Mend()
		for _, p := range system.Processes() {
			p.Start()
		}

		w.confirm(undecided)
		w.await(rmq.Done, append(leased, delayed, abandoned)...)
		assert.ElementsMatch(t, leased, w.takeIDs(bound))
		assert.False(t, received.of(delayed)[0].at.Before(due))
		for queue, received := range targets {
			assert.Empty(t, received.all())
			w.setPaused(queue, false)
			want := each(append(parents, undecided), func(parent string) string { return w.deliveries(parent)[queue] })
			w.await(rmq.Done, want...)
			assert.Equal(t, want, slices.Compact(received.ids()))
		}
	})
}
