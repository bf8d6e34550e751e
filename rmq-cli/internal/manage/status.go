package manage

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

type statusCommand struct {
	Remote `embed:""`
	Search string `arg:"" optional:"" help:"Only the queues whose name holds this text."`
	Limit  int    `default:"50" help:"Show this many queues, at most 100. Those with stuck messages come first."`
	Cursor string `help:"Go on where an earlier page ended."`
}

func (c *statusCommand) Run(ctx context.Context, s *session) error {
	reply, err := s.admin.GetOverview(ctx, &adminpb.OverviewRequest{Token: s.token, Search: c.Search, Cursor: c.Cursor, Limit: wire.Int32(c.Limit)})
	if err != nil {
		return refusal(err)
	}
	o := admin.DecodeOverview(reply)
	alerts, err := admin.FindAlerts(ctx, s.admin, s.token, o)
	if err != nil {
		return refusal(err)
	}
	return show(s.output, o, func(p *page) {
		for _, warning := range o.Warnings {
			if warning.Outbox == "" {
				p.line("WARNING: %s", warning.Text)
			} else {
				p.line("STUCK: %s See: rmq outbox get %s", warning.Text, warning.Outbox)
			}
		}
		for _, a := range alerts {
			p.line("STUCK: %s", alertText(a, o.Now))
		}
		p.field("Broker", o.Broker)
		if !o.Warns(admin.WarnFirstShardDown) {
			p.field("Scheduler", age(o.Now, o.SchedulerSeenAt, "never seen", " since it was seen"))
		}
		rows := slice.Map(o.Queues, func(q admin.QueueStatus) []string {
			depth, consumers := "", ""
			if q.Broker != nil {
				depth, consumers = number(q.Broker.Depth), number(q.Broker.Consumers)
			}
			return append(countRow(q.Name, q.Counts), age(o.Now, q.OldestWaitingAt, "", ""), depth, consumers, yes(q.Paused))
		})
		if len(o.TopicCounts) > 0 {
			rows = append(rows, countRow("(topics)", o.TopicCounts))
		}
		p.line("")
		p.table("QUEUE PREPARED IN_DOUBT READY SENT DEAD DONE OLDEST DEPTH CONSUMERS PAUSED", rows)
		if o.NextCursor != "" {
			p.line("%d of %d queues; go on with --cursor=%s", len(o.Queues), o.QueueCount, o.NextCursor)
		}
	})
}

func alertText(a admin.Alert, now time.Time) (text string) {
	q := a.Queue
	switch a.Kind {
	case admin.AlertNeedsPerson:
		text = fmt.Sprintf("%s %s in %s", q.Counts[a.State], a.State, cmp.Or(q.Name, "topics"))
	case admin.AlertPaused:
		text = fmt.Sprintf("%s is paused, with %s waiting", q.Name, q.Counts[spec.Ready])
	case admin.AlertUnattended:
		text = fmt.Sprintf("%s has no consumer, with %d waiting in the broker", q.Name, q.Broker.Depth)
	case admin.AlertStalled:
		text = fmt.Sprintf("%s finishes nothing, and message %s has waited %s", q.Name, q.OldestWaitingID, age(now, q.OldestWaitingAt, "", ""))
	}
	if why := cmp.Or(a.Reason, a.Next.Text); why != "" {
		text += ": " + why
	}
	return text
}

func countRow(name string, counts map[spec.State]admin.Count) []string {
	row := []string{name}
	for _, state := range []spec.State{spec.Prepared, spec.InDoubt, spec.Ready, spec.Sent, spec.Dead, spec.Done} {
		row = append(row, counts[state].String())
	}
	return row
}

func age(now, then time.Time, never, suffix string) string {
	if then.IsZero() {
		return never
	}
	return spec.Duration(max(0, now.Sub(then)).Round(time.Second)).String() + suffix
}
