package service_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/dial"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb/adminservice"
)

const (
	moment = rmq.Duration(50 * time.Millisecond)
	never  = rmq.Duration(time.Hour)
	// glance is the gap between two questions to the service.
	glance = 100 * time.Millisecond
)

// world is one test's view of a system. Its helpers fail the test on any error.
type world struct {
	*testing.T
	system *harness.System
	broker *servertest.Broker
	// client talks to any replica. replicas has a client that is tied to each.
	client   *rmq.Client
	replicas []*rmq.Client
	admin    adminservice.Client
}

func newWorld(t *testing.T, system *harness.System) *world {
	t.Helper()
	w := &world{T: t, system: system, broker: servertest.SharedBroker(t), client: system.Client(t), admin: system.AdminStub(t)}
	for _, service := range system.Services {
		w.replicas = append(w.replicas, system.Client(t, service))
	}
	return w
}

func startWorld(t *testing.T, config harness.Config) *world {
	t.Helper()
	return newWorld(t, harness.Start(t, config))
}

func (w *world) replica(i int) *rmq.Client { return w.replicas[i%len(w.replicas)] }

// queue declares q, under a fresh name if it has none.
func (w *world) queue(q rmq.Queue) string {
	w.Helper()
	if q.Name == "" {
		q.Name = w.broker.Name()
		// A paused queue cannot be refilled after the broker's one has been cleaned up.
		w.Cleanup(func() {
			_, _ = w.admin.PauseQueue(context.Background(), &adminpb.PauseRequest{Token: w.system.Token, Name: q.Name, Paused: true})
		})
	}
	_, err := w.client.DeclareQueue(w.Context(), q)
	require.NoError(w, err)
	return q.Name
}

func (w *world) pullQueue(q rmq.Queue) string {
	w.Helper()
	q.Target.Kind = rmq.TargetPull
	return w.queue(q)
}

func (w *world) topic(topic rmq.Topic) string {
	w.Helper()
	if topic.Name == "" {
		topic.Name = "topic-" + rmq.NewID()
	}
	_, err := w.client.DeclareTopic(w.Context(), topic)
	require.NoError(w, err)
	return topic.Name
}

func (w *world) fanout(queues ...string) string {
	w.Helper()
	topic := rmq.Topic{Type: rmq.TypeFanout}
	for _, queue := range queues {
		topic.Bindings = append(topic.Bindings, rmq.Binding{Queue: queue})
	}
	return w.topic(topic)
}

// batch runs the ops through a client and returns their ids.
func (w *world) batch(client *rmq.Client, ops ...rmq.Op) (ids []string) {
	w.Helper()
	_, err := client.Batch(w.Context(), ops...)
	require.NoError(w, err)
	for _, op := range ops {
		ids = append(ids, op.ID())
	}
	return ids
}

func (w *world) prepare(m rmq.Message) string {
	w.Helper()
	return w.batch(w.replica(0), rmq.PrepareOp(withBody(m)))[0]
}

// confirm goes to another replica than prepare, which has nothing of the message in memory.
func (w *world) confirm(ids ...string) {
	w.Helper()
	w.batch(w.replica(1), each(ids, rmq.ConfirmOp)...)
}

// commit pre-sends and confirms.
func (w *world) commit(m rmq.Message) string {
	w.Helper()
	id := w.prepare(m)
	w.confirm(id)
	return id
}

// commitMany pre-sends and confirms count messages like m, spread over the replicas.
func (w *world) commitMany(count int, m rmq.Message) []string {
	w.Helper()
	ids := w.prepareMany(count, m)
	w.batch(w.replica(0), each(ids[:count/2], rmq.ConfirmOp)...)
	w.confirm(ids[count/2:]...)
	return ids
}

func (w *world) prepareMany(count int, m rmq.Message) []string {
	w.Helper()
	return w.batch(w.replica(0), each(slices.Repeat([]rmq.Message{withBody(m)}, count), rmq.PrepareOp)...)
}

func (w *world) ack(ids ...string) {
	w.Helper()
	w.batch(w.client, each(ids, rmq.AckOp)...)
}

