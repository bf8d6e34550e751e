package spec

import (
	"cmp"
	"strings"
	"time"
)

// TargetKind says how a queue's messages leave RMQ.
type TargetKind string

// The kinds of target.
const (
	RabbitMQ TargetKind = "rabbitmq" // the RabbitMQ queue of the same name
	Pull     TargetKind = "pull"     // consumers call receiveMessages; no broker
	Exchange TargetKind = "exchange" // an existing RabbitMQ exchange
	Webhook  TargetKind = "webhook"  // an HTTP POST
)

// UsesBroker reports whether this kind publishes to RabbitMQ.
func (k TargetKind) UsesBroker() bool { return k == RabbitMQ || k == Exchange }

// DoneOn says whose word finishes a message.
type DoneOn string

// The values of DoneOn.
const (
	DoneOnConsumer DoneOn = "consumer"
	DoneOnBroker   DoneOn = "broker"
)

// Defaults and bounds of queues.
const (
	DefaultAckTimeout = Duration(4 * time.Minute)
	DefaultRetention  = Duration(24 * time.Hour)
	// AbandonedRetention is how long cancelled and discarded messages are kept.
	AbandonedRetention = 7 * 24 * time.Hour
	MinRate            = 0.001
	MaxRate            = 1_000_000
)

// DefaultResend returns the default waits between attempts.
func DefaultResend() []Duration {
	const s, m, h = Duration(time.Second), Duration(time.Minute), Duration(time.Hour)
	return []Duration{10 * s, m, 4 * m, 10 * m, 30 * m, h, 2 * h, 6 * h, 15 * h}
}

// Target is where a queue's messages go. The endpoint is a webhook's.
type Target struct {
	// Kind defaults to RabbitMQ if the service has a broker, else to Pull.
	Kind     TargetKind `json:"kind,omitempty" yaml:"kind,omitempty"`
	Exchange string     `json:"exchange,omitempty" yaml:"exchange,omitempty"`
	// Queue is the RabbitMQ queue behind Exchange that consumers read. Its depth tells a backlog from a silence.
	Queue    string `json:"queue,omitempty" yaml:"queue,omitempty"`
	Endpoint `yaml:",inline"`
}

// Queue holds a queue's settings. In a declaration, a zero field stays as it is stored, or takes its default
// if the queue is new. A [QueuePatch] can turn a setting off.
type Queue struct {
	Name        string `json:"name,omitempty" yaml:"name"`
	Description string `json:"description,omitempty" yaml:"description,omitempty"`
	Check       Check  `json:"check,omitzero" yaml:"check,omitempty"`
	// Resend lists the waits between attempts. A list that is empty but not nil allows one attempt.
	Resend []Duration `json:"resend,omitzero" yaml:"resend"`
	// AckTimeout is the least wait after a copy that nobody answers.
	AckTimeout Duration `json:"ack_timeout,omitempty" yaml:"ack_timeout,omitempty"`
	Target     Target   `json:"target,omitzero" yaml:"target,omitempty"`
	DoneOn     DoneOn   `json:"done_on,omitempty" yaml:"done_on,omitempty"`
	// Ordered delivers the messages of each key one at a time, in the order of their confirms.
	Ordered bool `json:"ordered,omitempty" yaml:"ordered,omitempty"`
	// Paused stops deliveries.
	Paused *bool `json:"paused,omitempty" yaml:"paused,omitempty"`
	// Rate limits deliveries per second, over all replicas.
	Rate float64 `json:"rate,omitempty" yaml:"rate,omitempty"`
	// Retention is how long done messages are kept.
	Retention Duration `json:"retention,omitempty" yaml:"retention,omitempty"`
	// Version changes with the settings and secrets. A declaration that gives it replaces the settings whole.
	Version string `json:"version,omitempty" yaml:"-"`
}

// IsPaused reports whether deliveries are stopped.
func (q *Queue) IsPaused() bool { return q.Paused != nil && *q.Paused }

