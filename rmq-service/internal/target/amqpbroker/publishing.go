package amqpbroker

import (
	"errors"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

// Publishing is one copy of a message on its way to the broker. Set Queue or Exchange.
// Headers and Body must never change afterwards: a stuck write may read them even after Done.
type Publishing struct {
	// Queue is created if it is missing: as Settings say, if there are any.
	Queue    string
	Settings *spec.Target
	// Exchange must exist. RoutingKey is read only with it.
	Exchange   string
	RoutingKey string

	// MessageID may be empty, or shared with other copies.
	MessageID   string
	ContentType string
	spec.Properties
	// Headers hold flat values: strings, numbers and booleans.
	Headers amqp.Table
	Body    []byte

	// Done is called exactly once, within about 8 s, and possibly before Publish returns.
	// It must not block. It may call Publish.
	Done func(target.Outcome)
}

// forAMQP returns p as the library takes it.
func (p *Publishing) forAMQP() amqp.Publishing {
	return amqp.Publishing{
		DeliveryMode: amqp.Persistent, MessageId: p.MessageID, ContentType: p.ContentType, Headers: p.Headers, Body: p.Body,
		Priority: uint8(p.Priority & spec.MaxPriority), CorrelationId: p.CorrelationID, ReplyTo: p.ReplyTo, Type: p.Type, ContentEncoding: p.ContentEncoding,
	}
}

func unreachable(err error) target.Outcome {
	return target.Outcome{Kind: target.Unreachable, Reason: err.Error()}
}

// outcomeOf tells the broker's no from a failure to reach it.
func outcomeOf(err error) target.Outcome {
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Server {
		switch refusal.Code {
		case amqp.AccessRefused, amqp.NotFound, amqp.PreconditionFailed, amqp.ContentTooLarge:
			return target.Outcome{Kind: target.Refused, Reason: refusal.Reason}
		}
	}
	return unreachable(err)
}

// Bounds on the encoded size of a header frame without its text, and of one header without its text.
const (
	frameOverhead  = 40
	headerOverhead = 10
)

// validate finds what would end the whole connection, or fail before it is written.
func (p *Publishing) validate(frameSize int) error {
	if (p.Queue == "") == (p.Exchange == "") {
		return errors.New("a message needs either a queue or an exchange")
	}
	longest := max(len(p.Queue), len(p.Exchange), len(p.RoutingKey), len(p.MessageID), len(p.ContentType),
		len(p.CorrelationID), len(p.ReplyTo), len(p.Type), len(p.ContentEncoding))
	size := frameOverhead + len(p.MessageID) + len(p.ContentType) + p.TextSize()
	for name, value := range p.Headers {
		longest = max(longest, len(name))
		size += headerOverhead + len(name)
		switch value := value.(type) {
		case string:
			size += len(value)
		case bool, int, int32, int64, float64:
		default:
			return fmt.Errorf("header %.40q has the unsupported type %T", name, value)
		}
	}
	switch {
	case longest > spec.MaxShortText:
		return fmt.Errorf("a name, key, id or property is %d bytes; AMQP's limit is %d", longest, spec.MaxShortText)
	case frameSize > 0 && size > frameSize:
		return fmt.Errorf("the headers need %d bytes; the broker's frame_max is %d", size, frameSize)
	}
	return nil
}
