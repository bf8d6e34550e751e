package dal_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-dal/stats"
)

func TestDataComesBackExactly(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		const queue = `队列'"\?😀`
		r.declare(spec.Queue{Name: queue, Description: `it's a \ ? 队列`})
		everyByte := make([]byte, 256)
		for i := range everyByte {
			everyByte[i] = byte(i)
		}
		sent := map[string]*spec.Message{}
		for i, id := range []string{"id", "ID", "id ", " id", "é", "e", "😀", "😁", `a'b\c?`, "?0", "NULL", strings.Repeat("长", 42)} {
			sent[id] = &spec.Message{
				ID: id, Queue: queue, Key: id, RoutingKey: id, Body: append([]byte(id), everyByte[i:]...),
				Headers: map[string]string{id: "\x00\n<订单>\u2028" + id},
			}
			r.must(dal.StoreOp(dal.Send, sent[id]))
		}
		other := r.another()
		require.Equal(t, `it's a \ ? 队列`, other.Catalog().Queues[queue].Description)
		for id, m := range sent {
			other.must(dal.Op{Verb: dal.Fail, ID: id, Reason: "\x00\xff'\\?" + id})
			row := other.row(id)
			require.Equal(t, []string{id, id, id, "??'\\?" + id}, []string{row.ID, row.Key, row.RoutingKey, row.Reason})
			require.Equal(t, m.Body, row.Body)
			require.Equal(t, m.Headers, row.HeaderMap())
		}
	})
}

func TestOneCommitHoldsSeveralOfTheLargestBodies(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		body := func(i int) []byte { return bytes.Repeat([]byte{0, '\\', '\'', byte(i)}, spec.MaxBody/4) }
		var ops []dal.Op
		for i := range 4 {
			ops = append(ops, dal.StoreOp(dal.Prepare, &spec.Message{ID: fmt.Sprint(i), Queue: "q", Body: body(i)}))
		}
		r.must(ops...)
		whole, err := r.WithContent(t.Context(), []*dal.Message{r.row("0"), r.row("3")})
		require.NoError(t, err)
		require.True(t, bytes.Equal(body(0), whole[0].Body) && bytes.Equal(body(3), whole[1].Body))
	})
}

func TestChangeOfSettingsHoldsOnEveryReplicaAtOnce(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		other := r.another()
		require.ErrorContains(t, other.try(sendOp("a", "q"))[0].Err, "declareQueue")
		r.declare(spec.Queue{Name: "q"})
		other.must(sendOp("a", "q"), prepareOp("late", "q"), op(dal.DecideNo, "late"))

		require.ErrorIs(t, r.Delete(t.Context(), dal.KindQueue, "q"), spec.Conflict)
		_, _, err := r.DeclareQueue(t.Context(), spec.Queue{Name: "q", Ordered: true}.Patch(), true)
		require.ErrorIs(t, err, spec.Conflict)
		other.must(op(dal.Ack, "a"))
		require.NoError(t, r.Delete(t.Context(), dal.KindQueue, "q"))

		other.refuses(spec.NotFound, sendOp("b", "q"))
		require.Equal(t, spec.Dead, other.must(op(dal.Confirm, "late")), "a proven commit never ends in silence")
	})
}

func TestDeleteAndSendNeverBothSucceed(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		other := r.another()
		for i := range 20 {
			name := fmt.Sprint("q", i)
			r.declare(spec.Queue{Name: name})
			_, err := other.Reload(t.Context())
			require.NoError(t, err)
			deleted := make(chan error)
			go func() { deleted <- r.Delete(t.Context(), dal.KindQueue, name) }()
			time.Sleep(time.Duration(i) * 200 * time.Microsecond) // varies who wins
			sendErr := settle(t, other, sendOp(name, name)).Err
			require.NotEqual(t, sendErr == nil, <-deleted == nil)
		}
	})
}

// settle repeats an op while other transactions are in its way, as the committer does.
func settle(t *testing.T, r *replica, op dal.Op) dal.Result {
	for {
		call := &dal.Call{Ops: []dal.Op{op}, Results: make([]dal.Result, 1)}
		err := r.Apply(t.Context(), []*dal.Call{call})
		if !errors.Is(err, database.ErrContended) && (!assert.NoError(t, err) || !errors.Is(call.Results[0].Err, database.ErrContended)) {
			return call.Results[0]
		}
		time.Sleep(time.Millisecond)
	}
}

