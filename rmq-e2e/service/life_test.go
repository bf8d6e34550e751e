package service_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/dial"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
)

func confirmedMessageArrivesAndCancelledOneNever(w *world) {
	for queue, received := range w.everyTarget(rmq.Queue{}) {
		m := rmq.Message{Queue: queue, Key: "订单 7", Body: []byte("\x00\xff'\\"), ContentType: "application/x-raw"}
		undecided, cancelled := w.prepare(m), w.prepare(m)
		w.batch(w.client, rmq.CancelOp(cancelled))
		confirmed, sent := w.commit(m), w.batch(w.client, rmq.SendOp(m))[0]

		w.await(rmq.Done, confirmed, sent)
		assert.ElementsMatch(w, []string{confirmed, sent}, received.ids())
		for _, got := range received.all() {
			arrived := rmq.Message{Queue: got.Queue, Key: got.Key, Body: got.Body, ContentType: got.ContentType}
			assert.Equal(w, m, arrived)
			assert.Equal(w, 1, got.Attempt)
		}
		assert.True(w, w.states(undecided)[undecided].Undecided())
		w.requireState(rmq.Cancelled, cancelled)
	}
}

func copyInRabbitMQIsTheCallersBytesWithTheIDAndCounters(w *world) {
	queue := w.queue(rmq.Queue{})
	m := withBody(rmq.Message{Queue: queue, Headers: map[string]string{"tenant": "北京"}})
	id := w.commit(m)
	assert.Regexp(w, `^[0-9a-f]{12}7[0-9a-f]{19}$`, id)
	w.await(rmq.Sent, id)
	require.NoError(w, w.client.SendDirect(w.Context(), m))

	copies := w.broker.Take(queue)
	require.Len(w, copies, 2)
	for _, got := range copies {
		assert.Equal(w, m.Body, got.Body)
		assert.Equal(w, "application/json", got.ContentType)
		assert.Equal(w, amqp.Persistent, got.DeliveryMode)
		assert.Equal(w, "北京", got.Headers["tenant"])
	}
	assert.Equal(w, id, copies[0].MessageId)
	assert.EqualValues(w, 1, copies[0].Headers["x-rmq-attempt"])
	assert.EqualValues(w, 1, copies[0].Headers["x-rmq-delivery"])
	assert.Empty(w, copies[1].MessageId)
}

func repeatedCallPublishesNothingNew(w *world) {
	queue := w.queue(rmq.Queue{})
	m := withBody(rmq.Message{Queue: queue})
	prepare, send, routed := rmq.PrepareOp(m), rmq.SendOp(m), rmq.SendOp(withBody(rmq.Message{Topic: w.fanout(queue)}))
	repeat := func() {
		var callers sync.WaitGroup
		for i := range 4 {
			client := w.system.Client(w, w.system.Services[i%len(w.replicas)]) // its own, so that calls are not merged
			callers.Go(func() {
				_, err := client.Batch(w.Context(), prepare, rmq.ConfirmOp(prepare.ID()), send, routed)
				assert.NoError(w, err)
			})
		}
		callers.Wait()
	}
	repeat()
	ids := []string{prepare.ID(), send.ID(), w.deliveries(routed.ID())[queue]}
	w.await(rmq.Sent, ids...)
	repeat()
	w.ack(ids...)
	w.ack(ids...)
	repeat()

	last := w.commitMany(2, m) // behind whatever each replica has published
	w.await(rmq.Sent, last...)
	assert.ElementsMatch(w, append(last, ids...), w.takeIDs(queue))
	w.requireState(rmq.Done, ids...)
}

// Whatever the check answers do, the table lets exactly one of the producer's two calls succeed.
func racingDecisionsGiveEachIDOneOutcome(w *world) {
	queue := w.queue(rmq.Queue{Check: rmq.Check{After: never}})
	received := w.consume(queue, nil)
	ids := w.prepareMany(1000, rmq.Message{Queue: queue})
	scheduler := w.system.ScheduleStub(w)
	answer := func(answer string, ids []string) {
		_, err := scheduler.ReportChecks(w.Context(), &schedulepb.ReportChecksRequest{
			Token: w.system.SchedulerToken,
			Answers: each(ids, func(id string) *schedulepb.CheckAnswer {
				return &schedulepb.CheckAnswer{MessageId: id, Number: 1, Answer: answer}
			}),
		})
		if err != nil {
			assert.ErrorIs(w, dial.Error(err), rmq.ErrUnavailable)
		}
	}

	random := rand.New(rand.NewPCG(2, 1000))
	var delivered, cancelled []string
	for chunk := range slices.Chunk(ids, 20) {
		var confirms, cancels []rmq.Result
		racers := []func(){
			func() { confirms, _ = w.replica(0).Batch(w.Context(), each(chunk, rmq.ConfirmOp)...) },
			func() { cancels, _ = w.replica(1).Batch(w.Context(), each(chunk, rmq.CancelOp)...) },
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
				require.ErrorIs(w, cancels[i].Err, rmq.ErrConflict)
				delivered = append(delivered, id)
			} else {
				require.ErrorIs(w, confirms[i].Err, rmq.ErrConflict)
				require.NoError(w, cancels[i].Err)
				cancelled = append(cancelled, id)
			}
		}
	}
	require.NotEmpty(w, delivered)
	require.NotEmpty(w, cancelled)
	w.await(rmq.Done, delivered...)
	w.requireState(rmq.Cancelled, cancelled...)
	assert.Equal(w, slices.Sorted(slices.Values(delivered)), slices.Sorted(slices.Values(received.ids())))
}

