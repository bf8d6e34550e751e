// Package messages serves RmqService, the calls of producers and consumers.
package messages

import (
	"context"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
	"github.com/reliable-message/rmq/rmq-service/internal/delivery"
	"github.com/reliable-message/rmq/rmq-service/internal/fault"
	"github.com/reliable-message/rmq/rmq-service/internal/receive"
	"github.com/reliable-message/rmq/rmq-service/internal/relays"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

// Handler implements rmqpb.RmqService.
type Handler struct {
	Access    *access.Authenticator
	Store     *dal.Store
	Committer *commit.Committer
	Deliverer *delivery.Deliverer
	Receiver  *receive.Receiver
	Relays    *relays.Monitor
	Targets   target.Set
	Faults    *fault.Log
	// Stopping is closed when the service starts to shut down, which ends the waits of pulls.
	Stopping <-chan struct{}
}

var _ rmqpb.RmqService = (*Handler)(nil)

// Every message call is a batch of one.

// CreatePreMessage stores a pre-message.
func (h *Handler) CreatePreMessage(ctx context.Context, r *rmqpb.SendRequest) (*rmqpb.Receipt, error) {
	return h.single(ctx, r.Token, &rmqpb.BatchItem{CreatePreMessage: r})
}

// SaveAndSendMessage stores a message that needs no confirm.
func (h *Handler) SaveAndSendMessage(ctx context.Context, r *rmqpb.SendRequest) (*rmqpb.Receipt, error) {
	return h.single(ctx, r.Token, &rmqpb.BatchItem{SaveAndSendMessage: r})
}

// DirectSendMessage publishes a message without storing it.
func (h *Handler) DirectSendMessage(ctx context.Context, r *rmqpb.SendRequest) (*rmqpb.Receipt, error) {
	return h.single(ctx, r.Token, &rmqpb.BatchItem{DirectSendMessage: r})
}

// ConfirmAndSendMessage confirms a pre-message.
func (h *Handler) ConfirmAndSendMessage(ctx context.Context, r *rmqpb.MessageRequest) (*rmqpb.Receipt, error) {
	return h.single(ctx, r.Token, &rmqpb.BatchItem{ConfirmAndSendMessage: r})
}

// CancelMessage cancels a pre-message, or calls off a delayed message.
func (h *Handler) CancelMessage(ctx context.Context, r *rmqpb.MessageRequest) (*rmqpb.Receipt, error) {
	return h.single(ctx, r.Token, &rmqpb.BatchItem{CancelMessage: r})
}

// DeleteMessageById is the consumer's acknowledgement.
func (h *Handler) DeleteMessageById(ctx context.Context, r *rmqpb.MessageRequest) (*rmqpb.Receipt, error) { //nolint:revive // the IDL's name
	return h.single(ctx, r.Token, &rmqpb.BatchItem{DeleteMessageById: r})
}

// FailMessage is the consumer's report of a failure.
func (h *Handler) FailMessage(ctx context.Context, r *rmqpb.FailRequest) (*rmqpb.Receipt, error) {
	return h.single(ctx, r.Token, &rmqpb.BatchItem{FailMessage: r})
}

// ExtendMessage takes or renews a consumer's lease.
func (h *Handler) ExtendMessage(ctx context.Context, r *rmqpb.ExtendRequest) (*rmqpb.Receipt, error) {
	return h.single(ctx, r.Token, &rmqpb.BatchItem{ExtendMessage: r})
}

// HandOverMessage stores a copy that RMQ would not have resent.
func (h *Handler) HandOverMessage(ctx context.Context, r *rmqpb.HandOverRequest) (*rmqpb.Receipt, error) {
	return h.single(ctx, r.Token, &rmqpb.BatchItem{HandOverMessage: r})
}

func (h *Handler) single(ctx context.Context, token string, item *rmqpb.BatchItem) (*rmqpb.Receipt, error) {
	reply, err := h.Batch(ctx, &rmqpb.BatchRequest{Token: token, Items: []*rmqpb.BatchItem{item}})
	if err != nil {
		return nil, err
	}
	if result := reply.Results[0]; result.Error != nil {
		return nil, result.Error
	}
	return reply.Results[0].Receipt, nil
}

func serve[Reply any](ctx context.Context, h *Handler, token string, call func(context.Context, *access.Principal) (*Reply, error)) (*Reply, error) {
	return fault.Serve(ctx, h.Faults, h.Access, token, call)
}