// Resolve returns the settings to store: validated, with defaults, and with what carries over
// from the stored queue, which may be nil.
func (q Queue) Resolve(stored *Queue, hasBroker bool) (Queue, error) {
	stored = cmp.Or(stored, &Queue{})
	q.Check = q.Check.resolve(stored.Check)
	q.Target.Endpoint = q.Target.inherit(stored.Target.Endpoint)
	q.Target.Kind = cmp.Or(q.Target.Kind, q.Target.impliedKind(hasBroker))
	q.AckTimeout = cmp.Or(q.AckTimeout, DefaultAckTimeout)
	q.Retention = cmp.Or(q.Retention, DefaultRetention)
	q.Paused = new(*cmp.Or(q.Paused, stored.Paused, new(false)))
	if q.Resend == nil {
		q.Resend = DefaultResend()
	}
	if q.Target.Kind == Exchange {
		q.DoneOn = cmp.Or(q.DoneOn, DoneOnBroker)
	}
	q.DoneOn = cmp.Or(q.DoneOn, DoneOnConsumer)
	return q, cmp.Or(
		ValidateName("name", q.Name),
		ValidateLine("description", q.Description, MaxReason),
		q.Check.validate(),
		q.validateResend(),
		between("ack_timeout", q.AckTimeout.Std(), time.Millisecond, MaxDelay),
		q.Target.validate(hasBroker),
		q.validateDelivery(),
		between("retention", q.Retention.Std(), time.Millisecond, 10*MaxDelay),
	)
}

// Redacted returns q without its secrets.
func (q Queue) Redacted() Queue {
	q.Check.Secret, q.Target.Secret = "", ""
	return q
}

func (q *Queue) validateResend() error {
	if len(q.Resend) > MaxResends {
		return TooLarge.Fieldf("resend", "has %d waits; the limit is %d", len(q.Resend), MaxResends)
	}
	for _, wait := range q.Resend {
		if err := between("resend", wait.Std(), 0, MaxDelay); err != nil {
			return err
		}
	}
	return nil
}

func (q *Queue) validateDelivery() error {
	switch {
	case q.Target.Kind == RabbitMQ && strings.HasPrefix(q.Name, "amq."):
		return Invalid.Fieldf("name", `must not start with "amq.", which RabbitMQ reserves`)
	case q.DoneOn != DoneOnConsumer && q.DoneOn != DoneOnBroker:
		return Invalid.Fieldf("done_on", "must be consumer or broker")
	case q.DoneOn == DoneOnBroker && !q.Target.Kind.UsesBroker():
		return Invalid.Fieldf("done_on", "can be broker only when target.kind is rabbitmq or exchange")
	case q.Target.Kind == Exchange && q.DoneOn == DoneOnConsumer && q.Target.Queue == "":
		return Invalid.Fieldf("target.queue", "is required for an exchange when done_on is consumer: name the RabbitMQ queue that consumers read")
	case q.Ordered && q.DoneOn == DoneOnBroker:
		return Invalid.Fieldf("ordered", "needs the consumer's acknowledgement, so done_on cannot be broker")
	case q.Rate != 0 && !(q.Rate >= MinRate && q.Rate <= MaxRate): // written so that NaN fails
		return Invalid.Fieldf("rate", "must be between %v and %d messages a second, or 0 for no limit", MinRate, MaxRate)
	}
	return nil
}

func (t Target) impliedKind(hasBroker bool) TargetKind {
	switch {
	case t.URL != "":
		return Webhook
	case t.Exchange != "":
		return Exchange
	case hasBroker:
		return RabbitMQ
	}
	return Pull
}

func (t Target) validate(hasBroker bool) error {
	switch {
	case t.Kind != Pull && t.Kind != Webhook && !t.Kind.UsesBroker():
		return Invalid.Fieldf("target.kind", "must be rabbitmq, pull, exchange or webhook")
	case t.Kind.UsesBroker() && !hasBroker:
		return Invalid.Fieldf("target.kind", "cannot be %s: the service has no broker; start it with --amqp", t.Kind)
	case (t.Kind == Exchange) != (t.Exchange != ""):
		return Invalid.Fieldf("target.exchange", "must be set when target.kind is exchange, and only then")
	case t.Kind != Exchange && t.Queue != "":
		return Invalid.Fieldf("target.queue", "can be set only when target.kind is exchange")
	case (t.Kind == Webhook) != (t.URL != ""):
		return Invalid.Fieldf("target.url", "must be set when target.kind is webhook, and only then")
	}
	return cmp.Or(
		ValidateLine("target.exchange", t.Exchange, MaxShortText),
		ValidateLine("target.queue", t.Queue, MaxShortText),
		t.validateAs("target"),
	)
}
