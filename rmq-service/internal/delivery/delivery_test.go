package delivery_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-runtime/outbound"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
	"github.com/reliable-message/rmq/rmq-service/internal/delivery"
	"github.com/reliable-message/rmq/rmq-service/internal/fault"
	"github.com/reliable-message/rmq/rmq-service/internal/receive"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
	"github.com/reliable-message/rmq/rmq-service/internal/target/pull"
	"github.com/reliable-message/rmq/rmq-service/internal/target/webhook"
)

const timeout, poll = 2 * time.Minute, 10 * time.Millisecond

// replica is a running Deliverer with a store of its own, and no broker.
type replica struct {
	*delivery.Deliverer
	t *testing.T
	// offer, if set, is the capacity that commits are told of, whatever the Deliverer has.
	offer atomic.Pointer[dal.Capacity]
	// stop shuts the Deliverer down, and waits for that.
	stop func()
}

func startReplica(t *testing.T, url string) *replica {
	t.Helper()
	return startReplicaWith(t, url, target.Set{spec.Pull: pull.Target{}, spec.Webhook: webhook.New(outbound.Config{})})
}

func startReplicaWith(t *testing.T, url string, targets target.Set) *replica {
	t.Helper()
	r := &replica{t: t}
	store, err := dal.Open(t.Context(), dal.Config{
		URL:    url,
		Target: targets.ForStore,
		Capacity: func(q *spec.Queue) dal.Capacity {
			if offer := r.offer.Load(); offer != nil {
				return *offer
			}
			return r.Capacity(q)
		},
		Observe: func(changes []dal.Change) { r.Observe(changes) },
	})
	require.NoError(t, err)
	committer := commit.New(store)
	r.Deliverer = delivery.New(delivery.Config{
		Store: store, Committer: committer, Targets: targets, Receiver: receive.New(store, committer), Faults: fault.NewLog(slog.New(slog.DiscardHandler)),
	})
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	running.Go(func() { r.Run(ctx) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(func() {
		r.stop()
		targets.Close()
		r.Committer.Wait()
		assert.NoError(t, store.Close())
	})
	return r
}

func (r *replica) declare(q spec.Queue) *spec.Queue {
	r.t.Helper()
	q, _, err := r.Store.Declarations().DeclareQueue(r.t.Context(), q.Patch(), q.Target.Kind.UsesBroker())
	require.NoError(r.t, err)
	return &q
}

func (r *replica) send(count int, m spec.Message) (ids []string) {
	r.t.Helper()
	var ops []dal.Op
	for range count {
		m.ID, m.Body = spec.NewID(), []byte("body")
		ids, ops = append(ids, m.ID), append(ops, dal.StoreOp(dal.Send, &m))
	}
	for _, result := range r.Committer.Do(r.t.Context(), ops...) {
		require.NoError(r.t, result.Err)
	}
	return ids
}

func (r *replica) pull(q *spec.Queue) string {
	r.t.Helper()
	result := r.Receiver.Receive(r.t.Context(), []dal.Pull{{Queue: q.Name, Capacity: dal.Capacity{Count: 10}}}, time.Hour, nil)[0]
	require.NoError(r.t, result.Err)
	require.Len(r.t, result.Copies, 1)
	return result.Copies[0].ID
}

// await waits until count of the messages are as is says.
func (r *replica) await(ids []string, count int, is func(*dal.Message) bool) {
	r.t.Helper()
	require.EventuallyWithT(r.t, func(c *assert.CollectT) {
		rows, err := r.Store.Messages(r.t.Context(), ids)
		require.NoError(c, err)
		require.GreaterOrEqual(c, len(rows)-len(slices.DeleteFunc(slices.Clone(rows), is)), count)
	}, timeout, poll)
}

func done(m *dal.Message) bool { return m.State == spec.Done }

// gatedWebhook holds each request until open is called.
func gatedWebhook(t *testing.T) (hook spec.Target, open func()) {
	gate, open := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-gate.Done() }))
	t.Cleanup(server.Close)
	return spec.Target{Endpoint: spec.Endpoint{URL: server.URL}}, open
}

// The tests of lateness run on synctest's clock, which stands still while the machine works.

