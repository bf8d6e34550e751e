package browse

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-dal/lists"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// row is what the tests set of a message.
type row struct {
	id, queue, topic, key, reason string
	state                         spec.State
	at                            int64
}

// fill declares the rows' queues and topics, and stores the rows, which no sequence of calls would give so quickly.
func fill(t *testing.T, url string, rows []row) *dal.Store {
	t.Helper()
	store, err := dal.Open(t.Context(), dal.Config{URL: url})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	for _, r := range rows {
		switch c := store.Catalog(); {
		case r.queue != "" && c.Queues[r.queue] == nil:
			_, _, err = store.Declarations().DeclareQueue(t.Context(), spec.QueuePatch{Name: r.queue}, false)
		case r.topic != "" && c.Topics[r.topic] == nil:
			_, _, err = store.Declarations().DeclareTopic(t.Context(), spec.TopicPatch{Name: r.topic, Type: spec.TypeFanout})
		}
		require.NoError(t, err)
	}
	db := daltest.Connect(t, url)
	for chunk := range slices.Chunk(rows, 1000) {
		values := map[string][]string{}
		for i, r := range chunk {
			table := "rmq_work"
			if state := r.state; state.Finished() {
				table = "rmq_finished"
			} else if i%2 == 0 && (state == spec.Prepared || state == spec.Ready) {
				table = "rmq_new_work"
			}
			status, record := table+" (id, queue, topic, reason, state, created_at)", "rmq_records (id, topic, msg_key, created_at)"
			values[status] = append(values[status], fmt.Sprintf("('%s', '%s', '%s', '%s', '%s', %d)", r.id, r.queue, r.topic, r.reason, r.state, r.at))
			values[record] = append(values[record], fmt.Sprintf("('%s', '%s', '%s', %d)", r.id, r.topic, r.key, r.at))
		}
		for into, list := range values {
			_, err := db.ExecContext(t.Context(), "INSERT INTO "+into+" VALUES "+strings.Join(list, ", "))
			require.NoError(t, err)
		}
	}
	return store
}

// walkAll returns the ids on all pages. No cursor may name a message that does not match, unless ties allows it.
func walkAll(t *testing.T, store *dal.Store, q Query, oldestFirst bool, limit int, ties bool) (ids []string) {
	t.Helper()
	step := Newest
	if oldestFirst {
		step = Oldest
	}
	for page := (Page{More: true}); page.More; {
		after := page.Next
		var err error
		page, err = step(t.Context(), store, q, after, limit)
		require.NoError(t, err)
		require.LessOrEqual(t, len(page.Entries), limit)
		for _, e := range page.Entries {
			ids = append(ids, e.ID)
		}
		if page.More {
			require.NotEqual(t, after, page.Next, "the walk does not advance")
			require.True(t, ties || page.Next.ID == "" || slices.Contains(ids, page.Next.ID), "the cursor names %s", page.Next.ID)
		}
	}
	return ids
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func TestListsAndCountsAgreeWithAPlainFilter(t *testing.T) {
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) {
		random := rand.New(rand.NewPCG(1, 2))
		rows := make([]row, 700)
		for i := range rows {
			rows[i] = row{
				id: fmt.Sprint(pick(random, "a", "B", "é"), i), queue: fmt.Sprint(pick(random, "pay", "mail"), random.IntN(4)), key: pick(random, "", "k1", "k2"),
				reason: fmt.Sprint(pick(random, "closed ", "timeout "), i), state: pick(random, spec.Ready, spec.Done, spec.Dead, spec.Dead), at: 1000 + random.Int64N(60),
			}
			if i%5 == 0 {
				rows[i].queue, rows[i].topic = "", pick(random, "pay.t", "other.t")
			}
		}
		store := fill(t, url, rows)
		slices.SortFunc(rows, func(a, b row) int { return cmp.Or(cmp.Compare(a.at, b.at), strings.Compare(a.id, b.id)) })

		matched := 0
		for range 40 {
			scope := admin.Grant{Patterns: pick(random, nil, []string{"pay*"}, []string{"pay1", "mail*"})}
			f := admin.Filter{
				Key: pick(random, "", "", "", "k1"), State: pick(random, "", "", spec.Dead, spec.Done), ReasonGroup: pick(random, "", "", "closed #"),
				From: pick(random, time.Time{}, time.UnixMilli(1010)), To: pick(random, time.Time{}, time.UnixMilli(1050)),
			}
			if f.Queue = pick(random, "", "", "", "pay1"); f.Queue == "" && scope.Covers("pay.t") {
				f.Topic = pick(random, "", "", "pay.t", admin.EveryTopic)
			}
			var want []string
			for _, r := range rows {
				at := time.UnixMilli(r.at)
				if scope.Covers(r.queue+r.topic) && cmp.Or(f.Key, r.key) == r.key && cmp.Or(f.State, r.state) == r.state && cmp.Or(f.Queue, r.queue) == r.queue &&
					(f.Topic == "" || f.Topic == r.topic || (f.Topic == admin.EveryTopic && r.topic != "")) && !at.Before(f.From) && (f.To.IsZero() || at.Before(f.To)) &&
					(f.ReasonGroup == "" || (strings.HasPrefix(r.reason, "closed") && (f.State != "" || r.state == spec.Dead))) {
					want = append(want, r.id)
				}
			}
			matched += len(want)
			q, err := NewQuery(f, scope)
			require.NoError(t, err)
			count, err := Count(t.Context(), store, q)
			require.NoError(t, err)
			require.Equal(t, adminpb.Count{Value: int64(len(want))}, count, "%v in %v", q, scope)

			oldestFirst := random.IntN(2) == 0
			if !oldestFirst {
				slices.Reverse(want)
			}
			require.Equal(t, want, walkAll(t, store, q, oldestFirst, 1+len(want)/(2+random.IntN(3)), false), "%v in %v", q, scope)
		}
		require.Greater(t, matched, len(rows))
	})
}

