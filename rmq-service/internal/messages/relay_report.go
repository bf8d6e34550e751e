package messages

import (
	"context"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
)

// ReportRelay takes a relay's report.
func (h *Handler) ReportRelay(ctx context.Context, r *rmqpb.RelayReport) (*rmqpb.RelayReceipt, error) {
	return serve(ctx, h, r.Token, func(_ context.Context, caller *access.Principal) (*rmqpb.RelayReceipt, error) {
		return &rmqpb.RelayReceipt{}, mayProduce(caller)
	})
}
