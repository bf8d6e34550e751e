package service_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/dial"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
)

func TestConfirmedMessageArrivesAndCancelledOneNever(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		for queue, received := range everyTarget(f, rmq.Queue{}) {
			m := rmq.Message{Queue: queue, Key: "订单 7", Body: []byte("\x00\xff'\\"), ContentType: "application/x-raw"}
			undecided, cancelled := f.Prepare(m), f.Prepare(m)
			f.Batch(rmq.CancelOp(cancelled))
			confirmed, sent := f.Commit(m), f.Send(m)

			f.Await(rmq.Done, confirmed, sent)
			assert.ElementsMatch(t, []string{confirmed, sent}, received.IDs())
			for _, got := range received.All() {
				arrived := rmq.Message{Queue: got.Queue, Key: got.Key, Body: got.Body, ContentType: got.ContentType}
				assert.Equal(t, m, arrived)
				assert.Equal(t, 1, got.Attempt)
			}
			assert.True(t, f.State(undecided).Undecided())
			f.RequireState(rmq.Cancelled, cancelled)
		}
	})
}

func TestCopyInRabbitMQIsTheCallersBytesWithTheIDAndCounters(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		queue := f.Declare(rmq.Queue{})
		f.AwaitBrokerQueue(queue)
		m := harness.WithBody(rmq.Message{Queue: queue, Headers: map[string]string{"tenant": "北京"}})
		id := f.Commit(m)
		assert.Regexp(t, `^[0-9a-f]{12}7[0-9a-f]{19}$`, id)
		f.Await(rmq.Sent, id)
		require.NoError(t, f.Client.SendDirect(t.Context(), m))

		copies := f.Broker.Take(queue)
		require.Len(t, copies, 2)
		for _, got := range copies {
			assert.Equal(t, m.Body, got.Body)
			assert.Equal(t, "application/json", got.ContentType)
			assert.Equal(t, amqp.Persistent, got.DeliveryMode)
			assert.Equal(t, "北京", got.Headers["tenant"])
		}
		assert.Equal(t, id, copies[0].MessageId)
		assert.EqualValues(t, 1, copies[0].Headers["x-rmq-attempt"])
		assert.EqualValues(t, 1, copies[0].Headers["x-rmq-delivery"])
		assert.Empty(t, copies[1].MessageId)
	})
}

func TestRepeatedCallPublishesNothingNew(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		queue := f.Declare(rmq.Queue{})
		m := harness.WithBody(rmq.Message{Queue: queue})
		prepare, send, routed := rmq.PrepareOp(m), rmq.SendOp(m), rmq.SendOp(harness.WithBody(rmq.Message{Topic: f.DeclareFanout(queue)}))
		repeat := func() {
			var callers sync.WaitGroup
			for i := range 4 {
				client := f.System.Client(t, f.Services[i%len(f.Services)]) // its own, so that calls are not merged
				callers.Go(func() {
					_, err := client.Batch(t.Context(), prepare, rmq.ConfirmOp(prepare.ID()), send, routed)
					assert.NoError(t, err)
				})
			}
			callers.Wait()
		}
		repeat()
		ids := []string{prepare.ID(), send.ID(), f.Deliveries(routed.ID())[queue]}
		f.Await(rmq.Sent, ids...)
		repeat()
		f.Ack(ids...)
		f.Ack(ids...)
		repeat()

		last := f.CommitMany(2, m) // behind whatever each replica has published
		f.Await(rmq.Sent, last...)
		assert.ElementsMatch(t, append(last, ids...), takeIDs(f, queue))
		f.RequireState(rmq.Done, ids...)
	})
}

