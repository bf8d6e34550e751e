package manage

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

type outboxCommands struct {
	Remote `embed:""`
	List   outboxList   `cmd:"" help:"List the outboxes. Those that need attention come first."`
	Get    outboxGet    `cmd:"" help:"Show an outbox, its parked rows and its relays."`
	Forget outboxForget `cmd:"" help:"Forget an outbox that is retired. Its rows are not touched."`
}

type (
	outboxList struct{}
	outboxGet  struct {
		ID string `arg:"" help:"The id that rmq outbox list shows."`
	}
	outboxForget outboxGet
)

func (outboxList) Run(ctx context.Context, s *session) error {
	outboxes, _, err := collect("", 0, admin.DecodeOutbox, func(cursor string, _ int32) (*adminpb.OutboxPage, error) {
		return s.admin.ListOutboxes(ctx, s.page(cursor))
	})
	if err != nil {
		return err
	}
	return showList(s.output, outboxes, "", "ID NAME STATE WAITING PARKED OLDEST HEARD TROUBLES", func(o admin.Outbox) []string {
		waiting, parked := rowCounts(o)
		oldest := ""
		if o.Oldest != nil {
			oldest = age(time.Now(), o.Oldest.Since, "", "")
		}
		return []string{o.ID, o.Name, o.State, waiting, parked, oldest, when(o.HeardAt), strings.Join(o.Troubles, ",")}
	})
}

// rowCounts leaves a count empty if it is not known.
func rowCounts(o admin.Outbox) (waiting, parked string) {
	if o.Waiting != nil {
		waiting = number(*o.Waiting)
	}
	if !o.CountedAt.IsZero() {
		parked = number(o.Parked)
	}
	return waiting, parked
}

func (c *outboxGet) Run(ctx context.Context, s *session) error {
	reply, err := s.admin.GetOutbox(ctx, &adminpb.OutboxRequest{Token: s.token, Id: c.ID})
	if err != nil {
		return refusal(err)
	}
	o := admin.DecodeOutbox(reply)
	return show(s.output, o, func(p *page) {
		waiting, parked := rowCounts(o)
		p.field("Outbox", o.ID)
		p.field("Name", o.Name)
		p.field("State", o.State)
		p.field("Trouble", o.Text)
		p.field("Waiting", waiting)
		p.field("Parked", parked)
		if o.Oldest != nil {
			p.field("Oldest", o.Oldest.MessageID+" for "+o.Oldest.Destination+", since "+when(o.Oldest.Since))
		}
		p.field("Counted", when(o.CountedAt))
		p.field("Destinations", strings.Join(o.Destinations, ", "))
		if o.Partial {
			p.line("Your roles cover only some of its queues and topics, so this shows only their rows.")
		}
		writeParked(p, o.Groups)
		p.line("")
		p.table("RELAY STATUS HEARD ERROR", slice.Map(o.Relays, func(r admin.Relay) []string {
			return []string{r.Name, string(r.Status), when(r.HeardAt), r.Error}
		}))
	})
}

func writeParked(p *page, groups []admin.ParkedGroup) {
	if len(groups) == 0 {
		return
	}
	p.line("")
	p.table("DESTINATION PARKED FIRST RETRIED REASON", slice.Map(groups, func(g admin.ParkedGroup) []string {
		return []string{g.First.Destination, number(g.Count), g.First.MessageID, yes(g.Retried), g.Reason}
	}))
	if slices.ContainsFunc(groups, func(g admin.ParkedGroup) bool { return !g.Retried }) {
		p.line("Rows that are not retried wait for a person. Fix the cause, then call Unpark or Discard in Go, or use the manual's SQL.")
	}
}

func (c *outboxForget) Run(ctx context.Context, s *session) error {
	if _, err := s.admin.ForgetOutbox(ctx, &adminpb.OutboxRequest{Token: s.token, Id: c.ID}); err != nil {
		return refusal(err)
	}
	return show(s.output, map[string]string{"forgotten": c.ID}, func(p *page) { p.line("Forgot outbox %s.", c.ID) })
}
