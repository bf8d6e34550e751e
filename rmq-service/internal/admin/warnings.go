package admin

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-dal/lists"
	"github.com/reliable-message/rmq/rmq-dal/stats"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

const (
	schedulerTimeout = time.Minute
	// A queue is suspected of being stalled, or of silent consumers, when none of its messages was done in quietMinutes.
	quietMinutes = 5
	// answerTimeout is how long a copy may be out before that counts as unanswered, unless ack_timeout is shorter.
	answerTimeout = time.Minute
	maxSuspects   = 50
	// maxWarnings bounds those about single queues, and those about outboxes.
	maxWarnings = 50
)

func (o *overview) warnings(ctx context.Context) (warnings []*adminpb.Warning, schedulerSeen int64, err error) {
	if cause := o.targets.BrokerStatus(); cause != nil && o.targets.HasBroker() {
		warnings = append(warnings, &adminpb.Warning{
			Code: admin.WarnBrokerDown,
			Text: fmt.Sprintf("The broker takes no messages (%v). They are kept, and go out when it is back.", cause),
		})
	}
	if schedulerSeen, err = stats.New(o.store.DB()).SchedulerSeen(ctx); err != nil {
		return warnings, 0, err
	}
	if !schedulerRuns(schedulerSeen, o.now) {
		warnings = append(warnings, &adminpb.Warning{
			Code: admin.WarnNoScheduler,
			Text: "No scheduler has been seen in the last minute, so nothing is checked back, resent or purged. Start rmq-schedule.",
		})
	}
	faults, err := o.store.Faults(ctx)
	if err != nil {
		return nil, 0, err
	}
	warnings = append(warnings, o.faultWarnings(faults)...)
	silent, err := o.silentQueues(ctx)
	for _, name := range silent {
		text := fmt.Sprintf("Queue %q drains, but no consumer has reported lately. Consumers must acknowledge each message, and extend it while they are slow", name)
		if o.targets.Traits(o.catalog.Queues[name]).Buffered {
			text += ". If they know nothing of RMQ, the queue needs done_on: broker"
		}
		warnings = append(warnings, &adminpb.Warning{Code: admin.WarnConsumersSilent, Queue: name, Text: text + "."})
	}
	return warnings, schedulerSeen, err
}

func schedulerRuns(seen, now int64) bool { return now-seen <= schedulerTimeout.Milliseconds() }

func (o *overview) shardWarnings() []*adminpb.Warning {
	return slice.Map(o.down, func(shard *database.Shard) *adminpb.Warning {
		w := &adminpb.Warning{Code: admin.WarnShardDown, Shard: shard.Name}
		w.Text = fmt.Sprintf("Shard %s of the database is down. Its messages wait, and the counts leave them out.", shard.Name)
		if shard == o.store.DB().FirstShard() {
			w.Code = admin.WarnFirstShardDown
			w.Text += " It also has the charts and what is known of schedulers and outboxes, so those are missing."
		}
		return w
	})
}

// faultWarnings words the faults of the overview's queues.
func (o *overview) faultWarnings(faults []dal.Fault) (warnings []*adminpb.Warning) {
	for _, f := range faults {
		w := &adminpb.Warning{Queue: f.Queue, Reason: f.Cause}
		switch {
		case !slices.Contains(o.names, f.Queue):
			continue
		case f.Kind == dal.FaultMismatch:
			w.Code, w.Text = admin.WarnQueueMismatch, fmt.Sprintf("Queue %q differs from its RabbitMQ queue, which is used as it is (%s). "+
				"Change the setting, or let the RabbitMQ queue drain and delete it.", f.Queue, f.Cause)
		case f.Kind == dal.FaultDepth && o.brokerState() != admin.BrokerDown: // which has a warning of its own
			w.Code, w.Text = admin.WarnDepthUnreadable, fmt.Sprintf("Queue %q resends no unanswered message, because RMQ cannot read the depth of its RabbitMQ queue (%s). "+
				"Check that queue, and the permissions of RMQ's user for it.", f.Queue, f.Cause)
		default:
			continue
		}
		warnings = append(warnings, w)
	}
	return warnings
}

// silentQueues returns the queues whose messages are taken and then never answered.
func (o *overview) silentQueues(ctx context.Context) ([]string, error) {
	suspects := o.quietQueues()
	unanswered, answered, err := o.latestSigns(ctx, suspects)
	if err != nil {
		return nil, err
	}
	suspects = slices.DeleteFunc(suspects, func(name string) bool { return answered[name] >= unanswered[name] })
	depths := o.askDepths(suspects, depthFresh)().told
	return slices.DeleteFunc(suspects, func(name string) bool {
		depth, told := depths[name]
		// What is still in the broker may never have been taken.
		return o.depths.canInspect(o.catalog.Queues[name]) && (!told || depth.Ready > 0)
	}), nil
}

// quietQueues returns queues that wait for consumers' answers, or have had failures, and have finished nothing lately.
func (o *overview) quietQueues() []string {
	var quiet []string
	for _, name := range o.names {
		q := o.catalog.Queues[name]
		reports := q.DoneOn == spec.DoneOnConsumer && !o.targets.Traits(q).Acknowledges
		if reports && o.lately[name].Done == 0 && (o.count(name, spec.Sent) > 0 || o.lately[name].Failed > 0) && len(quiet) < maxSuspects {
			quiet = append(quiet, name)
		}
	}
	return quiet
}

// latestSigns looks at a few messages of each queue. It returns when the latest of them that was
// never answered went out, and when a consumer last answered one.
func (o *overview) latestSigns(ctx context.Context, queues []string) (unanswered, answered map[string]int64, err error) {
	oldest, err := lists.Of(o.store).EntriesOfEach(ctx, o.groups(queues, spec.Sent, spec.Ready), lists.Span{To: math.MaxInt64, OldestFirst: true}, 1, false)
	if err != nil {
		return nil, nil, err
	}
	newest, err := lists.Of(o.store).EntriesOfEach(ctx, o.groups(queues, spec.Ready, spec.Dead, spec.Done), lists.Span{To: math.MaxInt64}, 1, false)
	if err != nil || len(oldest)+len(newest) == 0 {
		return nil, nil, err
	}
	ids := slice.Map(append(oldest, newest...), func(e lists.Entry) string { return e.ID })
	messages, messagesErr := o.store.Messages(ctx, ids)
	failedAt, failedErr := o.store.LatestEvents(ctx, ids, dal.EventFailed)
	timedOutAt, timedOutErr := o.store.LatestEvents(ctx, ids, dal.EventAckTimeout)
	unanswered, answered = map[string]int64{}, map[string]int64{}
	for _, m := range messages {
		timeout := min(answerTimeout.Milliseconds(), o.catalog.Queues[m.Queue].AckTimeout.Milliseconds())
		overdue := m.State == spec.Sent && !m.Is(dal.Held) && o.now-m.LeasedAt >= timeout
		switch {
		case m.Step == dal.StepLease:
			answered[m.Queue] = o.now
		case m.State == spec.Done:
			answered[m.Queue] = max(answered[m.Queue], m.ChangedAt)
		case overdue || timedOutAt[m.ID] > o.now-quietMinutes*minuteMs:
			unanswered[m.Queue] = max(unanswered[m.Queue], m.LeasedAt)
		}
		answered[m.Queue] = max(answered[m.Queue], failedAt[m.ID])
	}
	return unanswered, answered, cmp.Or(messagesErr, failedErr, timedOutErr)
}
