package browse

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/lists"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

const (
	// maxCount is where counting stops.
	maxCount = 100_000
	// A count that has to read each message stops earlier, once it has taken this long and read this many pages.
	walkFor    = 2 * time.Second
	leastPages = 10
	// An overview first counts all groups up to a share of roughRows. Those that it shows and that
	// filled their share then divide fineRows, the unfinished states first.
	roughRows = 30_000
	fineRows  = 3 * maxCount
	// fewQueues are counted by name. For more, it is cheaper to count all.
	fewQueues = 200
)

// Counts holds the groups that have a message.
type Counts map[lists.Group]adminpb.Count

// Add returns the sum of two counts.
func Add(a, b adminpb.Count) adminpb.Count {
	return adminpb.Count{Value: a.Value + b.Value, Capped: a.Capped || b.Capped}
}

// Count counts a query's messages.
func Count(ctx context.Context, store *dal.Store, q Query) (adminpb.Count, error) {
	if q.direct() || q.readsEach() || q.Subscriber != "" {
		return countByWalk(ctx, store, q)
	}
	queues, err := lists.Of(store).EverDeclared(ctx, dal.KindQueue)
	if err != nil {
		return adminpb.Count{}, err
	}
	var total adminpb.Count
	queues = slices.DeleteFunc(append(queues, ""), func(name string) bool { return !q.wants(lists.Group{Queue: name, State: q.States[0]}) })
	if slices.Contains(queues, "") && (q.Destination() != "" || !q.Scope.Covers("*")) {
		queues, q.Filter.Topic = queues[:len(queues)-1], cmp.Or(q.Filter.Topic, admin.EveryTopic)
		if total, err = countByWalk(ctx, store, q); err != nil {
			return total, err
		}
	}
	count, err := lists.Of(store).Count(ctx, queues, q.States, q.sieve(), q.span(), maxCount+1)
	return Add(total, adminpb.Count{Value: min(count, maxCount), Capped: count > maxCount}), err
}

// countByWalk reads the messages as a job would.
func countByWalk(ctx context.Context, store *dal.Store, q Query) (count adminpb.Count, err error) {
	page := Page{More: true}
	for pages, began := 0, time.Now(); page.More; pages++ {
		if count.Value >= maxCount || (pages >= leastPages && time.Since(began) > walkFor) {
			return adminpb.Count{Value: min(count.Value, maxCount), Capped: true}, nil
		}
		if page, err = Oldest(ctx, store, q, page.Next, spec.MaxItems); err != nil {
			return count, err
		}
		count.Value += int64(len(page.Entries))
	}
	return count, nil
}

// CountAll roughly counts the messages of some queues. Refine makes some of the counts more exact.
// The empty name stands for the messages of those topics that the scope covers.
func CountAll(ctx context.Context, store *dal.Store, scope admin.Grant, queues []string) (Counts, error) {
	counts, wanted := Counts{}, map[string]bool{}
	var groups []lists.Group
	for _, queue := range queues {
		if wanted[queue] = queue != "" || scope.Covers("*"); !wanted[queue] {
			if err := counts.sampleTopics(ctx, store, scope); err != nil {
				return nil, err
			}
			continue
		}
		for _, state := range spec.States() {
			groups = append(groups, lists.Group{Queue: queue, State: state})
		}
	}
	limit := roundDown(max(10, min(1000, roughRows/max(1, 2*len(queues))))) // most queues have few messages in all but a state or two
	if len(queues) <= fewQueues {
		_, err := counts.tally(ctx, store, groups, limit)
		return counts, err
	}
	tallies, err := lists.Of(store).TallyAll(ctx, limit+1)
	counts.note(slices.DeleteFunc(tallies, func(t lists.Tally) bool { return !wanted[t.Queue] }), limit)
	return counts, err
}

func (c Counts) sampleTopics(ctx context.Context, store *dal.Store, scope admin.Grant) error {
	found, err := sample(ctx, store, Query{Filter: admin.Filter{Topic: admin.EveryTopic}, Scope: scope, States: spec.States()})
	for _, e := range found.matches {
		c[e.Group] = Add(c[e.Group], adminpb.Count{Value: 1, Capped: found.cut(e.Group)})
	}
	return err
}

// Refine counts further in the capped groups of some queues. The empty name needs a scope that covers all.
func (c Counts) Refine(ctx context.Context, store *dal.Store, queues []string) error {
	left := fineRows
	for _, finished := range []bool{false, true} {
		kept := 0
		if !finished {
			kept = maxCount // for the finished
		}
		// Small groups leave most of their share unused, so the large ones get another round.
		for {
			var groups []lists.Group
			var reached int64
			for g, count := range c {
				if count.Capped && g.State.Finished() == finished && slices.Contains(queues, g.Queue) {
					groups, reached = append(groups, g), max(reached, count.Value)
				}
			}
			limit := roundDown(min(maxCount, (left-kept)/max(1, len(groups))))
			if len(groups) == 0 || int64(limit) < 2*reached {
				break
			}
			read, err := c.tally(ctx, store, groups, limit)
			if err != nil {
				return err
			}
			left -= read
		}
	}
	return nil
}

// roundDown keeps the first digit, so that a capped count reads as one.
func roundDown(n int) int {
	unit := 1
	for n/unit >= 10 {
		unit *= 10
	}
	return n / unit * unit
}

// tally counts groups anew, and returns the rows that it took.
func (c Counts) tally(ctx context.Context, store *dal.Store, groups []lists.Group, limit int) (rows int, err error) {
	tallies, err := lists.Of(store).Tally(ctx, groups, limit+1)
	for _, g := range groups {
		delete(c, g)
	}
	return c.note(tallies, limit), err
}

func (c Counts) note(tallies []lists.Tally, limit int) (rows int) {
	for _, t := range tallies {
		c[t.Group] = adminpb.Count{Value: min(t.Count, int64(limit)), Capped: t.Count > int64(limit)}
		rows += int(c[t.Group].Value)
	}
	return rows
}
