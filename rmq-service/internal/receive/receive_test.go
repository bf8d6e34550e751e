package receive_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
	"github.com/reliable-message/rmq/rmq-service/internal/receive"
)

// countingStore counts the transactions that write or lock messages.
type countingStore struct {
	*dal.Store
	commits, queries atomic.Int64
}

func (s *countingStore) Apply(ctx context.Context, calls []*dal.Call) error {
	s.commits.Add(1)
	return s.Store.Apply(ctx, calls)
}

func (s *countingStore) Pull(ctx context.Context, pull dal.Pull) ([]dal.Change, error) {
	s.queries.Add(1)
	return s.Store.Pull(ctx, pull)
}

// replica is a Receiver with a store of its own. The test decides when it polls.
type replica struct {
	*receive.Receiver
	t         *testing.T
	store     *countingStore
	committer *commit.Committer
}

func newReplica(t *testing.T, url string) *replica {
	t.Helper()
	r := &replica{t: t}
	store, err := dal.Open(t.Context(), dal.Config{URL: url, Target: daltest.Target, Observe: func(changes []dal.Change) { r.Observe(changes) }})
	require.NoError(t, err)
	r.store = &countingStore{Store: store}
	r.committer = commit.New(r.store)
	r.Receiver = receive.New(r.store, r.committer)
	t.Cleanup(func() {
		r.committer.Wait()
		assert.NoError(t, store.Close())
	})
	return r
}

// withReplicas runs a test on synctest's clock. The queue "q" is declared, and here has found it empty.
func withReplicas(t *testing.T, test func(t *testing.T, here, there *replica)) {
	url := daltest.URL(t, daltest.SQLite)
	synctest.Test(t, func(t *testing.T) {
		here := newReplica(t, url)
		here.declare("q")
		require.Empty(t, here.receive(time.Second, pull("q", 1)))
		here.store.queries.Store(0)
		test(t, here, newReplica(t, url))
	})
}

func (r *replica) declare(name string) {
	r.t.Helper()
	_, _, err := r.store.Declarations().DeclareQueue(r.t.Context(), spec.QueuePatch{Name: name}, false)
	require.NoError(r.t, err)
}

func (r *replica) do(ops ...dal.Op) {
	for _, result := range r.committer.Do(r.t.Context(), ops...) {
		assert.NoError(r.t, result.Err)
	}
}

// send stores a message of this size for each of the queues, in one commit.
func (r *replica) send(size int, queues ...string) (ids []string) {
	ops := slice.Map(queues, func(queue string) dal.Op {
		return dal.StoreOp(dal.Send, &spec.Message{ID: spec.NewID(), Queue: queue, Body: make([]byte, size)})
	})
	r.do(ops...)
	return slice.Map(ops, func(op dal.Op) string { return op.ID })
}

func (r *replica) poll() {
	partitions, err := r.store.Partitions(context.Background(), dal.StepDeliver)
	assert.NoError(r.t, err)
	r.Poll(partitions)
}

// receive returns the ids that a call got. It checks that each came whole, in its own pull's result, and is stored as sent.
func (r *replica) receive(wait time.Duration, pulls ...dal.Pull) (ids []string) {
	for i, result := range r.Receive(context.Background(), pulls, wait, r.t.Context().Done()) {
		assert.NoError(r.t, result.Err)
		for _, c := range result.Copies {
			assert.Equal(r.t, pulls[i].Queue, c.Queue)
			assert.Len(r.t, c.Body, int(c.Size))
			if stored, err := r.store.Message(context.Background(), c.ID); assert.NoError(r.t, err) {
				assert.Equal(r.t, spec.Sent, stored.State)
			}
			ids = append(ids, c.ID)
		}
	}
	return ids
}

func pull(queue string, count int) dal.Pull {
	return dal.Pull{Queue: queue, Capacity: dal.Capacity{Count: count}}
}

func TestWaitingPullersAreServedInOrderAndCostNoTransaction(t *testing.T) {
	withReplicas(t, func(t *testing.T, here, there *replica) {
		type receipt struct {
			puller int
			ids    []string
		}
		const pullers = 200
		receipts := make(chan receipt, pullers)
		for puller := range pullers {
			go func() { receipts <- receipt{puller, here.receive(time.Hour, pull("q", 1))} }()
			synctest.Wait()
		}
		for puller := range 20 {
			ids := here.send(10, "q")
			require.Equal(t, receipt{puller, ids}, <-receipts)
			here.poll()
			synctest.Wait()
		}
		assert.EqualValues(t, 2*20, here.store.commits.Load(), "one commit stores a message, and one takes it")
		assert.Zero(t, here.store.queries.Load())

		for range 20 {
			ids := there.send(10, "q")
			here.poll()
			require.Equal(t, ids, (<-receipts).ids)
			synctest.Wait()
		}
		assert.LessOrEqual(t, here.store.queries.Load(), int64(3*20), "one query finds another replica's message, and two find that it was the last")
	})
}

