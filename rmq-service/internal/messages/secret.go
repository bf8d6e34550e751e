package messages

import (
	"context"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
)

// CompareSecret tells a caller who may replace a secret whether it is the stored one.
func (h *Handler) CompareSecret(ctx context.Context, r *rmqpb.CompareSecretRequest) (*rmqpb.SecretComparison, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*rmqpb.SecretComparison, error) {
		match, err := h.compareSecret(ctx, caller, r)
		return &rmqpb.SecretComparison{Match: string(match)}, err
	})
}

func (h *Handler) compareSecret(ctx context.Context, caller *access.Principal, r *rmqpb.CompareSecretRequest) (spec.SecretMatch, error) {
	if r.Kind == admin.KindToken {
		return h.Access.CompareToken(ctx, caller, r.Name, r.Secret)
	}
	if err := mayName(caller, r.Name, spec.WriteQueues); err != nil {
		return "", err
	}
	c, err := h.Store.Reload(ctx)
	if err != nil {
		return "", err
	}
	return c.CompareSecret(dal.Kind(r.Kind), r.Name, r.Setting, r.Secret)
}
