package rmq

import (
	"context"
	"slices"
	"time"

	"github.com/cloudwego/kitex/client/callopt"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Send stores m and delivers it at least once. To tie a message to a transaction, use a [Barrier] or an [Outbox].
func (c *Client) Send(ctx context.Context, m Message) (Receipt, error) { return c.do(ctx, SendOp(m)) }

// Prepare stores m as a pre-message, which is delivered only once [Client.Confirm] or a check-back says so.
func (c *Client) Prepare(ctx context.Context, m Message) (Receipt, error) {
	return c.do(ctx, PrepareOp(m))
}

// Confirm says that a pre-message's transaction committed.
func (c *Client) Confirm(ctx context.Context, id string) (Receipt, error) {
	return c.do(ctx, ConfirmOp(id))
}

// Cancel says that a pre-message's transaction rolled back, or calls off a delayed message before its time.
func (c *Client) Cancel(ctx context.Context, id string) (Receipt, error) {
	return c.do(ctx, CancelOp(id))
}

// SendDirect publishes m to the broker and stores nothing: success is the broker's confirm. A second
// attempt could publish a second copy, so it makes one only if the first never left this process.
func (c *Client) SendDirect(ctx context.Context, m Message) error {
	_, err := c.do(ctx, SendDirectOp(m))
	return err
}

// Ack says that a message has been handled. [Client.Consume] does this for its handler.
func (c *Client) Ack(ctx context.Context, id string) (Receipt, error) { return c.do(ctx, AckOp(id)) }

// Fail says that d could not be handled. The text of cause becomes the message's reason;
// [Permanent] and [RetryAfter] steer the next attempt. [Client.Consume] does this for its handler.
func (c *Client) Fail(ctx context.Context, d *Delivery, cause error) (Receipt, error) {
	return c.do(ctx, FailOp(d, cause))
}

// Extend tells the service that a message from [Client.Receive] is still being handled, so that it is not resent
// for the length of lease. Zero means the queue's ack_timeout. [ErrConflict] means that the handling should not
// start, as when the message has been discarded. [Client.Consume] does this for its handler.
func (c *Client) Extend(ctx context.Context, id string, lease time.Duration) (Receipt, error) {
	return c.do(ctx, ExtendOp(id, lease))
}

// Receive takes up to limit messages from a pull queue, waiting up to wait (2 seconds at most) for the
// first. Answer each with [Client.Ack] or [Client.Fail]. Most programs want [Client.Consume].
func (c *Client) Receive(ctx context.Context, queue string, limit int, wait time.Duration) ([]*Delivery, error) {
	if err := spec.ValidateName("queue", queue); err != nil {
		return nil, err
	}
	if limit < 1 || limit > spec.MaxItems {
		return nil, spec.Invalid.Fieldf("limit", "must be between 1 and %d", spec.MaxItems)
	}
	reply, err := invoke(ctx, c, func() (*rmqpb.ReceiveReply, error) {
		return c.receive(ctx, &rmqpb.ReceiveRequest{ConsumerQueue: queue, Limit: wire.Int32(limit)}, wait)
	})
	if err != nil {
		return nil, err
	}
	return slice.Map(reply.Messages, pulledDelivery), nil
}

func (c *Client) receive(ctx context.Context, request *rmqpb.ReceiveRequest, wait time.Duration) (*rmqpb.ReceiveReply, error) {
	wait = max(0, min(wait, spec.MaxWait))
	request.Token, request.Wait = c.cfg.Token, spec.CeilMillis(wait)
	return c.stub.ReceiveMessages(ctx, request, callopt.WithRPCTimeout(c.cfg.Timeout+wait))
}

// receiveOnce makes one attempt, and returns the SDK's errors.
func (c *Client) receiveOnce(ctx context.Context, request *rmqpb.ReceiveRequest, wait time.Duration) ([]*rmqpb.Delivery, error) {
	switch reply, err := c.receive(ctx, request, wait); {
	case err != nil:
		return nil, c.callError(ctx, err)
	case reply == nil:
		return nil, errMalformedReply()
	default:
		return reply.Messages, nil
	}
}

// States returns the state of each message. An id that is absent from the map is unknown or purged.
func (c *Client) States(ctx context.Context, ids ...string) (map[string]State, error) {
	for _, id := range ids {
		if err := spec.ValidateID(id); err != nil {
			return nil, err
		}
	}
	states := make(map[string]State, len(ids))
	for chunk := range slices.Chunk(slices.Clone(ids), spec.MaxItems) {
		request := &rmqpb.StatesRequest{Token: c.cfg.Token, MessageIds: chunk}
		reply, err := invoke(ctx, c, func() (*rmqpb.StatesReply, error) { return c.stub.GetMessageStates(ctx, request) })
		if err != nil {
			return nil, err
		}
		for id, state := range reply.States {
			states[id] = State(state)
		}
	}
	return states, nil
}

// Deliveries returns the state of a topic message's delivery to each queue. It leaves out those that are purged,
// and queues outside the token's patterns. The map is empty until the message is routed.
func (c *Client) Deliveries(ctx context.Context, id string) (map[string]State, error) {
	if err := spec.ValidateID(id); err != nil {
		return nil, err
	}
	request := &rmqpb.StatesRequest{Token: c.cfg.Token, MessageIds: []string{id}, WithDeliveries: true}
	reply, err := invoke(ctx, c, func() (*rmqpb.StatesReply, error) { return c.stub.GetMessageStates(ctx, request) })
	if err != nil {
		return nil, err
	}
	if reply.States[id] == "" {
		return nil, spec.NotFound.Errorf("message %q is unknown, or has been purged", id)
	}
	states := map[string]State{}
	for queue, state := range reply.Deliveries[id] {
		states[queue] = State(state)
	}
	return states, nil
}

// do carries out one op, together with whatever other callers are asking for.
func (c *Client) do(ctx context.Context, op Op) (Receipt, error) {
	unknown := Receipt{ID: op.ID()}
	var it item
	if err := op.encode(ctx, &it); err != nil {
		return unknown, err
	}
	merging := c.stored
	if op.kind == opDirect {
		merging = c.direct
	}
	retry := c.newRetrier()
	for {
		out := merging.do(ctx, it)
		if !out.again {
			return Receipt{ID: op.ID(), State: out.state}, out.err
		}
		if err := retry.pause(ctx, out.err); err != nil {
			return unknown, err
		}
	}
}