// Whatever the check answers do, the table lets exactly one of the producer's two calls succeed.
func TestRacingDecisionsGiveEachIDOneOutcome(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		queue := f.Declare(rmq.Queue{Check: rmq.Check{After: never}})
		received := f.Consume(queue, nil)
		ids := f.PrepareMany(1000, rmq.Message{Queue: queue})
		answer := func(answer string, ids []string) {
			_, err := f.Schedule.ReportChecks(t.Context(), &schedulepb.ReportChecksRequest{
				Token: f.SchedulerToken,
				Answers: slice.Map(ids, func(id string) *schedulepb.CheckAnswer {
					return &schedulepb.CheckAnswer{MessageId: id, Number: 1, Answer: answer}
				}),
			})
			if err != nil {
				assert.ErrorIs(t, dial.Error(err), rmq.ErrUnavailable)
			}
		}

		random := rand.New(rand.NewPCG(2, 1000))
		var delivered, cancelled []string
		for chunk := range slices.Chunk(ids, 20) {
			var confirms, cancels []rmq.Result
			racers := []func(){
				func() { confirms, _ = f.Replica(0).Batch(t.Context(), slice.Map(chunk, rmq.ConfirmOp)...) },
				func() { cancels, _ = f.Replica(1).Batch(t.Context(), slice.Map(chunk, rmq.CancelOp)...) },
				func() { answer("yes", chunk) },
				func() { answer("no", chunk) },
			}
			var race sync.WaitGroup
			for _, racer := range racers {
				handicap := time.Duration(random.IntN(5000)) * time.Microsecond
				race.Go(func() {
					time.Sleep(handicap)
					racer()
				})
			}
			race.Wait()
			for i, id := range chunk {
				if confirms[i].Err == nil {
					require.ErrorIs(t, cancels[i].Err, rmq.ErrConflict)
					delivered = append(delivered, id)
				} else {
					require.ErrorIs(t, confirms[i].Err, rmq.ErrConflict)
					require.NoError(t, cancels[i].Err)
					cancelled = append(cancelled, id)
				}
			}
		}
		require.NotEmpty(t, delivered)
		require.NotEmpty(t, cancelled)
		f.Await(rmq.Done, delivered...)
		f.RequireState(rmq.Cancelled, cancelled...)
		assert.Equal(t, slices.Sorted(slices.Values(delivered)), slices.Sorted(slices.Values(received.IDs())))
	})
}

func TestContradictionIsAConflictAndChangesNothing(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		m := harness.WithBody(rmq.Message{Queue: f.Declare(rmq.Queue{Target: harness.PullTarget, Check: rmq.Check{After: never}})})
		prepared, cancelled, confirmed := f.Prepare(m), f.Prepare(m), f.Commit(m)
		f.Batch(rmq.CancelOp(cancelled))
		as := func(id string, change func(*rmq.Message)) rmq.Message {
			other := m
			other.ID = id
			change(&other)
			return other
		}
		same := func(*rmq.Message) {}

		for name, op := range map[string]rmq.Op{
			"confirm after cancel":    rmq.ConfirmOp(cancelled),
			"cancel after confirm":    rmq.CancelOp(confirmed),
			"early acknowledgement":   rmq.AckOp(prepared),
			"pre-send after cancel":   rmq.PrepareOp(as(cancelled, same)),
			"another mode":            rmq.SendOp(as(prepared, same)),
			"another body":            rmq.PrepareOp(as(prepared, func(m *rmq.Message) { m.Body = []byte("other") })),
			"another key":             rmq.PrepareOp(as(prepared, func(m *rmq.Message) { m.Key = "other" })),
			"another header":          rmq.PrepareOp(as(prepared, func(m *rmq.Message) { m.Headers = map[string]string{"a": "b"} })),
			"another delay":           rmq.PrepareOp(as(prepared, func(m *rmq.Message) { m.Delay = time.Hour })),
			"another destination":     rmq.PrepareOp(as(prepared, func(m *rmq.Message) { m.Queue = f.Declare(rmq.Queue{Target: harness.PullTarget}) })),
			"failure of an undecided": rmq.FailOp(&rmq.Delivery{ID: prepared}, errors.New("no")),
		} {
			_, err := f.Replica(1).Batch(t.Context(), op)
			assert.ErrorIs(t, err, rmq.ErrConflict, name)
		}
		f.Prepare(as(prepared, func(m *rmq.Message) { m.Headers = map[string]string{"traceparent": "differs"} }))
		assert.Equal(t, map[string]rmq.State{prepared: rmq.Prepared, cancelled: rmq.Cancelled, confirmed: rmq.Ready}, f.States(prepared, cancelled, confirmed))
	})
}