func TestAFloodHidesNothing(t *testing.T) {
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) {
		const flood = siftRows + 100
		rows := []row{
			{id: "old", queue: "flood", state: spec.Dead, reason: "rare", at: 1},
			{id: "small", queue: "small", state: spec.Dead, reason: "rare", at: 2},
		}
		for i := range flood {
			// Half of them share a millisecond, and are more than a merged page may sift.
			rows = append(rows, row{id: fmt.Sprint(i), queue: "flood", state: spec.Dead, reason: fmt.Sprint("error ", i), at: int64(max(i, flood/2))})
		}
		store := fill(t, url, rows)

		groups, err := DeadGroups(t.Context(), store, Query{}, false)
		require.NoError(t, err)
		require.True(t, groups.Capped)
		require.Equal(t, []string{fmt.Sprint("flood error # ", siftRows-1), "small rare 1"},
			slice.Map(groups.Items, func(g *adminpb.DeadGroup) string { return fmt.Sprint(g.Queue, " ", g.Reason, " ", g.Count) }))

		rare, err := NewQuery(admin.Filter{ReasonGroup: "rare"}, admin.Grant{})
		require.NoError(t, err)
		first, err := Newest(t.Context(), store, rare, lists.Position{}, 10)
		require.NoError(t, err)
		require.Equal(t, Page{More: true, Next: lists.Position{CreatedAt: first.Next.CreatedAt}}, first, "a call sifts only so much, and its cursor names no message")
		require.Equal(t, []string{"small", "old"}, walkAll(t, store, rare, false, 10, true))
		require.Equal(t, []string{"old", "small"}, walkAll(t, store, rare, true, 10, true))

		big, small := lists.Group{Queue: "flood", State: spec.Dead}, lists.Group{Queue: "small", State: spec.Dead}
		many := []string{"flood", "small"}
		for i := range fewQueues {
			many = append(many, fmt.Sprint("empty", i))
		}
		for _, queues := range [][]string{many[:2], many} {
			counts, err := CountAll(t.Context(), store, admin.Grant{}, queues)
			require.NoError(t, err)
			require.True(t, counts[big].Capped)
			require.NoError(t, counts.Refine(t.Context(), store, []string{"flood"}))
			require.Equal(t, Counts{big: {Value: flood + 1}, small: {Value: 1}}, counts)
		}
		stopped, err := lists.Of(store).Count(t.Context(), slices.Concat(many[1:], many[:1]), []spec.State{spec.Dead}, lists.Sieve{}, rare.span(), 10)
		require.NoError(t, err)
		require.EqualValues(t, 10, stopped)
	})
}

func TestAFloodInOneQueueLeavesTheOtherGroupsExact(t *testing.T) {
	t.Parallel()
	var rows []row
	for i := range siftRows + 100 {
		rows = append(rows, row{id: fmt.Sprint(i), queue: map[bool]string{true: "small", false: "flooded"}[i < 5], reason: "no", state: spec.Dead, at: int64(i + 1)})
	}
	store, q := fill(t, daltest.URL(t, daltest.SQLite), rows), Query{Filter: admin.Filter{ReasonGroup: "no"}, States: []spec.State{spec.Dead}}
	groups, err := DeadGroups(t.Context(), store, q, false)
	require.NoError(t, err)
	require.True(t, groups.Capped && groups.Items[0].Capped)
	require.Equal(t, admin.Count{Value: 5}, admin.Count{Value: groups.Items[1].Count, Capped: groups.Items[1].Capped})
	count, err := Count(t.Context(), store, q)
	require.NoError(t, err)
	require.Equal(t, adminpb.Count{Value: int64(len(rows))}, count)
}
