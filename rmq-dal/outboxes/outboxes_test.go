package outboxes_test

import (
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/audit"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-dal/outboxes"
)

func onEachDatabase(t *testing.T, test func(*testing.T, *database.DB, *outboxes.Store)) {
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) {
		db, err := database.Open(t.Context(), database.Config{URL: url})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, db.Close()) })
		test(t, db, outboxes.New(db))
	})
}

func report(outbox, relay string, status spec.RelayStatus, at int64) outboxes.Report {
	return outboxes.Report{
		Account: "token:shop", Summary: outboxes.Summary{Name: "shop"},
		Relay: outboxes.Relay{OutboxID: outbox, ID: relay, Name: relay, Status: status, HeardAt: at},
	}
}

func record(t *testing.T, s *outboxes.Store, r outboxes.Report) outboxes.Outbox {
	t.Helper()
	require.NoError(t, s.Record(t.Context(), r))
	o, err := s.Get(t.Context(), r.Relay.OutboxID)
	require.NoError(t, err)
	return o
}

func relayIDs(o outboxes.Outbox) []string {
	return slice.Map(o.Relays, func(r outboxes.Relay) string { return r.ID })
}

func TestReportsAddUpToOneOutbox(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database.DB, s *outboxes.Store) {
		const odd = `'?0 \ "停" 🙂`
		counted := func(relay string, at int64, oldest string) outboxes.Report {
			r, row := report("o", relay, spec.RelayWorking, at), outboxes.Row{MessageID: oldest, Destination: "a", Since: at}
			r.Backlog = &outboxes.Backlog{CountedAt: at, Waiting: at, Parked: 1, Oldest: &row, Groups: []outboxes.Group{{First: row, Count: 1, Reason: odd}}}
			return r
		}
		first := counted("first", 1000, "m1")
		first.Destinations, first.Relay.Failure = []string{"a", "b"}, odd
		o := record(t, s, first)
		require.Equal(t, outboxes.Outbox{
			ID: "o", Summary: outboxes.Summary{Name: "shop", Destinations: []string{"a", "b"}, Backlog: counted("first", 1000, "m1").Backlog},
			Relays: []outboxes.Relay{first.Relay},
		}, o)

		for range 2 { // The second changes no value.
			o = record(t, s, report("o", "second", spec.RelayStandingBy, 2000))
			require.Equal(t, []string{"second", "first"}, relayIDs(o))
			require.Equal(t, first.Backlog, o.Backlog, "a report without a backlog leaves the numbers")
		}

		second := counted("second", 3000, "m1")
		second.Destinations = []string{"c"}
		o = record(t, s, second)
		assert.Equal(t, []string{"c", "a", "b"}, o.Destinations)
		assert.EqualValues(t, 3000, o.Backlog.Waiting)
		assert.EqualValues(t, 1000, o.Backlog.Oldest.Since, "the same row keeps its earlier time")
		assert.EqualValues(t, 1000, o.Backlog.Groups[0].First.Since)

		later := 1001 + outboxes.RelayRetention.Milliseconds()
		o = record(t, s, counted("second", later, "m2"))
		assert.Equal(t, later, o.Backlog.Oldest.Since)
		assert.Equal(t, []string{"second"}, relayIDs(o), "the relay that has gone is purged")

		other := record(t, s, report("other", "first", spec.RelayWorking, later))
		require.NoError(t, s.Forget(t.Context(), "o", audit.NewEntry(later, "user:me", "outbox.forget", "o", "")))
		_, err := s.Get(t.Context(), "o")
		require.ErrorIs(t, err, spec.NotFound)
		all, err := s.List(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []outboxes.Outbox{other}, all)
		entries, err := audit.New(db).List(t.Context(), audit.Query{Target: "o", Limit: 5})
		require.NoError(t, err)
		assert.Len(t, entries, 1)
		assert.Equal(t, []string{"third"}, relayIDs(record(t, s, report("o", "third", spec.RelayStandingBy, later))), "it comes back without its past")
	})
}

func TestRelaysAndDestinationsOfAnOutboxAreBounded(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ *database.DB, s *outboxes.Store) {
		o := record(t, s, report("o", "worker", spec.RelayWorking, 1))
		for n := range outboxes.MaxRelays + 2 {
			r := report("o", strconv.Itoa(n), spec.RelayStandingBy, int64(2+n))
			r.Destinations = []string{fmt.Sprint("a", n), fmt.Sprint("b", n), fmt.Sprint("c", n)}
			o = record(t, s, r)
			require.Subset(t, o.Destinations, r.Destinations)
		}
		assert.Len(t, o.Destinations, 2*spec.MaxRelayDestinations)
		assert.True(t, o.Incomplete)
		assert.Len(t, o.Relays, outboxes.MaxRelays)
		assert.Contains(t, relayIDs(o), "worker")
		assert.NotContains(t, relayIDs(o), "0")
	})
}

func TestAnAccountCannotTakeMoreThanItsShareEvenAllAtOnce(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ *database.DB, s *outboxes.Store) {
		const free = 3
		for n := range outboxes.MaxPerAccount - free {
			require.NoError(t, s.Record(t.Context(), report(strconv.Itoa(n), "r", spec.RelayWorking, 1)))
		}
		var reports sync.WaitGroup
		var refused atomic.Int32
		for n := range 2 * free {
			reports.Go(func() {
				if err := s.Record(t.Context(), report(fmt.Sprint("late", n), "r", spec.RelayWorking, 1)); err != nil {
					assert.ErrorIs(t, err, spec.Conflict)
					refused.Add(1)
				}
			})
		}
		reports.Wait()
		require.EqualValues(t, free, refused.Load())

		assert.Len(t, record(t, s, report("0", "next", spec.RelayWorking, 2)).Relays, 2, "its outboxes go on reporting")
		foreign := report("foreign", "r", spec.RelayWorking, 2)
		foreign.Account = "token:other"
		record(t, s, foreign)
		require.NoError(t, s.Forget(t.Context(), "7", audit.NewEntry(2, "user:me", "outbox.forget", "7", "")))
		record(t, s, report("in its place", "r", spec.RelayWorking, 2))
		all, err := s.List(t.Context())
		require.NoError(t, err)
		assert.Len(t, all, outboxes.MaxPerAccount+1)
	})
}
