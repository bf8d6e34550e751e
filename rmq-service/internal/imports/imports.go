// Package imports serves ImportService, through which rmq import brings in another system's messages.
package imports

import (
	"cmp"
	"context"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/importpb"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/fault"
)

// Handler implements importpb.ImportService.
type Handler struct {
	Access *access.Authenticator
	Store  *dal.Store
	Faults *fault.Log
}

var _ importpb.ImportService = (*Handler)(nil)

// ImportMessages stores messages in one commit, with an effect or an error for each.
func (h *Handler) ImportMessages(ctx context.Context, r *importpb.ImportRequest) (*importpb.ImportReply, error) {
	return fault.Serve(ctx, h.Faults, h.Access, r.Token, func(ctx context.Context, caller *access.Principal) (*importpb.ImportReply, error) {
		return h.importMessages(ctx, caller, r)
	})
}

func (h *Handler) importMessages(ctx context.Context, caller *access.Principal, r *importpb.ImportRequest) (*importpb.ImportReply, error) {
	if err := cmp.Or(caller.Has(spec.WriteQueues), caller.Has(spec.Produce), validateSize(r.Messages)); err != nil {
		return nil, err
	}
	reply := &importpb.ImportReply{Results: make([]*importpb.ImportOutcome, len(r.Messages))}
	var valid []dal.Imported
	places := make(map[string]int, len(r.Messages))
	for i, m := range r.Messages {
		in, err := read(caller, m)
		if _, twice := places[m.MessageId]; twice {
			err = spec.Invalid.Fieldf("id", "is in the request twice")
		}
		if err != nil {
			reply.Results[i] = &importpb.ImportOutcome{Error: h.Faults.Encode(err)}
			continue
		}
		valid, places[m.MessageId] = append(valid, in), i
	}
	results, err := h.Store.Import(ctx, caller.Name, valid, r.DryRun)
	if err != nil {
		return nil, err
	}
	for i, result := range results {
		id := valid[i].Message.ID
		if result.Err != nil {
			reply.Results[places[id]] = &importpb.ImportOutcome{Error: h.Faults.Encode(result.Err)}
			continue
		}
		reply.Results[places[id]] = &importpb.ImportOutcome{Effect: string(result.Effect)}
	}
	return reply, nil
}

func validateSize(messages []*importpb.ImportedMessage) error {
	size := 0
	for _, m := range messages {
		size += len(m.MessageBody)
	}
	if size > spec.MaxRequestBytes {
		return spec.TooLarge.Fieldf("messages", "are %d bytes together; the limit is %d (16 MiB)", size, spec.MaxRequestBytes)
	}
	return spec.ValidateCount("messages", len(messages))
}

func read(caller *access.Principal, m *importpb.ImportedMessage) (dal.Imported, error) {
	in := dal.Imported{
		Message: spec.Message{ID: m.MessageId, Queue: m.ConsumerQueue, Body: m.MessageBody},
		State:   spec.State(m.State), Reason: cmp.Or(m.Reason, "imported in this state"), Attempts: max(m.Attempts, 0),
		CreatedAt: m.CreatedAt, ConfirmedAt: m.ConfirmedAt,
	}
	if !in.State.Undecided() && in.State != spec.Ready && in.State != spec.Dead {
		return in, spec.Invalid.Fieldf("state", "must be prepared, in_doubt, ready or dead")
	}
	return in, cmp.Or(
		spec.ValidateID(m.MessageId), in.Message.Validate(time.Now()),
		caller.Can(spec.WriteQueues, m.ConsumerQueue), caller.Can(spec.Produce, m.ConsumerQueue),
	)
}
