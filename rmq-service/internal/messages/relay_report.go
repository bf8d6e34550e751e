package messages

import (
	"context"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
)

// ReportRelay takes a relay's report.
func (h *Handler) ReportRelay(ctx context.Context, r *rmqpb.RelayReport) (*rmqpb.RelayReceipt, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*rmqpb.RelayReceipt, error) {
		if err := mayProduce(caller); err != nil {
			return nil, err
		}
		return &rmqpb.RelayReceipt{}, h.Relays.Record(ctx, caller, r)
	})
}