func TestFailuresFollowTheRetryScheduleToDeadAndAReplayStartsAfresh(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		const wait = 300 * time.Millisecond
		settings := rmq.Queue{Resend: []rmq.Duration{moment, rmq.Duration(wait)}}
		for _, settings.Target = range []rmq.Target{{}, harness.PullTarget} {
			queue := f.Declare(settings)
			var fixed atomic.Bool
			received := f.Consume(queue, func(_ context.Context, d *rmq.Delivery) error {
				switch {
				case fixed.Load():
					return nil
				case d.Key == "hopeless":
					return rmq.Permanent(errors.New("no such account"))
				}
				return errors.New("the account is locked")
			})
			id, hopeless := f.Commit(rmq.Message{Queue: queue}), f.Commit(rmq.Message{Queue: queue, Key: "hopeless"})
			f.Await(rmq.Dead, id, hopeless)
			assert.Equal(t, "the account is locked", f.Message(id).Summary.Reason)
			assert.Len(t, received.Of(hopeless), 1)

			fixed.Store(true)
			f.Operate("resend", id)
			f.Await(rmq.Done, id)
			copies := received.Of(id)
			require.Equal(t, [][2]int{{1, 1}, {2, 2}, {3, 3}, {1, 4}}, slice.Map(copies, func(a harness.Arrival) [2]int { return [2]int{a.Attempt, int(a.Number)} }))
			assert.GreaterOrEqual(t, copies[2].At.Sub(copies[1].At), wait-time.Millisecond)

			f.Ack(hopeless) // however late
			f.RequireState(rmq.Done, hopeless)
		}
	})
}

func TestUnansweredMessageIsResentOnceByAnyNumberOfSchedulers(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		queue := f.Declare(rmq.Queue{Target: harness.PullTarget, Resend: []rmq.Duration{moment, moment}, AckTimeout: 4 * moment})
		ids := f.CommitMany(10, rmq.Message{Queue: queue})
		attempts := map[string][]int{}
		for _, d := range f.Pull(queue, 3*len(ids)) {
			attempts[d.ID] = append(attempts[d.ID], d.Attempt)
		}
		f.Await(rmq.Dead, ids...)
		f.RequireNothingToPull(queue)
		for _, id := range ids {
			assert.Equal(t, []int{1, 2, 3}, attempts[id])
			assert.Len(t, f.Events(id, "dead"), 1)
		}
		assert.Contains(t, f.Message(ids[0]).Summary.Reason, "no acknowledgement")
	})
}

func TestDoneMessageIsPurgedAndDeadOneStays(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		queue := f.Declare(rmq.Queue{Target: harness.PullTarget, Retention: moment})
		dead := f.Commit(rmq.Message{Queue: queue})
		f.FailNext(queue, "no")
		parent := f.Commit(rmq.Message{Topic: f.DeclareFanout(queue)})
		delivery, done := f.Deliveries(parent)[queue], f.Commit(rmq.Message{Queue: queue})

		f.Ack(done)
		f.Await(harness.Purged, done)
		f.RequireState(rmq.Routed, parent) // it outlives its deliveries
		assert.NotEmpty(t, f.Pull(queue, 1)[0].Body)
		f.Ack(delivery)
		f.Await(harness.Purged, delivery, parent)
		f.RequireState(rmq.Dead, dead)
	})
}
