package admin

import (
	"errors"
	"log/slog"
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-dal/stats"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-runtime/routing"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
	"github.com/reliable-message/rmq/rmq-service/internal/fault"
	"github.com/reliable-message/rmq/rmq-service/internal/relays"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

const root = "root-token-of-the-tests"

var everything = dal.Capacity{Count: spec.MaxItems, Bytes: math.MaxInt}

// fixture is a handler on a clock that the test moves. The test also plays the deliverer and the scheduler.
type fixture struct {
	*Handler
	t          *testing.T
	clock      atomic.Int64
	brokerDown atomic.Bool
}

// standIn is a target that is up, unless it uses the broker and that is down.
type standIn struct{ down *atomic.Bool }

func (standIn) Traits(q *spec.Queue) target.Traits {
	return target.Traits{Target: daltest.Target(q), Acknowledges: q.Target.Kind == spec.Webhook}
}

func (standIn) Close() {}

func (s standIn) Status() error {
	if s.down.Load() {
		return errors.New("connection refused")
	}
	return nil
}

func newFixture(t *testing.T, url string) *fixture {
	t.Helper()
	logger, f := slog.New(slog.DiscardHandler), &fixture{t: t}
	f.clock.Store(time.Now().UnixMilli())
	store, err := dal.Open(t.Context(), dal.Config{URL: url, Target: daltest.Target, Route: routing.Match, Now: func() time.Time { return time.UnixMilli(f.clock.Load()) }})
	require.NoError(t, err)
	committer, auth := commit.New(store), access.New(store.DB(), logger)
	t.Cleanup(func() {
		committer.Wait()
		require.NoError(t, store.Close())
	})
	require.NoError(t, auth.Bootstrap(t.Context(), access.Bootstrap{Token: root}))
	up := standIn{new(atomic.Bool)}
	f.Handler = New(Config{
		Store: store, Committer: committer, Auth: auth, Faults: fault.NewLog(logger), Relays: relays.New(store.DB(), auth, store.Now),
		Targets: target.Set{spec.RabbitMQ: standIn{&f.brokerDown}, spec.Pull: up, spec.Webhook: up},
	})
	f.pass(0)
	return f
}

// pass moves the clock. A scheduler runs meanwhile.
func (f *fixture) pass(d time.Duration) {
	require.NoError(f.t, stats.New(f.store.DB()).NoteScheduler(f.t.Context(), f.clock.Add(d.Milliseconds())))
}

func (f *fixture) declare(q spec.Queue) {
	f.t.Helper()
	_, _, err := f.store.Declarations().DeclareQueue(f.t.Context(), q.Patch(), true)
	require.NoError(f.t, err)
}

func (f *fixture) setPaused(queue string, paused bool) {
	_, err := f.PauseQueue(f.t.Context(), &adminpb.PauseRequest{Token: root, Name: queue, Paused: paused})
	require.NoError(f.t, err)
}

func (f *fixture) do(ops ...dal.Op) {
	f.t.Helper()
	for _, result := range f.committer.Do(f.t.Context(), ops...) {
		require.NoError(f.t, result.Err)
	}
}

func (f *fixture) put(verb dal.Verb, m spec.Message) {
	f.t.Helper()
	m.Body = []byte("x")
	f.do(dal.StoreOp(verb, &m))
}

// deliver gets a queue's due messages out, as its target's deliverer or a pulling consumer would.
func (f *fixture) deliver(queue string) (ids []string) {
	f.t.Helper()
	if f.targets.IsDown(f.store.Catalog().Queues[queue]) {
		return nil
	}
	claimed, err := f.store.Claim(f.t.Context(), queue, everything)
	require.NoError(f.t, err)
	for _, c := range claimed {
		f.do(dal.Op{Verb: dal.Published, ID: c.After.ID, Number: c.After.Delivery})
	}
	pulled, err := f.store.Pull(f.t.Context(), dal.Pull{Queue: queue, Capacity: everything})
	require.NoError(f.t, err)
	for _, c := range append(claimed, pulled...) {
		ids = append(ids, c.After.ID)
	}
	return ids
}

// fail delivers a queue's due messages, and fails each.
func (f *fixture) fail(queue string, op dal.Op) {
	f.t.Helper()
	ids := f.deliver(queue)
	for _, op.ID = range ids {
		op.Verb = dal.Fail
		f.do(op)
	}
	now := f.store.Now()
	require.NoError(f.t, stats.New(f.store.DB()).AddActivity(f.t.Context(), []*stats.Activity{{Minute: now - now%minuteMs, Queue: queue, Failed: int64(len(ids))}}))
}

func (f *fixture) detailOf(id string) *adminpb.MessageDetail {
	f.t.Helper()
	d, err := f.GetMessage(f.t.Context(), &rmqpb.MessageRequest{Token: root, MessageId: id})
	require.NoError(f.t, err)
	return d
}
