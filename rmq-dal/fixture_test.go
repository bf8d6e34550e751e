package dal_test

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
)

var plenty = dal.Capacity{Count: 1000, Bytes: 64 << 20}

// replica is a store with a clock that the test moves. Its topics pick the bindings whose key equals the routing key.
type replica struct {
	*dal.Store
	dal.Declarations
	t     *testing.T
	url   string
	clock *atomic.Int64
	// hasCapacity makes commits lease what they make ready.
	hasCapacity atomic.Bool
}

// onEachDatabase runs a conformance test.
func onEachDatabase(t *testing.T, test func(t *testing.T, r *replica)) {
	t.Helper()
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) { test(t, openReplica(t, url, newClock())) })
}

func newClock() *atomic.Int64 {
	clock := new(atomic.Int64)
	clock.Store(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli())
	return clock
}

func openReplica(t *testing.T, url string, clock *atomic.Int64) *replica {
	t.Helper()
	r := &replica{t: t, url: url, clock: clock}
	r.hasCapacity.Store(true)
	var err error
	r.Store, err = dal.Open(t.Context(), dal.Config{
		URL: url, Target: daltest.Target,
		Now: func() time.Time { return time.UnixMilli(clock.Load()) },
		Capacity: func(*spec.Queue) dal.Capacity {
			if r.hasCapacity.Load() {
				return plenty
			}
			return dal.Capacity{}
		},
		Route: func(topic *spec.Topic, key string, _ map[string]string) (queues []string) {
			for _, b := range topic.Bindings {
				if b.Key == key {
					queues = append(queues, b.Queue)
				}
			}
			return queues
		},
	})
	require.NoError(t, err)
	r.Declarations = r.Store.Declarations()
	t.Cleanup(func() { require.NoError(t, r.Close()) })
	return r
}

// another opens a second store on the same database and clock.
func (r *replica) another() *replica { return openReplica(r.t, r.url, r.clock) }

func (r *replica) advance(d time.Duration) { r.clock.Add(d.Milliseconds()) }

func (r *replica) declare(q spec.Queue) {
	r.t.Helper()
	_, _, err := r.DeclareQueue(r.t.Context(), q.Patch(), true)
	require.NoError(r.t, err)
}

func (r *replica) bind(topic string, bindings ...spec.Binding) {
	r.t.Helper()
	_, _, err := r.DeclareTopic(r.t.Context(), spec.TopicPatch{Name: topic, Type: spec.TypeDirect, Bindings: bindings})
	require.NoError(r.t, err)
}

// try applies ops as one call.
func (r *replica) try(ops ...dal.Op) []dal.Result {
	r.t.Helper()
	call := &dal.Call{Ops: ops, Results: make([]dal.Result, len(ops))}
	require.NoError(r.t, r.Apply(r.t.Context(), []*dal.Call{call}))
	return call.Results
}

// must applies ops that have to succeed, and returns the last one's state.
func (r *replica) must(ops ...dal.Op) spec.State {
	r.t.Helper()
	results := r.try(ops...)
	for i, result := range results {
		require.NoError(r.t, result.Err, "op %d", i)
	}
	return results[len(results)-1].State
}

func (r *replica) refuses(code spec.Code, op dal.Op) {
	r.t.Helper()
	require.ErrorIs(r.t, r.try(op)[0].Err, code)
}

func (r *replica) row(id string) *dal.Message {
	r.t.Helper()
	m, err := r.Message(r.t.Context(), id)
	require.NoError(r.t, err)
	return m
}

func (r *replica) exists(id string) bool {
	r.t.Helper()
	found, err := r.States(r.t.Context(), []string{id})
	require.NoError(r.t, err)
	return len(found) == 1
}

func (r *replica) timeline(id string) (kinds []dal.EventKind) {
	r.t.Helper()
	events, err := r.Events(r.t.Context(), id)
	require.NoError(r.t, err)
	for _, e := range events {
		kinds = append(kinds, e.Kind)
	}
	return kinds
}

// claim returns the ids that a claim leases, sorted.
func (r *replica) claim(queue string) []string { return r.claimWith(queue, nil) }

// claimWith is claim with a lease for the messages of a pull queue.
func (r *replica) claimWith(queue string, lease *dal.Lease) (ids []string) {
	r.t.Helper()
	catalog, err := r.Reload(r.t.Context())
	require.NoError(r.t, err)
	changes, err := r.Claim(r.t.Context(), queue, plenty)
	if catalog.Queues[queue].Target.Kind == spec.Pull {
		changes, err = r.Pull(r.t.Context(), dal.Pull{Queue: queue, Lease: lease, Capacity: plenty})
	}
	require.NoError(r.t, err)
	for _, c := range changes {
		ids = append(ids, c.After.ID)
	}
	slices.Sort(ids)
	return ids
}

func (r *replica) sweepUnanswered(queue string, backlog dal.Backlog) (total int) {
	r.t.Helper()
	for _, step := range []dal.Step{dal.StepResend, dal.StepGiveUp, dal.StepLease, dal.StepHeld} {
		count, err := r.SweepUnanswered(r.t.Context(), step, queue, backlog, 1000)
		require.NoError(r.t, err)
		total += count
	}
	return total
}

func (r *replica) claimChecks(partition string) []*dal.Message {
	r.t.Helper()
	checks, _, err := r.ClaimChecks(r.t.Context(), partition, plenty)
	require.NoError(r.t, err)
	return checks
}

func (r *replica) purge() (total int) {
	r.t.Helper()
	for more := true; more; {
		var deleted int
		var err error
		deleted, more, err = r.Purge(r.t.Context(), 100)
		require.NoError(r.t, err)
		total += deleted
	}
	return total
}

func prepareOp(id, queue string) dal.Op {
	return dal.StoreOp(dal.Prepare, &spec.Message{ID: id, Queue: queue, Body: []byte("body")})
}

func sendOp(id, queue string) dal.Op { return keyedOp(id, queue, "") }

func keyedOp(id, queue, key string) dal.Op {
	return dal.StoreOp(dal.Send, &spec.Message{ID: id, Queue: queue, Key: key, Body: []byte("body")})
}

func op(verb dal.Verb, id string) dal.Op { return dal.Op{Verb: verb, ID: id} }

func about(verb dal.Verb, id string, number int64) dal.Op {
	return dal.Op{Verb: verb, ID: id, Number: number, Reason: "because"}
}

func answerOp(id string, number int64, answer spec.Answer) dal.Op {
	return dal.Op{Verb: dal.Checked, ID: id, Number: number, Answer: answer}
}

func waits(durations ...time.Duration) []spec.Duration {
	list := []spec.Duration{}
	for _, d := range durations {
		list = append(list, spec.Duration(d))
	}
	return list
}

func checked(attempts int) spec.Check {
	return spec.Check{Endpoint: spec.Endpoint{URL: "http://127.0.0.1:1/check"}, MaxAttempts: attempts}
}
