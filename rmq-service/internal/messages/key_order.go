package messages

import (
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

// keyOrder holds the latest op of each key in a relay's batch. It is nil for a key whose message was refused.
type keyOrder map[orderKey]*dal.Op

type orderKey struct{ queue, topic, key string }

// add makes op depend on the previous message of its key. It takes the error of reading the op, and returns the op's.
func (o keyOrder) add(request *rmqpb.SendRequest, op *dal.Op, err error) error {
	op.Forwarded = true
	if request.Key == "" {
		return err
	}
	key := orderKey{request.ConsumerQueue, request.Topic, request.Key}
	previous, found := o[key]
	if err == nil && found && previous == nil {
		err = dal.ErrPreviousNotStored
	}
	if o[key] = nil; err == nil {
		op.Previous = previous
		o[key] = new(*op)
	}
	return err
}
