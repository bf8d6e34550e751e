package spec

import (
	"cmp"
	"time"
)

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
	// AbandonedRetention is the least time for which cancelled and discarded messages are kept.
	AbandonedRetention = 7 * 24 * time.Hour
	MinRate            = 0.001
	MaxRate            = 1_000_000
)

// DefaultResend returns the default waits between attempts.
func DefaultResend() []Duration {
	const s, m, h = Duration(time.Second), Duration(time.Minute), Duration(time.Hour)
	return []Duration{10 * s, m, 4 * m, 10 * m, 30 * m, h, 2 * h, 6 * h, 15 * h}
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
	checkErr := q.Check.resolve(stored.Check)
	endpoint, endpointErr := q.Target.resolve("target", stored.Target.Endpoint)
	q.Target.Endpoint = endpoint
	q.Target.Kind = cmp.Or(q.Target.Kind, q.Target.impliedKind(), defaultKind(hasBroker))
	q.Target = q.Target.WithDefaults()
	q.AckTimeout = cmp.Or(q.AckTimeout, DefaultAckTimeout)
	q.Retention = cmp.Or(q.Retention, DefaultRetention)
	q.Paused = new(*cmp.Or(q.Paused, stored.Paused, new(false)))
	if q.Resend == nil {
		q.Resend = DefaultResend()
	}
	q.DoneOn = cmp.Or(q.DoneOn, q.Target.Kind.rules().doneOn)
	return q, cmp.Or(
		ValidateName("name", q.Name),
		ValidateLine("description", q.Description, MaxReason),
		checkErr,
		q.validateResend(),
		between("ack_timeout", q.AckTimeout.Std(), time.Millisecond, MaxDelay),
		q.validateTarget(hasBroker),
		endpointErr,
		q.validateDelivery(),
		between("retention", q.Retention.Std(), time.Millisecond, 10*MaxDelay),
	)
}

// Redacted returns q without its secrets.
func (q Queue) Redacted() Queue {
	q.Check.Endpoint, q.Target.Endpoint = q.Check.redacted(), q.Target.redacted()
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
	case q.DoneOn != DoneOnConsumer && q.DoneOn != DoneOnBroker:
		return Invalid.Fieldf("done_on", "must be consumer or broker")
	case q.DoneOn == DoneOnBroker && !q.Target.Kind.UsesBroker():
		return Invalid.Fieldf("done_on", "can be broker only when target.kind is %s", listKinds(TargetKind.UsesBroker))
	case q.Ordered && q.DoneOn == DoneOnBroker:
		return Invalid.Fieldf("ordered", "needs the consumer's acknowledgement, so done_on cannot be broker")
	case q.Rate != 0 && !(q.Rate >= MinRate && q.Rate <= MaxRate): // written so that NaN fails
		return Invalid.Fieldf("rate", "must be between %v and %d messages a second, or 0 for no limit", MinRate, MaxRate)
	}
	return nil
}
