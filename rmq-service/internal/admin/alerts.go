package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-service/internal/browse"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

const maxAlerts = 10

// alertKinds is in the order in which alerts are shown.
var alertKinds = []string{admin.AlertDead, admin.AlertInDoubt, admin.AlertStalled, admin.AlertUnattended, admin.AlertPaused}

// troubles is what is stuck in all of an overview's queues, whatever the page.
type troubles struct {
	alerts []*adminpb.Alert
	// kinds has those of each queue's alerts.
	kinds map[string][]string
	// waits has the queues that are paused, or have finished nothing lately.
	waits  map[string]wait
	leased []dal.Partition
}

// findTroubles also adds the warnings to the reply.
func (o *overview) findTroubles(ctx context.Context, reply *adminpb.Overview) (found troubles, err error) {
	only := func(keep func(string) bool) []string {
		return slices.DeleteFunc(slices.Clone(o.names), func(name string) bool { return !keep(name) })
	}
	asked := o.askDepths(only(func(name string) bool {
		return o.count(name, spec.Sent) > 0 || o.catalog.Queues[name].DoneOn == spec.DoneOnBroker // the others have nothing in the broker
	}), depthOffPage)
	var ofQueues, ofOutboxes []*adminpb.Warning
	var queries errgroup.Group
	queries.Go(func() (err error) {
		ofQueues, reply.SchedulerSeenAt, err = o.warnings(ctx)
		return o.unlessLeftOut(err)
	})
	queries.Go(func() (err error) {
		ofOutboxes, err = o.outboxWarnings(ctx)
		return o.unlessLeftOut(err)
	})
	queries.Go(func() (err error) {
		found.leased, err = o.store.Partitions(ctx, dal.StepLease)
		return err
	})
	queries.Go(func() error {
		quiet, err := o.mayWait(ctx, only(o.standsStill))
		if err == nil {
			found.waits, err = o.readWaits(ctx, quiet)
		}
		return err
	})
	if err := queries.Wait(); err != nil {
		return found, err
	}
	reply.Warnings = slices.Concat(o.shardWarnings(), ofQueues[:min(len(ofQueues), maxWarnings)], ofOutboxes[:min(len(ofOutboxes), maxWarnings)])
	answers := asked()
	reply.Omitted, reply.Unchecked = int32(max(0, len(ofQueues)-maxWarnings)+max(0, len(ofOutboxes)-maxWarnings)), int32(answers.untold)

	found.kinds = map[string][]string{}
	for _, name := range slices.Concat([]string{""}, o.names) {
		warned := slices.ContainsFunc(ofQueues, func(w *adminpb.Warning) bool { return w.Queue == name && w.Code != admin.WarnQueueMismatch })
		for _, a := range o.alertsOf(name, found, answers.told, warned, reply.SchedulerSeenAt) {
			found.alerts, found.kinds[name] = append(found.alerts, a), append(found.kinds[name], a.Kind)
		}
	}
	return found, nil
}

// alertsOf judges one queue, or the topics' own messages. A queue that is warned about needs no alert to say that it is stalled.
func (o *overview) alertsOf(name string, found troubles, told map[string]target.Depth, warned bool, schedulerSeen int64) (alerts []*adminpb.Alert) {
	for _, state := range []spec.State{spec.Dead, spec.InDoubt} {
		if o.count(name, state) > 0 {
			alerts = append(alerts, &adminpb.Alert{Kind: string(state), Queue: name})
		}
	}
	if name == "" {
		return alerts
	}
	broker, stuck := found.brokerQueue(name, told), o.stalledOn(name, found.waits[name])
	switch {
	case o.catalog.Queues[name].IsPaused() && o.count(name, spec.Ready) > 0 && found.waits[name].longest != nil:
		return append(alerts, &adminpb.Alert{Kind: admin.AlertPaused, Queue: name})
	case broker != nil && broker.Depth > 0 && broker.Consumers == 0:
		return append(alerts, &adminpb.Alert{Kind: admin.AlertUnattended, Queue: name, Count: &adminpb.Count{Value: broker.Depth}})
	case stuck != nil && !warned && o.lately[name].Done == 0 && len(o.down) == 0: // while a shard is down, a queue may only seem to be stalled
		return append(alerts, &adminpb.Alert{
			Kind: admin.AlertStalled, Queue: name, MessageId: stuck.ID, Since: o.catalog.WaitingSince(stuck), Reason: stuck.Reason,
			Next: outlook{o.store, o.catalog, o.targets, o.now, !schedulerRuns(schedulerSeen, o.now)}.next(stuck),
		})
	}
	return alerts
}

