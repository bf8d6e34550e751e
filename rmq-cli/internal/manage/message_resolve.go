package manage

import (
	"context"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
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
	return s.act(ctx, adminpb.ActionRequest{Action: admin.ActionResend, Reason: c.Reason}, c.IDs)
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
	return s.act(ctx, adminpb.ActionRequest{Action: admin.ActionConfirm, Reason: c.Reason}, c.IDs)
}

type messageCancel messageConfirm

func (c *messageCancel) Run(ctx context.Context, s *session) error {
	if c.AsProducer {
		return s.batch(ctx, slice.Map(c.IDs, rmq.CancelOp)...)
	}
	return s.act(ctx, adminpb.ActionRequest{Action: admin.ActionCancel, Reason: c.Reason}, c.IDs)
}

func (s *session) act(ctx context.Context, request adminpb.ActionRequest, ids []string) error {
	if request.Action == admin.ActionDiscard && len(ids) > 1 {
		ids = s.waitingFirst(ctx, ids)
	}
	results := make([]rmq.Result, len(ids))
	for i, id := range ids {
		request.Token, request.MessageId = s.token, id
		reply, err := s.admin.ActOnMessage(ctx, &request)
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

type (
	messageReplay struct {
		Bulk bulkFlags `embed:""`
	}
	messageRetry   messageReplay
	messageDiscard struct {
		IDs  []string  `arg:"" name:"id" optional:""`
		Bulk bulkFlags `embed:""`
	}
	messageRecheck   messageDiscard
	messageRedeliver struct {
		IDs   []string  `arg:"" name:"id" optional:""`
		Inbox string    `placeholder:"run|skip" help:"Required. run: the effect happens again, even if an inbox has recorded the message. skip: it happens only if none has."`
		Bulk  bulkFlags `embed:""`
	}
)

func (c *messageReplay) Run(ctx context.Context, s *session) error {
	return c.Bulk.run(ctx, s, adminpb.BulkRequest{Action: admin.BulkReplay})
}

func (c *messageRetry) Run(ctx context.Context, s *session) error {
	return c.Bulk.run(ctx, s, adminpb.BulkRequest{Action: admin.BulkRetry})
}

func (c *messageDiscard) Run(ctx context.Context, s *session) error {
	return c.Bulk.byIDOrFilter(ctx, s, c.IDs, admin.ActionDiscard, adminpb.BulkRequest{Action: admin.BulkDiscard})
}

func (c *messageRecheck) Run(ctx context.Context, s *session) error {
	return c.Bulk.byIDOrFilter(ctx, s, c.IDs, admin.ActionRecheck, adminpb.BulkRequest{Action: admin.BulkRecheck})
}

func (c *messageRedeliver) Run(ctx context.Context, s *session) error {
	if err := admin.ValidateInbox(true, c.Inbox); err != nil && (c.Inbox != "" || !c.Bulk.Job.DryRun) {
		return invalid("--%s", wire.EncodeError(err).Message)
	}
	return c.Bulk.byIDOrFilter(ctx, s, c.IDs, admin.ActionRedeliver, adminpb.BulkRequest{Action: admin.BulkRedeliver, Inbox: c.Inbox})
}

func (f *bulkFlags) byIDOrFilter(ctx context.Context, s *session, ids []string, single string, bulk adminpb.BulkRequest) error {
	switch {
	case len(ids) == 0:
		return f.run(ctx, s, bulk)
	case *f != bulkFlags{Job: jobFlags{Reason: f.Job.Reason, Yes: f.Job.Yes}}:
		return invalid("ids go with --reason alone; the other flags are for a filter")
	}
	return s.act(ctx, adminpb.ActionRequest{Action: single, Reason: f.Job.Reason, Inbox: bulk.Inbox}, ids)
}
