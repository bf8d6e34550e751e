package manage

import (
	"context"
	"strings"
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
	return show(s.output, o, func(p *page) {
		for _, warning := range o.Warnings {
			if warning.Outbox == "" {
				p.line("WARNING: %s", warning.Text)
			} else {
				p.line("STUCK: %s See: rmq outbox get %s", warning.Text, warning.Outbox)
			}
		}
		for _, a := range o.Alerts {
			p.line("STUCK: %s", a.Text)
		}
		if o.Omitted > 0 {
			p.line("STUCK: %d more, which do not fit here. Their queues come first in the table.", o.Omitted)
		}
		if o.Unchecked > 0 {
			p.line("WARNING: The broker has not told whether %d queues have consumers.", o.Unchecked)
		}
		if o.Fine() && c.Search == "" {
			p.line("Nothing is stuck.")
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
			return append(countRow(q.Name, q.Counts), age(o.Now, q.OldestWaitingAt, "", ""), depth, consumers, yes(q.Paused), strings.Join(q.Alerts, ","))
		})
		if len(o.TopicCounts) > 0 {
			rows = append(rows, countRow("(topics)", o.TopicCounts))
		}
		p.line("")
		p.table("QUEUE PREPARED IN_DOUBT READY SENT DEAD DONE OLDEST DEPTH CONSUMERS PAUSED STUCK", rows)
		if o.NextCursor != "" {
			p.line("%d of %d queues; go on with --cursor=%s", len(o.Queues), o.QueueCount, o.NextCursor)
		}
	})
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
