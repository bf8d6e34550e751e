package service_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

const (
	yes = `{"code":0,"data":1}`
	no  = `{"code":0,"data":0}`
	// checksPerQueue is how many check-backs one scheduler makes at once for one queue.
	checksPerQueue = 32
)

func TestCheckAnswerDecidesThePreMessage(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		// The endpoint answers with the message's own body.
		endpoint, asked := serve(f, func(reply http.ResponseWriter, d *rmq.Delivery) {
			if d.Key == "broken" {
				reply.WriteHeader(http.StatusInternalServerError)
			}
			_, _ = reply.Write(d.Body)
		})
		queue := f.Declare(rmq.Queue{Target: harness.PullTarget, Check: rmq.Check{Endpoint: endpoint, After: moment, MaxAttempts: 2, Timeout: rmq.Duration(time.Minute)}})
		byState := map[rmq.State][]string{rmq.InDoubt: {f.Prepare(rmq.Message{Queue: queue, Key: "broken", Body: []byte(yes)})}}
		for answer, state := range map[string]rmq.State{
			yes: rmq.Ready, `{"code":0,"data":"1"}`: rmq.Ready, `{"code":0,"data":true}`: rmq.Ready,
			no: rmq.Cancelled, `{"code":0,"data":2}`: rmq.Cancelled, `{"code":0,"data":false}`: rmq.Cancelled,
			`{"code":1,"data":1}`: rmq.InDoubt, `{"code":0}`: rmq.InDoubt, `<html>`: rmq.InDoubt,
		} {
			byState[state] = append(byState[state], f.Prepare(rmq.Message{Queue: queue, Body: []byte(answer)}))
		}
		for state, ids := range byState {
			f.Await(state, ids...)
		}
		assert.ElementsMatch(t, byState[rmq.Ready], slice.Map(f.Pull(queue, 3), func(d *rmq.Delivery) string { return d.ID }))
		f.RequireNothingToPull(queue)
		for _, id := range byState[rmq.InDoubt] {
			assert.Len(t, asked.Of(id), 2)
			assert.Contains(t, f.Message(id).Summary.Reason, "no answer after 2 checks")
		}

		// The producer's late confirm proves the commit, whatever the checks said.
		late := []string{byState[rmq.Cancelled][0], byState[rmq.InDoubt][0]}
		f.Confirm(late...)
		f.RequireState(rmq.Ready, late...)
		assert.Len(t, f.Events(late[0], "late_confirm"), 1)

		nobodyToAsk := f.Prepare(rmq.Message{Queue: f.Declare(rmq.Queue{Target: harness.PullTarget, Check: rmq.Check{After: moment}})})
		assert.EqualValues(t, rmq.InDoubt, f.AwaitReason(nobodyToAsk, "no check URL").State)
	})
}

func TestPreMessageIsCheckedAtItsProducer(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		queueCheck, askedQueue := serveCheck(f, no)
		producerCheck, askedProducer := serveCheck(f, yes)
		producer, err := f.Client.DeclareProducer(t.Context(), rmq.Producer{Name: "producer-" + rmq.NewID(), Check: producerCheck})
		require.NoError(t, err)
		queue := f.Declare(rmq.Queue{Check: queueCheck})
		f.Consume(queue, nil)

		named, nameless := f.Prepare(rmq.Message{Queue: queue, Producer: producer.Name}), f.Prepare(rmq.Message{Queue: queue})
		f.Await(rmq.Done, named)
		f.Await(rmq.Cancelled, nameless)
		assert.Equal(t, []string{nameless}, askedQueue.IDs())
		require.Equal(t, []string{named}, askedProducer.IDs())
		assert.Equal(t, producer.Name, askedProducer.All()[0].Headers["producer"])
		assert.Equal(t, "application/json", askedProducer.All()[0].ContentType)
	})
}

func TestEachCheckIsMadeOnceByAnyNumberOfSchedulers(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		check, asked := serveCheck(f, yes)
		ids := f.PrepareMany(200, rmq.Message{Queue: f.Declare(rmq.Queue{Target: harness.PullTarget, Check: check})})
		f.Await(rmq.Ready, ids...)
		assert.ElementsMatch(t, ids, asked.IDs())
	})
}

func TestHangingCheckURLDelaysNobodyElse(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		endpoint, stuck, release := serveHanging(f, no)
		hanging := f.Declare(rmq.Queue{Target: harness.PullTarget, Check: rmq.Check{Endpoint: endpoint, After: moment, Timeout: rmq.Duration(time.Minute)}})
		waiting := f.PrepareMany(100, rmq.Message{Queue: hanging})
		stuck.Await(checksPerQueue)

		check, _ := serveCheck(f, yes)
		f.Await(rmq.Ready, f.PrepareMany(40, rmq.Message{Queue: f.Declare(rmq.Queue{Target: harness.PullTarget, Check: check})})...)
		assert.LessOrEqual(t, len(stuck.All()), checksPerQueue*len(f.Schedulers))
		f.RequireState(rmq.Prepared, waiting...)

		release()
		f.Await(rmq.Cancelled, waiting...)
	})
}

// The scheduler gets one tick, at its start, and each backlog is larger than one call can take.
func TestBacklogDrainsWithoutAnotherTick(t *testing.T) {
	t.Parallel()
	system := harness.New(t, harness.Config{Services: 1, Schedulers: 1, Env: []string{"RMQ_TICK=1h", "RMQ_PURGE_EVERY=1h"}})
	system.Services[0].Start()
	f := system.Fixture(t)

	const soon = rmq.Duration(time.Millisecond)
	check, _ := serveCheck(f, no)
	check.After = soon
	unchecked := f.PrepareMany(200, rmq.Message{Queue: f.Declare(rmq.Queue{Target: harness.PullTarget, Check: check})})
	lastChance := f.Declare(rmq.Queue{Target: harness.PullTarget, Resend: []rmq.Duration{}, AckTimeout: soon})
	unanswered := f.CommitMany(1100, rmq.Message{Queue: lastChance})
	f.Pull(lastChance, len(unanswered))
	expired := f.CommitMany(1100, rmq.Message{Queue: f.Declare(rmq.Queue{Target: harness.PullTarget, Retention: soon})})
	f.Ack(expired...)

	system.Schedulers[0].Start()
	f.Await(rmq.Cancelled, unchecked...)
	f.Await(rmq.Dead, unanswered...)
	f.Await(harness.Purged, expired...)
}