// stalledOn returns the message that shows a queue with nothing finished lately to be stalled: it fails, or it has waited long.
func (o *overview) stalledOn(name string, w wait) *dal.Message {
	long := func(m *dal.Message) bool { return m != nil && o.now-o.catalog.WaitingSince(m) >= quietMinutes*minuteMs }
	switch {
	case long(w.failing), w.failing != nil && o.lately[name].Failed > 0:
		return w.failing
	case long(w.longest):
		return w.longest
	}
	return nil
}

func (t troubles) brokerQueue(name string, told map[string]target.Depth) *adminpb.BrokerQueue {
	depth, known := told[name]
	if !known {
		return nil
	}
	// A consumer whose handlers are all busy for long unsubscribes, but its leases show that it is there.
	if slices.ContainsFunc(t.leased, func(p dal.Partition) bool { return p.Name == name }) {
		depth.Consumers = max(depth.Consumers, 1)
	}
	return &adminpb.BrokerQueue{Depth: int64(depth.Ready), Consumers: int64(depth.Consumers)}
}

// fairShare picks the alerts to show. The kinds take turns, so that many of one kind hide no other.
func fairShare(all []*adminpb.Alert) []*adminpb.Alert {
	turns, seen := map[*adminpb.Alert]int{}, map[string]int{}
	for _, a := range all {
		turns[a], seen[a.Kind] = seen[a.Kind], seen[a.Kind]+1
	}
	shown := slices.SortedStableFunc(slices.Values(all), func(a, b *adminpb.Alert) int { return turns[a] - turns[b] })
	shown = shown[:min(len(shown), maxAlerts)]
	slices.SortStableFunc(shown, func(a, b *adminpb.Alert) int {
		return slices.Index(alertKinds, a.Kind) - slices.Index(alertKinds, b.Kind)
	})
	return shown
}

// addReasons gives the alerts on dead and in-doubt messages the reason of the newest.
func (o *overview) addReasons(ctx context.Context, alerts []*adminpb.Alert) error {
	for _, a := range alerts {
		if a.Kind != admin.AlertDead && a.Kind != admin.AlertInDoubt {
			continue
		}
		q := browse.Query{Filter: admin.Filter{Queue: a.Queue}, Scope: o.scope, States: []spec.State{spec.State(a.Kind)}}
		if a.Queue == "" {
			q.Filter.Topic = admin.EveryTopic
		}
		var err error
		if a.Reason, err = browse.NewestReason(ctx, o.store, q); o.unlessLeftOut(err) != nil {
			return err
		}
	}
	return nil
}

// word adds an alert's count and its sentence.
func (o *overview) word(a *adminpb.Alert) *adminpb.Alert {
	count := func(states ...spec.State) admin.Count {
		var sum adminpb.Count
		for state, c := range o.sum([]string{a.Queue}) {
			if slices.Contains(states, spec.State(state)) {
				sum = browse.Add(sum, *c)
			}
		}
		a.Count = &sum
		return admin.Count(sum)
	}
	switch a.Kind {
	case admin.AlertPaused:
		a.Text = fmt.Sprintf("%s is paused, and holds %s ready", a.Queue, count(spec.Ready))
	case admin.AlertUnattended:
		a.Text = fmt.Sprintf("%s has no consumer, with %d waiting in the broker", a.Queue, a.Count.Value)
	case admin.AlertStalled:
		count(spec.Ready, spec.Sent)
		waited := spec.Duration(spec.Millis(max(0, o.now-a.Since)).Round(time.Second))
		a.Text = fmt.Sprintf("%s finishes nothing, and message %s has waited %s", a.Queue, a.MessageId, waited)
	default:
		a.Text = fmt.Sprintf("%s %s in %s", count(spec.State(a.Kind)), a.Kind, cmp.Or(a.Queue, "topics"))
	}
	a.Text = strings.TrimSuffix(a.Text+": "+cmp.Or(a.Reason, cmp.Or(a.Next, &adminpb.NextStep{}).Text), ": ")
	return a
}