func TestLockedRowPutsOffOnlyItsOwnOps(t *testing.T) {
	t.Parallel()
	for _, kind := range slices.DeleteFunc(daltest.Kinds(), func(kind daltest.Kind) bool { return kind == daltest.SQLite }) { // which has no row locks
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			r := openReplica(t, daltest.URL(t, kind), newClock())
			r.declare(spec.Queue{Name: "q"})
			r.declare(spec.Queue{Name: "ordered", Ordered: true})
			r.must(prepareOp("locked", "q"), prepareOp("free", "q"), keyedOp("first", "ordered", "other"))
			frozen, err := daltest.Connect(t, r.url).BeginTx(t.Context(), nil)
			require.NoError(t, err)
			_, err = frozen.ExecContext(t.Context(), "SELECT id FROM rmq_new_work WHERE id = 'locked' FOR UPDATE")
			require.NoError(t, err)

			results := r.try(op(dal.Confirm, "locked"), op(dal.Confirm, "free"), op(dal.Ack, "locked"), keyedOp("behind", "ordered", "k"),
				op(dal.Ack, "first"))
			require.ErrorIs(t, results[0].Err, database.ErrContended)
			require.Equal(t, dal.Result{State: spec.Ready}, results[1])
			require.ErrorIs(t, results[2].Err, database.ErrContended)
			require.ErrorIs(t, results[3].Err, database.ErrContended, "it might share a key with the op that was put off")
			require.False(t, r.exists("behind"))
			require.Equal(t, dal.Result{State: spec.Done}, results[4], "leaving a chain overtakes nobody")

			require.NoError(t, frozen.Rollback())
			require.Equal(t, spec.Ready, r.must(op(dal.Confirm, "locked")))
		})
	}
}

func TestConcurrentSweepsTakeEachMessageOnce(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		r.hasCapacity.Store(false)
		var ops []dal.Op
		for i := range 300 {
			ops = append(ops, sendOp(fmt.Sprint(i), "q"))
		}
		r.must(ops...)
		claimed := make(chan string, 2*len(ops))
		var sweeps sync.WaitGroup
		for _, each := range []*replica{r, r.another(), r.another()} {
			sweeps.Go(func() {
				for {
					changes, err := each.Claim(t.Context(), "q", dal.Capacity{Count: 17, Bytes: 1 << 20})
					if !assert.NoError(t, err) || len(changes) == 0 {
						return
					}
					for _, c := range changes {
						claimed <- c.After.ID
					}
				}
			})
		}
		sweeps.Wait()
		require.Len(t, claimed, len(ops))
		require.Empty(t, r.claim("q"))
	})
}

func TestErrorsHoldNoSQLAndNoData(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		_, err := daltest.Connect(t, r.url).ExecContext(t.Context(), "ALTER TABLE rmq_records RENAME COLUMN body TO other")
		require.NoError(t, err)
		call := &dal.Call{Ops: []dal.Op{sendOp("secret-id", "q")}, Results: make([]dal.Result, 1)}
		err = r.Apply(t.Context(), []*dal.Call{call})
		require.ErrorIs(t, err, database.ErrRejected)
		require.Equal(t, spec.Internal, spec.CodeOf(err))
		require.NotRegexp(t, "INSERT|rmq_records|body|secret", err.Error())
	})
}

func TestBadURLIsRefusedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	for _, url := range []string{
		"oracle://u:hunter2@127.0.0.1/db", "postgres://u:hunter2@127.0.0.1:port/db", "postgres://u:hunter2@127.0.0.1:1/db",
		"mysql://u:hunter2@127.0.0.1:port/db", "mysql://u:hunter2@127.0.0.1:1/db", "mysql://u:hunter2@127.0.0.1:1",
	} {
		_, err := dal.Open(t.Context(), dal.Config{URL: url})
		require.Error(t, err)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestActivityAddsUpAndTheAnsweredWatermarkOnlyRises(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		for _, at := range []int64{7, 5} {
			require.NoError(t, stats.New(r.DB()).AddActivity(t.Context(), []*stats.Activity{{Minute: r.Now(), Queue: "q", Done: at}}))
			require.NoError(t, r.NoteAnswered(t.Context(), map[string]int64{"q": at}))
		}
		db := daltest.Connect(t, r.url)
		var answered int
		require.NoError(t, db.QueryRowContext(t.Context(), "SELECT answered_lease FROM rmq_watermarks").Scan(&answered))
		require.Equal(t, 7, answered)

		for _, want := range []int{12, 0} {
			require.NoError(t, stats.New(r.DB()).PurgeActivity(t.Context(), r.Now()))
			var done int
			require.NoError(t, db.QueryRowContext(t.Context(), "SELECT COALESCE(SUM(done), 0) FROM rmq_activity").Scan(&done))
			require.Equal(t, want, done)
			r.advance(stats.ActivityRetention + time.Millisecond)
		}
	})
}

func TestFailedReadOfContentKeepsTheMessagesThatHaveTheirs(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		r.must(sendOp("small", "q"), dal.StoreOp(dal.Send, &spec.Message{ID: "large", Queue: "q", Body: make([]byte, 1<<16)}))
		small, large := r.row("small"), r.row("large")
		ended, end := context.WithCancel(t.Context())
		end()
		whole, err := r.WithContent(ended, []*dal.Message{large, small})
		require.Error(t, err)
		require.Equal(t, []*dal.Message{small}, whole)
	})
}
