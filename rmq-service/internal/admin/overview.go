package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-dal/lists"
	"github.com/reliable-message/rmq/rmq-dal/stats"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/browse"
)

const (
	maxOverviewPage = 100
	chartMinutes    = 60
	minuteMs        = int64(time.Minute / time.Millisecond)
)

// overview is one call's work.
type overview struct {
	*Handler
	scope   admin.Grant
	catalog *dal.Catalog
	now     int64
	// names is the queues on all pages. filtered is set when the request asked for only some.
	names    []string
	filtered bool
	counts   browse.Counts
	// lately is each queue's activity in the last quietMinutes.
	lately    map[string]stats.Activity
	hasFailed func(queue string) bool
	// down is the shards that the overview leaves out.
	down []*database.Shard
}

// GetOverview implements AdminService.
func (h *Handler) GetOverview(ctx context.Context, r *adminpb.OverviewRequest) (*adminpb.Overview, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.Overview, error) {
		limit, err := pageSize(r.Cursor, r.Limit, maxOverviewPage)
		if err != nil {
			return nil, err
		}
		o, err := h.newOverview(ctx, caller, r)
		if err != nil {
			return nil, err
		}
		ctx, o.down = h.store.DB().WithoutDownShards(ctx)
		reply := &adminpb.Overview{Now: o.now, QueueCount: int32(len(o.names)), Broker: h.brokerState()}
		var queries errgroup.Group
		queries.Go(func() (err error) {
			reply.Activity, err = o.totalActivity(ctx)
			return err
		})
		queries.Go(func() error { return o.fill(ctx, reply, r.Cursor, limit) })
		return reply, queries.Wait()
	})
}

func (h *Handler) newOverview(ctx context.Context, caller *access.Principal, r *adminpb.OverviewRequest) (*overview, error) {
	scope, err := caller.Scope(spec.Read)
	if err == nil && r.Queue != "" {
		err = cmp.Or(caller.Can(spec.Read, r.Queue), spec.ValidateName("queue", r.Queue))
	}
	if err != nil {
		return nil, err
	}
	o := &overview{Handler: h, scope: scope, now: h.store.Now(), filtered: r.Queue != "" || r.Search != ""}
	if o.catalog, err = h.store.Reload(ctx); err != nil {
		return nil, err
	}
	if r.Queue != "" && o.catalog.Queues[r.Queue] == nil {
		return nil, dal.Undeclared(dal.KindQueue, r.Queue)
	}
	for name := range o.catalog.Queues {
		if scope.Covers(name) && cmp.Or(r.Queue, name) == name && holds(name, r.Search) {
			o.names = append(o.names, name)
		}
	}
	slices.Sort(o.names)
	return o, nil
}

// fill adds all that depends on the counts.
func (o *overview) fill(ctx context.Context, reply *adminpb.Overview, cursor string, limit int) error {
	counted := o.names
	if !o.filtered {
		counted = slices.Concat(o.names, []string{""})
	}
	if err := o.readCounts(ctx, counted); err != nil {
		return err
	}
	found, err := o.findTroubles(ctx, reply)
	if err != nil {
		return err
	}
	var page []string
	page, reply.NextCursor = o.page(found, cursor, limit)
	alerts := fairShare(found.alerts)
	reply.Omitted += int32(len(found.alerts) - len(alerts))
	depths, refined := o.askDepths(page, depthFresh), maps.Clone(o.counts)
	shown := slices.Concat(page, slice.Map(alerts, func(a *adminpb.Alert) string { return a.Queue }))
	if shown = slices.DeleteFunc(shown, func(name string) bool { return name == "" }); o.whole() {
		shown = append(shown, "")
	}
	var queries errgroup.Group
	queries.Go(func() error { return refined.Refine(ctx, o.store, shown) })
	queries.Go(func() error { return o.addReasons(ctx, alerts) })
	queries.Go(func() (err error) {
		reply.Queues, err = o.statuses(ctx, page, found)
		return err
	})
	if err := queries.Wait(); err != nil {
		return err
	}
	o.counts = refined
	told := depths().told
	for _, status := range reply.Queues {
		status.Counts, status.Broker = o.sum([]string{status.Name}), found.brokerQueue(status.Name, told)
	}
	reply.Alerts, reply.TopicCounts, reply.Totals = slice.Map(alerts, o.word), o.sum([]string{""}), o.sum(counted)
	return nil
}

func (o *overview) readCounts(ctx context.Context, counted []string) error {
	var queries errgroup.Group
	queries.Go(func() (err error) {
		o.counts, err = browse.CountAll(ctx, o.store, o.scope, counted)
		return err
	})
	queries.Go(func() (err error) {
		o.hasFailed, err = o.readFailures(ctx)
		return err
	})
	queries.Go(func() error {
		rows, err := stats.New(o.store.DB()).ActivityByQueue(ctx, o.now-(quietMinutes+1)*minuteMs)
		o.lately = make(map[string]stats.Activity, len(rows))
		for _, row := range rows {
			o.lately[row.Queue] = row
		}
		return o.unlessLeftOut(err)
	})
	return queries.Wait()
}

