package rmq

import "github.com/reliable-message/rmq/rmq-api/spec"

// Messages and settings, which package spec defines and documents.
type (
	// Message is what a producer sends.
	Message = spec.Message
	// Properties are a message's priority and the other AMQP properties that a producer may set.
	Properties = spec.Properties
	// State is where a message stands in its life.
	State = spec.State
	// Queue holds a queue's settings. In a declaration, a zero field stays as it is stored.
	Queue = spec.Queue
	// Target is where a queue's messages go.
	Target = spec.Target
	// Check says whom to ask about a pre-message that is not confirmed.
	Check = spec.Check
	// Endpoint is a URL that RMQ posts to, with the key that signs the request.
	Endpoint = spec.Endpoint
	// Producer is a name with check settings of its own.
	Producer = spec.Producer
	// Topic turns a message into one delivery per matching queue.
	Topic = spec.Topic
	// Binding subscribes a queue to a topic.
	Binding = spec.Binding
	// QueuePatch names the settings of a queue to change. Unlike a Queue, it can name false, 0 and "".
	QueuePatch = spec.QueuePatch
	// TopicPatch names the settings of a topic to change.
	TopicPatch = spec.TopicPatch
	// ProducerPatch names the settings of a producer to change.
	ProducerPatch = spec.ProducerPatch
	// TargetPatch names the settings of a target to change.
	TargetPatch = spec.TargetPatch
	// CheckPatch names the settings of a check to change.
	CheckPatch = spec.CheckPatch
	// EndpointPatch names the settings of an endpoint to change.
	EndpointPatch = spec.EndpointPatch
	// Duration is a time.Duration in settings.
	Duration = spec.Duration
)

// The states of a message.
const (
	Prepared  = spec.Prepared
	InDoubt   = spec.InDoubt
	Cancelled = spec.Cancelled
	Ready     = spec.Ready
	Routed    = spec.Routed
	Sent      = spec.Sent
	Done      = spec.Done
	Dead      = spec.Dead
	Discarded = spec.Discarded
)

// Values of Target.Kind.
const (
	TargetRabbitMQ = spec.RabbitMQ
	TargetPull     = spec.Pull
	TargetExchange = spec.Exchange
	TargetWebhook  = spec.Webhook
)

// Values of Target.QueueType.
const (
	QueueQuorum       = spec.QueueQuorum
	QueueClassic      = spec.QueueClassic
	QueueVhostDefault = spec.QueueVhostDefault
)

// Values of Queue.DoneOn.
const (
	DoneOnConsumer = spec.DoneOnConsumer
	DoneOnBroker   = spec.DoneOnBroker
)

// Values of Topic.Type.
const (
	TypeDirect  = spec.TypeDirect
	TypeFanout  = spec.TypeFanout
	TypeTopic   = spec.TypeTopic
	TypeHeaders = spec.TypeHeaders
)

// Values of Binding.Match.
const (
	MatchAll = spec.MatchAll
	MatchAny = spec.MatchAny
)

// Receipt names a message and its state after a call. ID is set even when the call fails, so a
// caller can repeat a call whose outcome is unknown, or ask for the message's state.
type Receipt struct {
	ID    string
	State State
}

// NewID returns a fresh message id, for a caller that wants to store it before sending.
func NewID() string { return spec.NewID() }
