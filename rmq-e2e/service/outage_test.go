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
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// startLinked runs rmq serve behind a link to the broker. Consumers reach the broker directly.
func startLinked(t *testing.T, prepare func(*servertest.Link)) (*harness.Fixture, *servertest.Link) {
	t.Helper()
	broker := servertest.SharedBroker(t)
	link := servertest.NewLink(t, broker.URL)
	prepare(link)
	system := harness.Start(t, harness.Config{AMQP: []string{link.URL}, Env: quickTicks(), Race: true})
	system.AMQP = []string{broker.URL}
	return system.Fixture(t), link
}

func TestServiceStartsAndAcceptsMessagesWhileTheBrokerIsDown(t *testing.T) {
	t.Parallel()
	f, link := startLinked(t, (*servertest.Link).Cut)
	// One attempt is all they have, so an outage that cost one would kill them.
	queue := f.Declare(rmq.Queue{Resend: []rmq.Duration{}})
	ids := f.CommitMany(100, rmq.Message{Queue: queue})
	require.ErrorIs(t, f.Client.SendDirect(t.Context(), harness.WithBody(rmq.Message{Queue: queue})), rmq.ErrUnavailable)

	pulled := f.Declare(rmq.Queue{Target: harness.PullTarget})
	f.Consume(pulled, nil)
	f.Await(rmq.Done, f.Commit(rmq.Message{Queue: pulled}))
	f.RequireState(rmq.Ready, ids...)

	link.Restore()
	f.Await(rmq.Sent, ids...)

	// The broker now goes silent under messages that are on their way.
	link.Silence(servertest.ToServer)
	swallowed := f.CommitMany(100, rmq.Message{Queue: queue})
	f.AwaitReason(swallowed[0], "broker")
	link.Restore()
	received := f.Consume(queue, nil)
	f.Await(rmq.Done, append(ids, swallowed...)...)
	for _, got := range received.All() {
		assert.Equal(t, 1, got.Attempt)
	}
}

func TestAckTimeoutCostsNothingWhileTheBrokerCannotBeAsked(t *testing.T) {
	t.Parallel()
	f, link := startLinked(t, func(*servertest.Link) {})
	queue, ids := heldQueue(f, rmq.Queue{Resend: []rmq.Duration{}, AckTimeout: 4 * moment}, 2)
	link.Cut()
	assert.EqualValues(t, rmq.Sent, f.AwaitReason(ids[0], "held: the broker cannot say").State)

	service, settings := f.Services[0], f.Services[0].Env
	service.Env = append(slices.Clone(settings), "RMQ_AMQP=")
	service.Crash()
	f.AwaitReason(ids[0], "without --amqp")

	service.Env = settings
	service.Crash()
	link.Restore()
	awaitHeld(f, 1, ids...)
	assert.ElementsMatch(t, ids, takeIDs(f, queue))
}

func TestAnswerThatBeatsTheBrokersConfirmIsNotOverwritten(t *testing.T) {
	t.Parallel()
	f, link := startLinked(t, func(*servertest.Link) {})
	queue := f.Declare(rmq.Queue{Resend: []rmq.Duration{never}})
	m := rmq.Message{Queue: queue}
	f.Await(rmq.Sent, f.CommitMany(10, m)...)
	link.Delay(servertest.ToClient, 2*time.Second)

	// On a busy machine the confirm may win after all, and the round is played again.
	for won := false; !won; {
		acknowledged, failed, unanswered := f.Commit(m), f.Commit(m), f.Commit(m)
		f.Until("the broker has them", func() bool { return slices.Contains(takeIDs(f, queue), unanswered) })
		f.Batch(rmq.AckOp(acknowledged), rmq.FailOp(&rmq.Delivery{ID: failed, Number: 1}, errors.New("out of stock")))
		won = f.State(unanswered) == rmq.Ready

		f.Await(rmq.Sent, unanswered) // its confirm is the last of the three
		f.RequireState(rmq.Done, acknowledged)
		got := f.Message(failed).Summary
		assert.EqualValues(t, rmq.Ready, got.State)
		assert.Equal(t, "out of stock", got.Reason)
		assert.EqualValues(t, 1, got.Attempts)
	}
}

