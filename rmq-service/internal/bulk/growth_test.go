package bulk

import (
	"database/sql"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// SQLite is left out, because it does not tell how many rows it has read.
func TestAJobOnTenTimesTheMessagesReadsAtMostTwelveTimesTheRows(t *testing.T) {
	t.Parallel()
	for _, kind := range []daltest.Kind{daltest.Postgres, daltest.MySQL} {
		small, large := rowsReadByJobs(t, kind, 150), rowsReadByJobs(t, kind, 1500)
		t.Log(kind, small, large)
		for action, rows := range large {
			require.GreaterOrEqual(t, rows, int64(1500), "%s on %s", action, kind)
			require.LessOrEqual(t, rows, 12*small[action], "%s on %s", action, kind)
		}
	}
}

// rowsReadByJobs runs jobs over some messages, in steps of 50, and returns the rows that each action read.
func rowsReadByJobs(t *testing.T, kind daltest.Kind, messages int) map[string]int64 {
	t.Helper()
	const step = 50
	f := newFixture(t, daltest.URL(t, kind), 0)
	ops := make([]dal.Op, messages)
	for i := range ops {
		ops[i] = send(fmt.Sprintf("m%04d", i))
	}
	for part := range slices.Chunk(ops, step) {
		f.do(part...)
		f.clock.Add(1)
	}
	rows := map[string]int64{}
	for _, r := range []*adminpb.BulkRequest{
		{Action: admin.BulkRetry, Filter: &adminpb.Filter{Queue: "q"}},
		{Action: admin.BulkDiscard, Filter: &adminpb.Filter{Queue: "q"}},
		{Action: admin.BulkReplay, Filter: &adminpb.Filter{Queue: "q", State: string(spec.Discarded)}},
	} {
		before := f.rowsRead(kind)
		r.Rate = step * stepsPerSecond
		id, state := f.start(r), ""
		for range messages / step {
			state = f.after(time.Second, id)
		}
		require.Equal(t, fmt.Sprintf("done: %d changed and 0 skipped of %[1]d", messages), state)
		rows[r.Action] = f.rowsRead(kind) - before
	}
	return rows
}

// rowsRead returns the server's count of the rows that it has read for the store.
// Servers count by session, so each pool is cut to one connection.
func (f *fixture) rowsRead(kind daltest.Kind) (total int64) {
	f.t.Helper()
	ctx, db := f.t.Context(), f.store.DB()
	for _, pool := range []*sql.DB{db.Reads.DB, db.Writes.DB} {
		pool.SetMaxOpenConns(1)
		if kind == daltest.Postgres {
			_, err := pool.ExecContext(ctx, "SELECT pg_stat_force_next_flush()")
			require.NoError(f.t, err)
			continue
		}
		for _, name := range []string{"key", "next", "prev", "rnd_next"} {
			var count int64
			require.NoError(f.t, pool.QueryRowContext(ctx, "SHOW SESSION STATUS LIKE 'Handler_read_"+name+"'").Scan(&name, &count))
			total += count
		}
	}
	if kind == daltest.Postgres {
		const live = "SELECT CAST(SUM(idx_tup_fetch + seq_tup_read) AS BIGINT) FROM pg_stat_user_tables" // dead rows would depend on other sessions
		require.NoError(f.t, db.Reads.NewRaw(live).Scan(ctx, &total))
	}
	return total
}

func TestAReplayInTheOrderOfLateConfirmsSortsItsMessagesOnce(t *testing.T) {
	t.Parallel()
	rowsRead := func(messages int) int64 {
		f := newFixture(t, daltest.URL(t, daltest.Postgres), 0)
		f.sendInOrder(messages)
		f.after(time.Second, f.start(&adminpb.BulkRequest{Action: admin.BulkDiscard}))
		before := f.rowsRead(daltest.Postgres)
		id := f.start(&adminpb.BulkRequest{Action: admin.BulkReplay, Filter: &adminpb.Filter{State: string(spec.Discarded)}, Rate: 10 * stepsPerSecond})
		for range messages / 10 {
			f.after(time.Second, id)
		}
		require.Equal(t, fmt.Sprintf("done: %d changed and 0 skipped of %[1]d", messages), f.after(time.Second, id))
		return f.rowsRead(daltest.Postgres) - before
	}
	require.LessOrEqual(t, rowsRead(500), 12*rowsRead(50))
}
