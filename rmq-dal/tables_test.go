package dal_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-dal/lists"
)

// tablesOf lists the tables that have a row of a message.
func (r *replica) tablesOf(id string) (tables []string) {
	r.t.Helper()
	db := daltest.Connect(r.t, r.url)
	for _, table := range []string{"records", "new_work", "work", "finished"} {
		var count int
		require.NoError(r.t, db.QueryRowContext(r.t.Context(), "SELECT COUNT(*) FROM rmq_"+table+" WHERE id = '"+id+"'").Scan(&count))
		if count > 0 {
			tables = append(tables, table)
		}
	}
	return tables
}

func TestMessageHasItsRecordAndOneStatusRowUntilItIsPurged(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		for _, step := range []struct {
			op    dal.Op
			table string
		}{
			{prepareOp("a", "q"), "new_work"}, {op(dal.Confirm, "a"), "new_work"}, {about(dal.Published, "a", 1), "work"},
			{op(dal.Discard, "a"), "finished"}, {op(dal.Resend, "a"), "work"}, {op(dal.Ack, "a"), "finished"},
		} {
			r.must(step.op)
			require.Equal(t, []string{"records", step.table}, r.tablesOf("a"))
		}
		r.advance(spec.DefaultRetention.Std())
		require.Equal(t, 1, r.purge())
		require.Empty(t, r.tablesOf("a"))
	})
}

func TestWorkIsFoundWhenItIsDueWhicheverTableItBeganIn(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		other := r.another()
		for _, after := range []time.Duration{time.Millisecond, 3 * time.Second, 3999 * time.Millisecond, 4 * time.Second, 10 * time.Second} {
			name, check := after.String(), checked(1)
			check.After = spec.Duration(after)
			r.declare(spec.Queue{Name: name, Check: check})
			r.must(prepareOp(name, name))
			r.advance(after - time.Millisecond)
			require.Empty(t, other.claimChecks("queue/"+name))
			r.advance(time.Millisecond)
			require.Len(t, other.claimChecks("queue/"+name), 1, name)
		}
	})
}

func TestListsAndCountsMeetEachMessageOnceWhileRowsMove(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		r.declare(spec.Queue{Name: "other"})
		r.must(keyedOp("a", "q", "k"), prepareOp("x", "other"))
		r.advance(2 * time.Second)
		r.must(keyedOp("b", "q", "k"), keyedOp("c", "q", "k"), prepareOp("d", "q"))
		ctx, all, ready := t.Context(), lists.Span{To: math.MaxInt64, OldestFirst: true}, lists.Group{Queue: "q", State: spec.Ready}
		ids := func(entries []lists.Entry, err error) string {
			require.NoError(t, err)
			return strings.Join(slice.Map(entries, func(e lists.Entry) string { return e.ID }), "")
		}
		for _, want := range [][]string{{"new_work", "new_work"}, {"work", "new_work"}, {"work", "work"}} {
			require.Empty(t, r.claim("q"))
			require.Equal(t, want, []string{r.tablesOf("a")[1], r.tablesOf("b")[1]})

			heads, err := lists.Of(r.Store).Heads(ctx, spec.States(), all)
			require.NoError(t, err)
			require.Len(t, heads, 3)
			require.Equal(t, "axbcd", ids(lists.Of(r.Store).Entries(ctx, heads, all, 10, true)))
			require.Equal(t, "axb", ids(lists.Of(r.Store).Entries(ctx, heads, all, 3, false)))
			require.Equal(t, "ab", ids(lists.Of(r.Store).EntriesOfEach(ctx, []lists.Group{ready}, all, 2, true)))
			require.Equal(t, "abc", ids(lists.Of(r.Store).EntriesWithKey(ctx, "k", all, 10)))

			tallies, err := lists.Of(r.Store).TallyAll(ctx, 10)
			require.NoError(t, err)
			require.Len(t, tallies, 3)
			require.Contains(t, tallies, lists.Tally{Group: ready, Count: 3})
			tallies, err = lists.Of(r.Store).Tally(ctx, []lists.Group{ready}, 2)
			require.NoError(t, err)
			require.Equal(t, []lists.Tally{{Group: ready, Count: 2}}, tallies)
			count, err := lists.Of(r.Store).Count(ctx, []string{"q"}, spec.States(), lists.Sieve{}, all, 10)
			require.NoError(t, err)
			require.EqualValues(t, 4, count)
			require.ErrorIs(t, r.Delete(ctx, dal.KindQueue, "other"), spec.Conflict)
			r.advance(2 * time.Second)
		}
	})
}
