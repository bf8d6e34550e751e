package rmq

import (
	"context"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-api/wire"
)

// DeclareQueue creates a queue or replaces its settings, and returns them with the defaults filled in.
func (c *Client) DeclareQueue(ctx context.Context, q Queue) (Queue, error) {
	request := &rmqpb.DeclareQueueRequest{Token: c.cfg.Token, Queue: wire.EncodeQueue(q)}
	reply, err := invoke(ctx, c, func() (*rmqpb.Queue, error) { return c.stub.DeclareQueue(ctx, request) })
	return wire.DecodeQueue(reply), err
}

// DeclareTopic creates a topic or replaces its settings and bindings, and returns them with the defaults filled in.
func (c *Client) DeclareTopic(ctx context.Context, t Topic) (Topic, error) {
	request := &rmqpb.DeclareTopicRequest{Token: c.cfg.Token, Topic: wire.EncodeTopic(t)}
	reply, err := invoke(ctx, c, func() (*rmqpb.Topic, error) { return c.stub.DeclareTopic(ctx, request) })
	return wire.DecodeTopic(reply), err
}

// DeclareProducer creates a producer or replaces its settings, and returns them with the defaults
// filled in. A [Barrier] declares its own.
func (c *Client) DeclareProducer(ctx context.Context, p Producer) (Producer, error) {
	request := &rmqpb.DeclareProducerRequest{Token: c.cfg.Token, Producer: wire.EncodeProducer(p)}
	reply, err := invoke(ctx, c, func() (*rmqpb.Producer, error) { return c.stub.DeclareProducer(ctx, request) })
	return wire.DecodeProducer(reply), err
}

// GetQueue returns a queue's settings, without its secrets.
func (c *Client) GetQueue(ctx context.Context, name string) (Queue, error) {
	if err := spec.ValidateName("name", name); err != nil {
		return Queue{}, err
	}
	reply, err := invoke(ctx, c, func() (*rmqpb.Queue, error) { return c.getQueue(ctx, name) })
	return wire.DecodeQueue(reply), err
}

func (c *Client) getQueue(ctx context.Context, name string) (*rmqpb.Queue, error) {
	return c.stub.GetQueue(ctx, &rmqpb.NameRequest{Token: c.cfg.Token, Name: name})
}