// pull waits for count copies.
func (w *world) pull(queue string, count int) (copies []*rmq.Delivery) {
	w.Helper()
	for deadline := time.Now().Add(harness.Patience); len(copies) < count; {
		require.True(w, time.Now().Before(deadline), "pulled %d of %d", len(copies), count)
		more, err := w.client.Receive(w.Context(), queue, min(count-len(copies), 1000), time.Second)
		require.NoError(w, err)
		copies = append(copies, more...)
	}
	return copies
}

func (w *world) requireNothingToPull(queue string) {
	w.Helper()
	copies, err := w.client.Receive(w.Context(), queue, 1, 0)
	require.NoError(w, err)
	require.Empty(w, copies)
}

func (w *world) states(ids ...string) map[string]rmq.State {
	w.Helper()
	states, err := w.client.States(w.Context(), ids...)
	require.NoError(w, err)
	return states
}

// await waits until every message is in that state. The empty state means purged.
func (w *world) await(want rmq.State, ids ...string) {
	w.Helper()
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(glance) {
		states := w.states(ids...)
		ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return states[id] == want })
		if len(ids) == 0 {
			return
		}
		if time.Now().After(deadline) {
			w.Fatalf("%d messages are not %s, such as %v", len(ids), want, w.message(ids[0]))
		}
	}
}

func (w *world) requireState(want rmq.State, ids ...string) {
	w.Helper()
	states := w.states(ids...)
	for _, id := range ids {
		require.Equal(w, want, states[id], "message %s", id)
	}
}

// awaitReason waits until the message's reason holds text.
func (w *world) awaitReason(id, text string) *adminpb.MessageSummary {
	w.Helper()
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(glance) {
		m := w.message(id)
		if strings.Contains(m.Summary.Reason, text) {
			return m.Summary
		}
		require.True(w, time.Now().Before(deadline), "no reason with %q: %v", text, m)
	}
}

func (w *world) message(id string) *adminpb.MessageDetail {
	w.Helper()
	return retried(w, func() (*adminpb.MessageDetail, error) {
		return w.admin.GetMessage(w.Context(), &rmqpb.MessageRequest{Token: w.system.Token, MessageId: id})
	})
}

// retried repeats a stub's call while a busy machine makes it UNAVAILABLE, as the SDK does with its own.
func retried[Reply any](w *world, call func() (Reply, error)) Reply {
	w.Helper()
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(glance) {
		reply, err := call()
		if !errors.Is(dial.Error(err), rmq.ErrUnavailable) || time.Now().After(deadline) {
			require.NoError(w, err)
			return reply
		}
	}
}

// events counts the entries of one kind in a message's timeline.
func (w *world) events(id, kind string) int {
	w.Helper()
	return len(slices.DeleteFunc(w.message(id).Timeline, func(e *adminpb.Event) bool { return e.Kind != kind }))
}

// deliveries returns the ids of a topic message's deliveries, by queue.
func (w *world) deliveries(id string) map[string]string {
	w.Helper()
	ids := map[string]string{}
	for _, delivery := range w.message(id).Deliveries {
		assert.Equal(w, id, delivery.ParentId)
		ids[delivery.Queue] = delivery.Id
	}
	return ids
}

// operate does what an operator would: resend, discard, confirm, cancel or recheck.
func (w *world) operate(action, id string) {
	w.Helper()
	_, err := w.admin.ActOnMessage(w.Context(), &adminpb.ActionRequest{Token: w.system.Token, MessageId: id, Action: action, Reason: "test"})
	require.NoError(w, err)
}

func (w *world) setPaused(queue string, paused bool) {
	w.Helper()
	retried(w, func() (*rmqpb.Queue, error) {
		return w.admin.PauseQueue(w.Context(), &adminpb.PauseRequest{Token: w.system.Token, Name: queue, Paused: paused})
	})
}

func withBody(m rmq.Message) rmq.Message {
	if m.Body == nil {
		m.Body = []byte(`{"order":1}`)
	}
	return m
}

func each[In, Out any](inputs []In, convert func(In) Out) []Out {
	outputs := make([]Out, len(inputs))
	for i, input := range inputs {
		outputs[i] = convert(input)
	}
	return outputs
}
