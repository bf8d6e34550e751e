package rmq

import (
	"cmp"
	"context"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// DeclareQueue creates a queue, or changes the settings that are not zero in q, and returns all of them.
// What others have set stays, so a program can call it at each start. [Client.PatchQueue] turns a setting off.
//
// A q that came from the service has a Version. It replaces the settings whole, unless they have changed since.
func (c *Client) DeclareQueue(ctx context.Context, q Queue) (Queue, error) {
	return c.PatchQueue(ctx, q.Patch())
}

// DeclareTopic is [Client.DeclareQueue] for a topic. It adds t's bindings to those that the topic has.
func (c *Client) DeclareTopic(ctx context.Context, t Topic) (Topic, error) {
	return c.PatchTopic(ctx, t.Patch())
}

// DeclareProducer is [Client.DeclareQueue] for a producer. A [Barrier] declares its own.
func (c *Client) DeclareProducer(ctx context.Context, p Producer) (Producer, error) {
	return c.PatchProducer(ctx, p.Patch())
}

// PatchQueue is [Client.DeclareQueue] with pointers for fields, so that it can set false, 0 and "".
func (c *Client) PatchQueue(ctx context.Context, p QueuePatch) (Queue, error) {
	check, target := generateSecret(&p.Check.EndpointPatch), generateSecret(&p.Target.EndpointPatch)
	request := wire.EncodeQueuePatch(c.cfg.Token, p)
	reply, err := invoke(ctx, c, func() (*rmqpb.Queue, error) { return c.stub.DeclareQueue(ctx, request) })
	if err != nil {
		return Queue{}, err
	}
	queue := wire.DecodeQueue(reply)
	queue.Check.StandardSecret = cmp.Or(check, queue.Check.StandardSecret)
	queue.Target.StandardSecret = cmp.Or(target, queue.Target.StandardSecret)
	return queue, nil
}

// PatchTopic is [Client.PatchQueue] for a topic.
func (c *Client) PatchTopic(ctx context.Context, p TopicPatch) (Topic, error) {
	check := generateSecret(&p.Check.EndpointPatch)
	request := wire.EncodeTopicPatch(c.cfg.Token, p)
	reply, err := invoke(ctx, c, func() (*rmqpb.Topic, error) { return c.stub.DeclareTopic(ctx, request) })
	if err != nil {
		return Topic{}, err
	}
	topic := wire.DecodeTopic(reply)
	topic.Check.StandardSecret = cmp.Or(check, topic.Check.StandardSecret)
	return topic, nil
}

// PatchProducer is [Client.PatchQueue] for a producer.
func (c *Client) PatchProducer(ctx context.Context, p ProducerPatch) (Producer, error) {
	check := generateSecret(&p.Check.EndpointPatch)
	request := wire.EncodeProducerPatch(c.cfg.Token, p)
	reply, err := invoke(ctx, c, func() (*rmqpb.Producer, error) { return c.stub.DeclareProducer(ctx, request) })
	if err != nil {
		return Producer{}, err
	}
	producer := wire.DecodeProducer(reply)
	producer.Check.StandardSecret = cmp.Or(check, producer.Check.StandardSecret)
	return producer, nil
}

// generateSecret puts the secret that p asks for into it, and returns that. If the service made it, a call that is
// repeated after a lost reply would rotate twice, and end the secret that receivers still use.
func generateSecret(p *EndpointPatch) string {
	if !p.GenerateSecret || p.Secret != "" || p.RemoveSecret { // the service refuses those together
		return ""
	}
	p.GenerateSecret, p.Secret = false, spec.NewSigningSecret()
	return p.Secret
}

// Bind subscribes a queue to a topic, and leaves the topic's other bindings alone. It is safe to repeat.
// The token needs write_queues for the queue, and subscribe or write_queues for the topic.
func (c *Client) Bind(ctx context.Context, topic string, b Binding) error {
	request := &rmqpb.BindRequest{Token: c.cfg.Token, Topic: topic, Binding: wire.EncodeBinding(b)}
	_, err := invoke(ctx, c, func() (*rmqpb.BindReply, error) { return c.stub.BindQueue(ctx, request) })
	return err
}

// Unbind removes the binding with b's queue, key and headers, and reports whether the topic had it.
// The token needs write_queues for the queue or for the topic.
func (c *Client) Unbind(ctx context.Context, topic string, b Binding) (bool, error) {
	request := wire.EncodeUnbind(c.cfg.Token, topic, b.Filter())
	reply, err := invoke(ctx, c, func() (*rmqpb.BindReply, error) { return c.stub.UnbindQueue(ctx, request) })
	return err == nil && reply.Changed > 0, err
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