func TestOneCommitTakesTheMessagesOfManyQueues(t *testing.T) {
	withReplicas(t, func(t *testing.T, here, _ *replica) {
		queues := make([]string, 30)
		for i := range queues {
			queues[i] = fmt.Sprint("q", i)
			here.declare(queues[i])
		}
		pulls := slice.Map(queues, func(queue string) dal.Pull { return pull(queue, 10) })
		require.Empty(t, here.receive(time.Second, pulls...))
		here.store.queries.Store(0)

		ids := here.send(10, queues...)
		here.poll() // the index shows them all, and they are known
		require.Equal(t, ids, here.receive(time.Second, pulls...))
		assert.EqualValues(t, 2, here.store.commits.Load())
		assert.Zero(t, here.store.queries.Load())
	})
}

func TestListedMessageIsNotTakenOnceAnotherReplicaHasActed(t *testing.T) {
	for name, act := range map[string]func(there *replica, id string){
		"taken":     func(there *replica, id string) { assert.Equal(there.t, []string{id}, there.receive(0, pull("q", 1))) },
		"discarded": func(there *replica, id string) { there.do(dal.Op{Verb: dal.Discard, ID: id, Actor: "ops"}) },
		"paused": func(there *replica, _ string) {
			_, _, err := there.store.Declarations().PauseQueue(there.t.Context(), "q", true)
			assert.NoError(there.t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withReplicas(t, func(t *testing.T, here, there *replica) {
				act(there, here.send(10, "q")[0])
				assert.Empty(t, here.receive(time.Second, pull("q", 1)))
			})
		})
	}
}

func TestListedIDGivesNoMessageOfAnotherQueue(t *testing.T) {
	withReplicas(t, func(t *testing.T, here, _ *replica) {
		here.declare("other")
		result := here.committer.Do(t.Context(), dal.TakeOp(here.send(10, "other")[0], "q", nil))[0]
		assert.ErrorIs(t, result.Err, dal.ErrNotTakeable)
	})
}

func TestShortWaitFindsAnotherReplicasMessageWithoutAPoll(t *testing.T) {
	withReplicas(t, func(t *testing.T, here, there *replica) {
		for _, wait := range []time.Duration{0, 100 * time.Millisecond} {
			ids := there.send(10, "q")
			assert.Equal(t, ids, here.receive(wait, pull("q", 10)))
			assert.Empty(t, here.receive(time.Second, pull("q", 10)))
		}
	})
}

func TestOlderMessageFromAnotherReplicaGoesBeforeListedOnes(t *testing.T) {
	withReplicas(t, func(t *testing.T, here, there *replica) {
		older := there.send(10, "q")
		time.Sleep(time.Millisecond)
		newer := here.send(10, "q")
		here.poll()
		assert.Equal(t, older, here.receive(time.Second, pull("q", 1)))
		assert.Equal(t, newer, here.receive(time.Second, pull("q", 1)))
	})
}

func TestMessagesBeyondTheListAreFoundWithoutAPoll(t *testing.T) {
	withReplicas(t, func(t *testing.T, here, _ *replica) {
		for i := range 300 { // so many sources leave each the shortest list
			here.receive(0, pull(fmt.Sprint("undeclared", i), 1))
		}
		sent := here.send(10, slices.Repeat([]string{"q"}, 150)...)
		var got []string
		for range 15 {
			got = append(got, here.receive(time.Second, pull("q", 10))...)
		}
		assert.ElementsMatch(t, sent, got)
	})
}

func TestReplyIsBoundedAndNoQueueOfACallIsStarved(t *testing.T) {
	withReplicas(t, func(t *testing.T, here, _ *replica) {
		here.declare("other")
		pulls := []dal.Pull{pull("q", 10), pull("other", 10)}
		require.Empty(t, here.receive(time.Second, pulls...))
		ids := here.send(spec.MaxBody/2+1, "q", "q", "other")
		for _, next := range []int{0, 2, 1} {
			assert.Equal(t, ids[next:next+1], here.receive(time.Second, pulls...))
		}
	})
}

func TestPullersAtTwoReplicasGetEachMessageOnce(t *testing.T) {
	t.Parallel()
	for _, kind := range daltest.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			const rounds, pullers = 50, 4
			url := daltest.URL(t, kind)
			here := newReplica(t, url)
			here.declare("q")
			replicas, received := []*replica{here, newReplica(t, url)}, make(chan string, 4*rounds)
			running, stop := context.WithCancel(t.Context())
			var workers sync.WaitGroup
			defer workers.Wait()
			defer stop()
			for _, r := range replicas {
				workers.Go(func() {
					for ; running.Err() == nil; time.Sleep(10 * time.Millisecond) {
						r.poll()
					}
				})
				for range pullers {
					workers.Go(func() {
						for running.Err() == nil {
							for _, c := range r.Receive(context.Background(), []dal.Pull{pull("q", 2)}, time.Hour, running.Done())[0].Copies {
								received <- c.ID
							}
						}
					})
				}
			}
			var sent, got []string
			for i := range rounds {
				sent = append(sent, replicas[i%2].send(10, "q", "q", "q")...)
			}
			for range sent {
				got = append(got, <-received)
			}
			assert.ElementsMatch(t, sent, got)
		})
	}
}
