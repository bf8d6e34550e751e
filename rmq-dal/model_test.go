package dal_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

// TestMain makes the model test seeded and quick. The flags -rapid.seed and -rapid.checks go further.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "16", "rapid.steps": "70", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// The model is the design's transition table, written again without the store's rows, flags or due index.

const (
	modelWait       = 2 * time.Second
	modelAckTimeout = 5 * time.Second
	modelAttempts   = 2
	modelLease      = 10 * time.Second
	modelGrace      = 3 * time.Second
)

type modelMessage struct {
	id, key    string
	prepared   bool
	state      spec.State
	byProducer bool
	attempts   int32
	delivery   int64
	out        bool // a replica holds its lease
	dueAt      int64
	// lease is a consumer's. An overdue message has been found unanswered once.
	lease   dal.Lease
	overdue bool
	// unanswered is set from the end of a lease that ran out until the next copy.
	unanswered bool
	// wasDead and ackedLate say what a discarded message is once it is restored.
	wasDead, ackedLate bool
	// firstCopy is the first of the latest redelivery.
	firstCopy int64
}

type model struct {
	now func() int64
	// pulled is the lease that comes with each copy of a pull queue, and nil for another queue.
	pulled   *dal.Lease
	messages map[string]*modelMessage
	// chains holds, by key, the unfinished messages in the order of their confirms.
	chains map[string][]*modelMessage
}

func (w *model) blocked(m *modelMessage) bool { return slices.Index(w.chains[m.key], m) > 0 }

func (w *model) ready(m *modelMessage, wait time.Duration) {
	m.state, m.out, m.dueAt = spec.Ready, false, w.now()+wait.Milliseconds()
	m.lease, m.overdue = dal.Lease{}, false
}

func (w *model) start(m *modelMessage) {
	m.attempts, m.ackedLate = 0, false
	if m.key != "" && !slices.Contains(w.chains[m.key], m) {
		w.chains[m.key] = append(w.chains[m.key], m)
	}
	w.ready(m, 0)
}

func (w *model) end(m *modelMessage, state spec.State) {
	m.state, m.out = state, false
	w.chains[m.key] = slices.DeleteFunc(w.chains[m.key], func(other *modelMessage) bool { return other == m })
}

func (w *model) fail(m *modelMessage, permanent bool, wait time.Duration) {
	if permanent || m.attempts >= modelAttempts {
		m.state, m.out = spec.Dead, false
		return
	}
	w.ready(m, wait)
}

// apply returns the error code that an op must get, or "" for success.
func (w *model) apply(op dal.Op, key string) spec.Code {
	m := w.messages[op.ID]
	if op.Verb == dal.Prepare || op.Verb == dal.Send {
		if m == nil {
			m = &modelMessage{id: op.ID, key: key, prepared: op.Verb == dal.Prepare, state: spec.Prepared}
			if w.messages[op.ID] = m; !m.prepared {
				w.start(m)
			}
		}
		return conflictIf(m.prepared != (op.Verb == dal.Prepare) || m.key != key || m.state == spec.Cancelled)
	}
	if m == nil {
		return spec.NotFound
	}
	if op.Verb == dal.Confirm || op.Verb == dal.Cancel || op.Verb == dal.Checked || op.Verb == dal.DecideYes || op.Verb == dal.DecideNo {
		return w.decide(m, op)
	}
	return w.deliver(m, op)
}

func (w *model) decide(m *modelMessage, op dal.Op) spec.Code {
	yes := op.Verb == dal.Confirm || op.Verb == dal.DecideYes || (op.Verb == dal.Checked && op.Answer == spec.Yes)
	switch {
	case m.state == spec.Prepared && yes, m.state == spec.Cancelled && op.Verb == dal.Confirm && !m.byProducer:
		w.start(m)
	case m.state == spec.Prepared, m.state == spec.Cancelled && !yes:
		m.state, m.byProducer = spec.Cancelled, m.byProducer || op.Verb == dal.Cancel
	default:
		return conflictIf(op.Verb != dal.Checked && yes == (m.state == spec.Cancelled))
	}
	return ""
}