// whole reports whether the overview is of everything that is stored.
func (o *overview) whole() bool { return !o.filtered && o.scope.Covers("*") }

// page returns the queues after a cursor, which is the rank of the previous page's last queue.
func (o *overview) page(found troubles, cursor string, limit int) (page []string, next string) {
	var ranks []string
	for _, name := range o.names {
		rank := "1" + name
		if len(found.kinds[name]) > 0 {
			rank = "0" + name
		}
		if rank > cursor {
			ranks = append(ranks, rank)
		}
	}
	if slices.Sort(ranks); len(ranks) > limit {
		ranks, next = ranks[:limit], ranks[limit-1]
	}
	return slice.Map(ranks, func(rank string) string { return rank[1:] }), next
}

func (o *overview) statuses(ctx context.Context, page []string, found troubles) ([]*adminpb.QueueStatus, error) {
	waits, err := o.readWaits(ctx, slices.DeleteFunc(slices.Clone(page), func(name string) bool {
		_, read := found.waits[name]
		return read
	}))
	if err != nil {
		return nil, err
	}
	rows, err := stats.New(o.store.DB()).QueueActivity(ctx, page, o.chartStart())
	if err = o.unlessLeftOut(err); err != nil {
		return nil, err
	}
	activity := map[string][]stats.Activity{}
	for _, row := range rows {
		activity[row.Queue] = append(activity[row.Queue], row)
	}
	return slice.Map(page, func(name string) *adminpb.QueueStatus {
		q := o.catalog.Queues[name]
		status := &adminpb.QueueStatus{
			Name: name, Description: q.Description, TargetKind: string(q.Target.Kind), Paused: q.IsPaused(), Ordered: q.Ordered,
			Activity: o.chart(activity[name]), Alerts: found.kinds[name],
		}
		if m := cmp.Or(found.waits[name].longest, waits[name].longest); m != nil {
			status.OldestWaitingId, status.OldestWaitingAt = m.ID, o.catalog.WaitingSince(m)
		}
		return status
	}), nil
}

func (o *overview) count(queue string, state spec.State) int64 {
	return o.counts[lists.Group{Queue: queue, State: state}].Value
}

// groups returns those groups of some queues that have a message.
func (o *overview) groups(queues []string, states ...spec.State) []lists.Group {
	var groups []lists.Group
	for _, queue := range queues {
		for _, state := range states {
			if o.count(queue, state) > 0 {
				groups = append(groups, lists.Group{Queue: queue, State: state})
			}
		}
	}
	return groups
}

func (o *overview) sum(queues []string) map[string]*adminpb.Count {
	sums := map[string]*adminpb.Count{}
	for _, g := range o.groups(queues, spec.States()...) {
		sums[string(g.State)] = new(browse.Add(*cmp.Or(sums[string(g.State)], &adminpb.Count{}), o.counts[g]))
	}
	for _, state := range spec.States() {
		if len(o.down) > 0 { // even where none was found, there may be more
			sums[string(state)] = new(browse.Add(*cmp.Or(sums[string(state)], &adminpb.Count{}), adminpb.Count{Capped: true}))
		}
	}
	return sums
}

// unlessLeftOut passes over the error of a shard that the overview reports as down.
func (o *overview) unlessLeftOut(err error) error {
	if len(o.down) == 0 {
		return err
	}
	return database.UnlessShardIsDown(err)
}

// askDepths starts to ask the queues' targets. The function that it returns gives the answers so far.
func (o *overview) askDepths(names []string, fresh time.Duration) func() depths {
	return o.depths.ask(slice.Map(names, func(name string) *spec.Queue { return o.catalog.Queues[name] }), fresh)
}

func (h *Handler) brokerState() string {
	switch {
	case !h.targets.HasBroker():
		return admin.BrokerNone
	case h.targets.BrokerStatus() == nil:
		return admin.BrokerUp
	}
	return admin.BrokerDown
}

func (o *overview) totalActivity(ctx context.Context) ([]*adminpb.Activity, error) {
	var queues []string
	if !o.whole() {
		queues = append([]string{}, o.names...)
	}
	rows, err := stats.New(o.store.DB()).ActivityByMinute(ctx, queues, o.chartStart())
	return o.chart(rows), o.unlessLeftOut(err)
}

func (o *overview) chartStart() int64 { return o.now - o.now%minuteMs - (chartMinutes-1)*minuteMs }

// chart returns one entry per minute, with zeros where nothing happened. It is empty while the counts cannot be read.
func (o *overview) chart(rows []stats.Activity) []*adminpb.Activity {
	if slices.Contains(o.down, o.store.DB().FirstShard()) {
		return nil
	}
	start, chart := o.chartStart(), make([]*adminpb.Activity, chartMinutes)
	for i := range chart {
		chart[i] = &adminpb.Activity{At: start + int64(i)*minuteMs}
	}
	for _, row := range rows {
		a := chart[min((row.Minute-start)/minuteMs, chartMinutes-1)] // another replica's clock may be ahead
		a.Confirmed, a.Done, a.Failed, a.Dead = a.Confirmed+row.Confirmed, a.Done+row.Done, a.Failed+row.Failed, a.Dead+row.Dead
	}
	return chart
}