func TestLockedRowHoldsUpNoOtherItemOfItsBatch(t *testing.T) {
	t.Parallel()
	f := harness.Own(t, harness.Config{Services: 1})
	m := rmq.Message{Queue: f.Declare(rmq.Queue{})}
	locked := f.Prepare(m)
	unlock := f.Tables(t).LockMessage(locked)

	confirm := func(id string) *rmqpb.BatchItem {
		return &rmqpb.BatchItem{ConfirmAndSendMessage: &rmqpb.MessageRequest{MessageId: id}}
	}
	reply, err := f.RMQ.Batch(t.Context(), &rmqpb.BatchRequest{Token: f.Token, Items: slice.Map([]string{locked, f.Prepare(m)}, confirm)})
	require.NoError(t, err)
	assert.EqualValues(t, rmq.ErrUnavailable, reply.Results[0].GetError().GetCode())
	assert.EqualValues(t, rmq.Ready, reply.Results[1].GetReceipt().GetState())

	unlock()
	f.Confirm(locked)
}

func TestEveryKindOfWaitSurvivesKillingEveryProcess(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, kind daltest.Kind) {
		broker := servertest.SharedBroker(t)
		link := servertest.NewLink(t, broker.URL)
		system := harness.Start(t, harness.Config{AMQP: []string{link.URL}, Env: quickTicks(), Race: true}.Replicated(kind))
		system.AMQP = []string{broker.URL}
		f := system.Fixture(t)

		// A topic feeds each target, which is paused, ordered and limited.
		targets := everyTarget(f, rmq.Queue{Paused: new(true), Ordered: true, Rate: 100})
		topic := f.DeclareFanout(slices.Collect(maps.Keys(targets))...)
		var parents []string
		for range 5 {
			parents = append(parents, f.Commit(rmq.Message{Topic: topic, Key: "account"}))
		}
		undecided := f.Prepare(rmq.Message{Topic: topic, Key: "account"})

		// These are leased and never reach the broker.
		bound := f.Broker.Queue(nil)
		exchange := f.Declare(rmq.Queue{Target: rmq.Target{Exchange: f.Broker.Exchange(map[string]string{"": bound})}, Resend: []rmq.Duration{}})
		plain := f.Declare(rmq.Queue{})
		received := f.Consume(plain, nil)
		f.Await(rmq.Done, f.CommitMany(2, rmq.Message{Queue: plain})...)
		link.Silence(servertest.ToServer)
		leased := f.CommitMany(10, rmq.Message{Queue: exchange})

		due := time.Now().Add(5 * time.Second)
		delayed := f.Commit(rmq.Message{Queue: plain, DeliverAt: due})
		check, _ := serveCheck(f, yes)
		check.After, check.Timeout = rmq.Duration(2*time.Second), rmq.Duration(5*time.Second)
		abandoned := f.Prepare(rmq.Message{Queue: f.Declare(rmq.Queue{Name: plain, Check: check})})

		for _, p := range system.Processes() {
			p.Kill()
		}
		link.Restore()
		for _, p := range system.Processes() {
			p.Start()
		}

		f.Confirm(undecided)
		f.Await(rmq.Done, append(leased, delayed, abandoned)...)
		assert.ElementsMatch(t, leased, takeIDs(f, bound))
		assert.False(t, received.Of(delayed)[0].At.Before(due))
		for queue, received := range targets {
			assert.Empty(t, received.All())
			f.SetPaused(queue, false)
			want := slice.Map(append(parents, undecided), func(parent string) string { return f.Deliveries(parent)[queue] })
			f.Await(rmq.Done, want...)
			assert.Equal(t, want, slices.Compact(received.IDs()))
		}
	})
}