func (w *model) deliver(m *modelMessage, op dal.Op) spec.Code {
	live := m.state == spec.Ready || m.state == spec.Sent || m.state == spec.Dead
	current := op.Number == m.delivery
	switch verb := op.Verb; {
	case verb == dal.Restore || verb == dal.Redeliver:
		return w.repair(m, verb)
	case verb == dal.Ack && m.state != spec.Done && m.delivery < m.firstCopy:
		return spec.Conflict
	case verb == dal.Ack && live:
		w.end(m, spec.Done)
	case verb == dal.Ack:
		m.ackedLate = m.state == spec.Discarded && m.delivery > 0
		return conflictIf(m.state != spec.Done)
	case verb == dal.Discard && live:
		m.wasDead = m.state == spec.Dead
		w.end(m, spec.Discarded)
	case verb == dal.Discard:
		return conflictIf(m.state != spec.Discarded)
	case verb == dal.Resend && (m.state == spec.Dead || m.state == spec.Discarded):
		w.start(m)
	case verb == dal.Resend && (!live || w.blocked(m)):
		return spec.Conflict
	case verb == dal.Resend && !m.out:
		w.ready(m, 0)
	case verb == dal.Fail && (m.state == spec.Prepared || m.state == spec.Cancelled):
		return spec.Conflict
	case verb == dal.Fail && current && (m.out || m.state == spec.Sent), verb == dal.Refused && current && m.out:
		w.fail(m, op.Permanent && verb == dal.Fail, modelWait)
	case verb == dal.Extend && (m.out || m.state == spec.Sent) && cmp.Or(m.lease.Consumer, op.Lease.Consumer) == op.Lease.Consumer:
		m.state, m.out, m.dueAt, m.lease, m.overdue = spec.Sent, false, w.now()+op.Lease.Length.Milliseconds(), *op.Lease, false
	case verb == dal.Extend:
		return spec.Conflict
	case verb == dal.Take && w.pulled != nil && w.due(m) && !m.unanswered:
		w.lease(m)
	case verb == dal.Take:
		return spec.Conflict
	case verb == dal.Published && current && m.out:
		m.state, m.out, m.dueAt = spec.Sent, false, w.now()+modelAckTimeout.Milliseconds()
	case verb == dal.Released && current && m.out:
		m.attempts--
		w.ready(m, 250*time.Millisecond)
	}
	return ""
}

func (w *model) repair(m *modelMessage, verb dal.Verb) spec.Code {
	switch {
	case verb == dal.Redeliver && m.state == spec.Done:
		m.firstCopy = m.delivery + 1
		w.start(m)
	case verb == dal.Redeliver || m.state != spec.Discarded:
		return spec.Conflict
	case m.ackedLate:
		m.state, m.ackedLate = spec.Done, false
	case m.wasDead:
		attempts := m.attempts
		w.start(m)
		m.state, m.attempts = spec.Dead, attempts
	default:
		w.start(m)
	}
	return ""
}

func conflictIf(contradiction bool) spec.Code {
	if contradiction {
		return spec.Conflict
	}
	return ""
}

func (w *model) due(m *modelMessage) bool {
	return m.state == spec.Ready && m.dueAt <= w.now() && !w.blocked(m)
}

func (w *model) lease(m *modelMessage) {
	if !m.out {
		m.attempts++
	}
	m.out, m.unanswered, m.delivery, m.dueAt = true, false, m.delivery+1, w.now()+modelLease.Milliseconds()
	if w.pulled != nil {
		m.state, m.out, m.dueAt, m.lease = spec.Sent, false, w.now()+w.pulled.Length.Milliseconds(), *w.pulled
	}
}

func (w *model) claim() (ids []string) {
	for _, m := range w.messages {
		if w.due(m) {
			w.lease(m)
			ids = append(ids, m.id)
		}
	}
	slices.Sort(ids)
	return ids
}

func (w *model) timeOut() {
	for _, m := range w.messages {
		m.unanswered = m.unanswered || (m.state == spec.Sent && m.dueAt <= w.now() && m.overdue)
		switch {
		case m.state != spec.Sent || m.dueAt > w.now():
		case !m.overdue:
			m.overdue, m.dueAt = true, w.now()+modelGrace.Milliseconds()
		case m.lease.Status == spec.LeaseRunning:
			w.fail(m, false, modelWait)
		case m.lease.Status == spec.LeaseWaiting:
			m.attempts--
			w.ready(m, 0)
		default:
			w.fail(m, false, 0)
		}
	}
}

