package manage

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// The actions of operators.

type messageResend struct {
	IDs    []string `arg:"" name:"id"`
	Reason string   `help:"Why, for the timeline and the audit log."`
}

func (c *messageResend) Run(ctx context.Context, s *session) error {
	return s.act(ctx, admin.ActionResend, c.Reason, c.IDs)
}

type messageConfirm struct {
	IDs        []string `arg:"" name:"id"`
	Reason     string   `xor:"who" required:"" help:"Decide as an operator, with how you know for the timeline and the audit log."`
	AsProducer bool     `xor:"who" required:"" help:"Make the producer's own call, which is final."`
}

func (c *messageConfirm) Run(ctx context.Context, s *session) error {
	if c.AsProducer {
		return s.batch(ctx, slice.Map(c.IDs, rmq.ConfirmOp)...)
	}
	return s.act(ctx, admin.ActionConfirm, c.Reason, c.IDs)
}

type messageCancel messageConfirm

func (c *messageCancel) Run(ctx context.Context, s *session) error {
	if c.AsProducer {
		return s.batch(ctx, slice.Map(c.IDs, rmq.CancelOp)...)
	}
	return s.act(ctx, admin.ActionCancel, c.Reason, c.IDs)
}

func (s *session) act(ctx context.Context, action, reason string, ids []string) error {
	if action == admin.ActionDiscard && len(ids) > 1 {
		ids = s.waitingFirst(ctx, ids)
	}
	results := make([]rmq.Result, len(ids))
	for i, id := range ids {
		reply, err := s.admin.ActOnMessage(ctx, &adminpb.ActionRequest{Token: s.token, MessageId: id, Action: action, Reason: reason})
		if results[i].ID, results[i].Err = id, err; err == nil {
			results[i].State = spec.State(reply.State)
		}
	}
	return s.showReceipts(results)
}

// waitingFirst puts the messages that wait behind another of their key before the rest.
// Discarding the first of a key lets the next one go out.
func (s *session) waitingFirst(ctx context.Context, ids []string) []string {
	var waiting, rest []string
	for _, id := range ids {
		if m, err := s.admin.GetMessage(ctx, &rmqpb.MessageRequest{Token: s.token, MessageId: id}); err == nil && m.WaitsBehind != nil {
			waiting = append(waiting, id)
		} else {
			rest = append(rest, id)
		}
	}
	return append(waiting, rest...)
}

type bulkFlags struct {
	Filter filterFlags `embed:""`
	All    bool        `help:"Take every message that the action applies to, with no filter."`
	Limit  *int64      `placeholder:"N" help:"Stop after this many, to try a few first."`
	Rate   float64     `placeholder:"N" help:"Messages a second. The default is no limit."`
	Reason string      `help:"Why, for the timeline and the audit log."`
	DryRun bool        `help:"Only count."`
	Yes    bool        `short:"y" help:"Do not ask after counting."`
	Detach bool        `help:"Print the job and leave it running."`
}

type (
	messageReplay struct {
		Bulk bulkFlags `embed:""`
	}
	messageRetry   messageReplay
	messageDiscard struct {
		IDs  []string  `arg:"" name:"id" optional:""`
		Bulk bulkFlags `embed:""`
	}
	messageRecheck messageDiscard
)

func (c *messageReplay) Run(ctx context.Context, s *session) error {
	return c.Bulk.run(ctx, s, admin.BulkReplay)
}

func (c *messageRetry) Run(ctx context.Context, s *session) error {
	return c.Bulk.run(ctx, s, admin.BulkRetry)
}

func (c *messageDiscard) Run(ctx context.Context, s *session) error {
	return c.byIDOrFilter(ctx, s, admin.ActionDiscard, admin.BulkDiscard)
}

func (c *messageRecheck) Run(ctx context.Context, s *session) error {
	return (*messageDiscard)(c).byIDOrFilter(ctx, s, admin.ActionRecheck, admin.BulkRecheck)
}

func (c *messageDiscard) byIDOrFilter(ctx context.Context, s *session, single, bulk string) error {
	switch {
	case len(c.IDs) == 0:
		return c.Bulk.run(ctx, s, bulk)
	case c.Bulk != bulkFlags{Reason: c.Bulk.Reason, Yes: c.Bulk.Yes}:
		return invalid("ids go with --reason alone; the other flags are for a filter")
	}
	return s.act(ctx, single, c.Bulk.Reason, c.IDs)
}

// run counts, asks, starts a stored job and follows it.
func (f *bulkFlags) run(ctx context.Context, s *session, action string) error {
	filter, err := f.Filter.encode()
	switch {
	case err != nil:
		return err
	case (f.Filter == filterFlags{}) != f.All:
		return invalid("give either a filter, such as --queue, or --all")
	case f.Limit != nil && *f.Limit < 1:
		return invalid("--limit must be 1 or more")
	}
	request := &adminpb.BulkRequest{Token: s.token, Action: action, Filter: filter, Rate: f.Rate, Reason: f.Reason}
	set(&request.Limit, f.Limit)
	reply, err := s.admin.CountJob(ctx, request)
	if err != nil {
		return refusal(err)
	}
	count := admin.DecodeBulkCount(reply)
	request.AsOf = reply.AsOf
	if f.DryRun || count.Count == (admin.Count{}) {
		return show(s.output, count, func(p *page) { p.line("Messages to %s: %s.", action, count) })
	}
	if !f.Yes {
		if err := s.ask(ctx, fmt.Sprintf("Messages to %s: %s.", action, count)); err != nil {
			return err
		}
	}
	job, err := s.admin.StartJob(context.WithoutCancel(ctx), request) // even after Ctrl-C, the job's id must be told
	if err != nil || f.Detach {
		return s.showJob(job, err)
	}
	return s.watch(ctx, job.Id)
}

// ask returns nil if the person at the terminal agrees.
func (s *session) ask(ctx context.Context, question string) error {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return invalid("%s Add --yes to go ahead", question)
	}
	_, _ = fmt.Fprint(s.notes, question, " Go ahead? [y/N] ")
	answers := make(chan string, 1)
	go func() { // a read of the terminal cannot be cancelled; it ends with the process
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return errDeclined
}