func TestDelayedMessageIsNeverEarlyAndHardlyLate(t *testing.T) {
	url := daltest.URL(t, daltest.SQLite)
	synctest.Test(t, func(t *testing.T) {
		here, there := startReplica(t, url), startReplica(t, url)
		q := here.declare(spec.Queue{Name: "q"})
		for _, sender := range []*replica{here, there} {
			for _, delay := range []time.Duration{time.Millisecond, 77 * time.Millisecond, 3 * time.Second} {
				due := time.Now().Add(delay)
				ids := sender.send(1, spec.Message{Queue: q.Name, Delay: delay})
				require.Equal(t, ids[0], here.pull(q))
				assert.WithinRange(t, time.Now(), due, due.Add(300*time.Millisecond))
			}
		}
	})
}

func TestAcknowledgementAtAnyReplicaReleasesTheNextWithoutATick(t *testing.T) {
	url := daltest.URL(t, daltest.SQLite)
	synctest.Test(t, func(t *testing.T) {
		const handling = 10 * time.Millisecond
		here, there := startReplica(t, url), startReplica(t, url)
		q := here.declare(spec.Queue{Name: "q", Ordered: true})
		for _, acknowledger := range []*replica{here, there} {
			var consumers sync.WaitGroup
			began := time.Now()
			for _, id := range here.send(10, spec.Message{Queue: q.Name, Key: "account"}) {
				require.Equal(t, id, here.pull(q))
				consumers.Go(func() {
					time.Sleep(handling)
					assert.NoError(t, acknowledger.Committer.Do(t.Context(), dal.Op{Verb: dal.Ack, ID: id})[0].Err)
				})
			}
			consumers.Wait()
			assert.Less(t, time.Since(began), 10*2*handling)
		}
	})
}

func TestWebhooksStayBoundedWhenCommitsAreOfferedTheSameCapacity(t *testing.T) {
	t.Parallel()
	const bound, sent = 32, 50
	r := startReplica(t, daltest.URL(t, daltest.SQLite))
	hook, open := gatedWebhook(t)
	q := r.declare(spec.Queue{Name: "q", Target: hook, Resend: []spec.Duration{0, 0, 0}})
	r.offer.Store(&dal.Capacity{Count: sent, Bytes: 1 << 20})
	ids := r.send(sent, spec.Message{Queue: q.Name})
	r.offer.Store(nil)

	// The surplus is handed back, which costs it no attempt.
	r.await(ids, sent-bound, func(m *dal.Message) bool { return m.Delivery == 1 && m.Attempts == 0 })
	open()
	r.await(ids, sent, done)
}

func TestOutcomesAreWrittenWhileTheRowOfAnotherIsLocked(t *testing.T) {
	t.Parallel()
	url := daltest.URL(t, daltest.Postgres)
	r := startReplica(t, url)
	hook, open := gatedWebhook(t)
	q := r.declare(spec.Queue{Name: "q", Target: hook, Ordered: true})
	locked := r.send(1, spec.Message{Queue: q.Name, Key: "locked"})
	frozen, err := daltest.Connect(t, url).BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = frozen.ExecContext(t.Context(), "SELECT id FROM rmq_new_work FOR UPDATE")
	require.NoError(t, err)
	open()

	// Each needs the outcome of the one before. Had those waited for the lock, this would outlast the timeout.
	others := r.send(20, spec.Message{Queue: q.Name, Key: "other"})
	r.await(others, len(others), done)
	require.NoError(t, frozen.Rollback())
	r.await(locked, 1, done)
}

func TestHangingWebhooksLeaveAHealthyOneItsOwnShare(t *testing.T) {
	t.Parallel()
	r := startReplica(t, daltest.URL(t, daltest.SQLite))
	hanging, open := gatedWebhook(t)
	defer open()
	var stuck []string
	for i := range 8 { // together they take all the bytes that are shared
		q := r.declare(spec.Queue{Name: fmt.Sprint("hanging", i), Target: hanging})
		for range 2 {
			op := dal.StoreOp(dal.Send, &spec.Message{ID: spec.NewID(), Queue: q.Name, Body: make([]byte, spec.MaxBody)})
			require.NoError(t, r.Committer.Do(t.Context(), op)[0].Err)
			stuck = append(stuck, op.ID)
		}
	}
	r.await(stuck, len(stuck), func(m *dal.Message) bool { return m.Attempts > 0 })
	healthy, answer := gatedWebhook(t)
	answer()
	q := r.declare(spec.Queue{Name: "healthy", Target: healthy})
	assert.Positive(t, r.Capacity(q).Count)
	r.await(r.send(20, spec.Message{Queue: q.Name}), 20, done)
}