func TestRandomCallsAndClockStepsFollowTheTransitionTable(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, first *replica) {
		// Calls alternate between two replicas, so each one's guesses about rows are often wrong.
		replicas := []*replica{first, first.another()}
		for _, r := range replicas {
			r.hasCapacity.Store(false)
		}
		runs := 0
		rapid.Check(t, func(rt *rapid.T) {
			runs++
			queue := fmt.Sprint("q", runs)
			q := spec.Queue{Name: queue, Ordered: true, Resend: waits(modelWait), AckTimeout: spec.Duration(modelAckTimeout)}
			w := &model{now: first.Now, messages: map[string]*modelMessage{}, chains: map[string][]*modelMessage{}}
			if rapid.Bool().Draw(rt, "pulled") {
				q.Target.Kind, w.pulled = spec.Pull, &dal.Lease{Consumer: "one", Status: spec.LeaseWaiting, Length: modelWait}
			}
			first.declare(q)
			ids := []string{queue + "a", queue + "b", queue + "c", queue + "d", queue + "e"}
			some := rapid.SampledFrom(replicas)
			call := func(rt *rapid.T) { randomCall(rt, w, some.Draw(rt, "replica"), queue, ids) }

			rt.Repeat(map[string]func(*rapid.T){
				"call": call, "call again": call,
				"claim": func(rt *rapid.T) { require.Equal(rt, w.claim(), some.Draw(rt, "replica").claimWith(queue, w.pulled)) },
				"wait": func(rt *rapid.T) {
					first.advance(rapid.SampledFrom([]time.Duration{time.Second, modelWait, modelAckTimeout, modelLease}).Draw(rt, "step"))
					w.timeOut()
					some.Draw(rt, "replica").sweepUnanswered(queue, dal.Backlog{})
				},
				"": func(rt *rapid.T) {
					rows, err := first.Messages(t.Context(), ids)
					require.NoError(rt, err)
					require.Len(rt, rows, len(w.messages))
					for _, row := range rows {
						m := w.messages[row.ID]
						require.Equal(rt, fmt.Sprint(m.id, m.state, m.attempts, m.delivery), fmt.Sprint(row.ID, row.State, row.Attempts, row.Delivery))
						require.True(rt, row.State != spec.Dead || row.Reason != "", "nothing ends in silence")
					}
				},
			})
		})
	})
}

func randomCall(rt *rapid.T, w *model, r *replica, queue string, ids []string) {
	verbs := []dal.Verb{
		dal.Prepare, dal.Send, dal.Published, dal.Fail, dal.Confirm, dal.Resend, dal.Refused, dal.Released, dal.Discard,
		dal.Checked, dal.Ack, dal.Cancel, dal.DecideYes, dal.DecideNo, dal.Extend, dal.Extend, dal.Take, dal.Take, dal.Restore, dal.Redeliver,
	}
	var ops []dal.Op
	var want []dal.Result
	for range rapid.IntRange(1, 4).Draw(rt, "ops") {
		id, key := rapid.SampledFrom(ids).Draw(rt, "id"), rapid.SampledFrom([]string{"k", "", "other"}).Draw(rt, "key")
		op := dal.Op{
			Verb: rapid.SampledFrom(verbs).Draw(rt, "verb"), ID: id, Reason: "because", Number: 1,
			Answer: rapid.SampledFrom([]spec.Answer{spec.Yes, spec.No}).Draw(rt, "answer"), Permanent: rapid.IntRange(0, 4).Draw(rt, "luck") == 4,
		}
		if m := w.messages[id]; m != nil {
			op.Number = max(1, m.delivery-rapid.SampledFrom([]int64{0, 0, 0, 1}).Draw(rt, "staleness"))
		}
		if op.Verb == dal.Prepare || op.Verb == dal.Send {
			op = dal.StoreOp(op.Verb, &spec.Message{ID: id, Queue: queue, Key: key, Body: []byte("x")})
		}
		if op.Verb == dal.Take {
			op = dal.TakeOp(id, queue, w.pulled)
		}
		if op.Verb == dal.Extend {
			op.Lease = &dal.Lease{
				Consumer: rapid.SampledFrom([]string{"one", "two"}).Draw(rt, "consumer"), Length: modelWait,
				Status: rapid.SampledFrom([]spec.LeaseStatus{spec.LeaseRunning, spec.LeaseWaiting}).Draw(rt, "status"),
			}
		}
		result := dal.Result{}
		if code := w.apply(op, key); code != "" {
			result.Err = code
		} else {
			result.State = w.messages[id].state
		}
		ops, want = append(ops, op), append(want, result)
	}
	for i, got := range r.try(ops...) {
		require.ErrorIs(rt, got.Err, want[i].Err, "op %d", i)
		require.Equal(rt, want[i].State, got.State, "op %d", i)
	}
}
