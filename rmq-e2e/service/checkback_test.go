package service_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

const (
	yes = `{"code":0,"data":1}`
	no  = `{"code":0,"data":0}`
	// checksPerLane is how many check-backs one scheduler makes at once for one queue.
	checksPerLane = 32
)

func checkAnswerDecidesThePreMessage(w *world) {
	// The endpoint answers with the message's own body.
	endpoint, asked := w.endpoint(func(reply http.ResponseWriter, d *rmq.Delivery) {
		if d.Key == "broken" {
			reply.WriteHeader(http.StatusInternalServerError)
		}
		_, _ = reply.Write(d.Body)
	})
	queue := w.pullQueue(rmq.Queue{Check: rmq.Check{Endpoint: endpoint, After: moment, MaxAttempts: 2, Timeout: rmq.Duration(time.Minute)}})
	byState := map[rmq.State][]string{rmq.InDoubt: {w.prepare(rmq.Message{Queue: queue, Key: "broken", Body: []byte(yes)})}}
	for answer, state := range map[string]rmq.State{
		yes: rmq.Ready, `{"code":0,"data":"1"}`: rmq.Ready, `{"code":0,"data":true}`: rmq.Ready,
		no: rmq.Cancelled, `{"code":0,"data":2}`: rmq.Cancelled, `{"code":0,"data":false}`: rmq.Cancelled,
		`{"code":1,"data":1}`: rmq.InDoubt, `{"code":0}`: rmq.InDoubt, `<html>`: rmq.InDoubt,
	} {
		byState[state] = append(byState[state], w.prepare(rmq.Message{Queue: queue, Body: []byte(answer)}))
	}
	for state, ids := range byState {
		w.await(state, ids...)
	}
	assert.ElementsMatch(w, byState[rmq.Ready], each(w.pull(queue, 3), func(d *rmq.Delivery) string { return d.ID }))
	w.requireNothingToPull(queue)
	for _, id := range byState[rmq.InDoubt] {
		assert.Len(w, asked.of(id), 2)
		assert.Contains(w, w.message(id).Summary.Reason, "no answer after 2 checks")
	}

	// The producer's late confirm proves the commit, whatever the checks said.
	late := []string{byState[rmq.Cancelled][0], byState[rmq.InDoubt][0]}
	w.confirm(late...)
	w.requireState(rmq.Ready, late...)
	assert.Equal(w, 1, w.events(late[0], "late_confirm"))

	nobodyToAsk := w.prepare(rmq.Message{Queue: w.pullQueue(rmq.Queue{Check: rmq.Check{After: moment}})})
	assert.EqualValues(w, rmq.InDoubt, w.awaitReason(nobodyToAsk, "no check.url").State)
}

func preMessageIsCheckedAtItsProducer(w *world) {
	queueCheck, askedQueue := w.answering(no)
	producerCheck, askedProducer := w.answering(yes)
	producer, err := w.client.DeclareProducer(w.Context(), rmq.Producer{Name: "producer-" + rmq.NewID(), Check: producerCheck})
	require.NoError(w, err)
	queue := w.queue(rmq.Queue{Check: queueCheck})
	w.consume(queue, nil)

	named, nameless := w.prepare(rmq.Message{Queue: queue, Producer: producer.Name}), w.prepare(rmq.Message{Queue: queue})
	w.await(rmq.Done, named)
	w.await(rmq.Cancelled, nameless)
	assert.Equal(w, []string{nameless}, askedQueue.ids())
	require.Equal(w, []string{named}, askedProducer.ids())
	assert.Equal(w, producer.Name, askedProducer.all()[0].Headers["producer"])
	assert.Equal(w, "application/json", askedProducer.all()[0].ContentType)
}

func eachCheckIsMadeOnceByAnyNumberOfSchedulers(w *world) {
	check, asked := w.answering(yes)
	ids := w.prepareMany(200, rmq.Message{Queue: w.pullQueue(rmq.Queue{Check: check})})
	w.await(rmq.Ready, ids...)
	assert.ElementsMatch(w, ids, asked.ids())
}

func hangingCheckURLDelaysNobodyElse(w *world) {
	endpoint, stuck, release := w.hanging(no)
	hanging := w.pullQueue(rmq.Queue{Check: rmq.Check{Endpoint: endpoint, After: moment, Timeout: rmq.Duration(time.Minute)}})
	waiting := w.prepareMany(100, rmq.Message{Queue: hanging})
	stuck.await(checksPerLane)

	check, _ := w.answering(yes)
	w.await(rmq.Ready, w.prepareMany(40, rmq.Message{Queue: w.pullQueue(rmq.Queue{Check: check})})...)
	assert.LessOrEqual(w, len(stuck.all()), checksPerLane*len(w.system.Schedulers))
	w.requireState(rmq.Prepared, waiting...)

	release()
	w.await(rmq.Cancelled, waiting...)
}

// The scheduler gets one tick, at its start, and each backlog is larger than one call can take.
func TestBacklogDrainsWithoutAnotherTick(t *testing.T) {
	t.Parallel()
	system := harness.New(t, harness.Config{Services: 1, Schedulers: 1, Env: []string{"RMQ_TICK=1h", "RMQ_PURGE_EVERY=1h"}})
	system.Services[0].Start()
	w := newWorld(t, system)

	const soon = rmq.Duration(time.Millisecond)
	check, _ := w.answering(no)
	check.After = soon
	unchecked := w.prepareMany(200, rmq.Message{Queue: w.pullQueue(rmq.Queue{Check: check})})
	lastChance := w.pullQueue(rmq.Queue{Resend: []rmq.Duration{}, AckTimeout: soon})
	unanswered := w.commitMany(1100, rmq.Message{Queue: lastChance})
	w.pull(lastChance, len(unanswered))
	expired := w.commitMany(1100, rmq.Message{Queue: w.pullQueue(rmq.Queue{Retention: soon})})
	w.ack(expired...)

	system.Schedulers[0].Start()
	w.await(rmq.Cancelled, unchecked...)
	w.await(rmq.Dead, unanswered...)
	w.await("", expired...)
}