func contradictionIsAConflictAndChangesNothing(w *world) {
	m := withBody(rmq.Message{Queue: w.pullQueue(rmq.Queue{Check: rmq.Check{After: never}})})
	prepared, cancelled, confirmed := w.prepare(m), w.prepare(m), w.commit(m)
	w.batch(w.client, rmq.CancelOp(cancelled))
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
		"another destination":     rmq.PrepareOp(as(prepared, func(m *rmq.Message) { m.Queue = w.pullQueue(rmq.Queue{}) })),
		"failure of an undecided": rmq.FailOp(&rmq.Delivery{ID: prepared}, errors.New("no")),
	} {
		_, err := w.replica(1).Batch(w.Context(), op)
		assert.ErrorIs(w, err, rmq.ErrConflict, name)
	}
	w.prepare(as(prepared, func(m *rmq.Message) { m.Headers = map[string]string{"traceparent": "differs"} }))
	assert.Equal(w, map[string]rmq.State{prepared: rmq.Prepared, cancelled: rmq.Cancelled, confirmed: rmq.Ready}, w.states(prepared, cancelled, confirmed))
}

func failuresClimbTheLadderToDeadAndAReplayStartsAfresh(w *world) {
	const wait = 300 * time.Millisecond
	settings := rmq.Queue{Resend: []rmq.Duration{moment, rmq.Duration(wait)}}
	for _, queue := range []string{w.queue(settings), w.pullQueue(settings)} {
		var mended atomic.Bool
		received := w.consume(queue, func(_ context.Context, d *rmq.Delivery) error {
			switch {
			case mended.Load():
				return nil
			case d.Key == "hopeless":
				return rmq.Permanent(errors.New("no such account"))
			}
			return errors.New("the ledger is locked")
		})
		id, hopeless := w.commit(rmq.Message{Queue: queue}), w.commit(rmq.Message{Queue: queue, Key: "hopeless"})
		w.await(rmq.Dead, id, hopeless)
		assert.Equal(w, "the ledger is locked", w.message(id).Summary.Reason)
		assert.Len(w, received.of(hopeless), 1)

		mended.Store(true)
		w.operate("resend", id)
		w.await(rmq.Done, id)
		copies := received.of(id)
		require.Equal(w, [][2]int{{1, 1}, {2, 2}, {3, 3}, {1, 4}}, each(copies, func(a arrival) [2]int { return [2]int{a.Attempt, int(a.Number)} }))
		assert.GreaterOrEqual(w, copies[2].at.Sub(copies[1].at), wait-time.Millisecond)

		w.ack(hopeless) // however late
		w.requireState(rmq.Done, hopeless)
	}
}

func silenceIsResentOnceByAnyNumberOfSchedulers(w *world) {
	queue := w.pullQueue(rmq.Queue{Resend: []rmq.Duration{moment, moment}, AckTimeout: 4 * moment})
	ids := w.commitMany(10, rmq.Message{Queue: queue})
	attempts := map[string][]int{}
	for _, d := range w.pull(queue, 3*len(ids)) {
		attempts[d.ID] = append(attempts[d.ID], d.Attempt)
	}
	w.await(rmq.Dead, ids...)
	w.requireNothingToPull(queue)
	for _, id := range ids {
		assert.Equal(w, []int{1, 2, 3}, attempts[id])
		assert.Equal(w, 1, w.events(id, "dead"))
	}
	assert.Contains(w, w.message(ids[0]).Summary.Reason, "no acknowledgement")
}

func doneMessageIsPurgedAndDeadOneStays(w *world) {
	queue := w.pullQueue(rmq.Queue{Retention: moment})
	dead := w.commit(rmq.Message{Queue: queue})
	w.batch(w.client, rmq.FailOp(w.pull(queue, 1)[0], rmq.Permanent(errors.New("no"))))
	parent := w.commit(rmq.Message{Topic: w.fanout(queue)})
	delivery, done := w.deliveries(parent)[queue], w.commit(rmq.Message{Queue: queue})

	w.ack(done)
	w.await("", done)
	w.requireState(rmq.Routed, parent) // it outlives its deliveries
	assert.NotEmpty(w, w.pull(queue, 1)[0].Body)
	w.ack(delivery)
	w.await("", delivery, parent)
	w.requireState(rmq.Dead, dead)
}
