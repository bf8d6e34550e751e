package spec

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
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

// The default and the bound of a webhook's timeout.
const (
	DefaultWebhookTimeout = Duration(10 * time.Second)
	MaxWebhookTimeout     = 5 * time.Minute
)

// Target is where a queue's messages go. The endpoint is a webhook's.
type Target struct {
	// Kind defaults to RabbitMQ if the service has a broker, else to Pull.
	Kind     TargetKind `json:"kind,omitempty" yaml:"kind,omitempty"`
	Exchange string     `json:"exchange,omitempty" yaml:"exchange,omitempty"`
	// Queue is the RabbitMQ queue behind Exchange that consumers read. Its depth tells a backlog from a lost copy.
	Queue string `json:"queue,omitempty" yaml:"queue,omitempty"`
	// QueueType is that of a RabbitMQ queue which RMQ has to create. The default is quorum. If it is set, an existing
	// queue of another type is still used as it is, and operators are warned.
	QueueType QueueType `json:"queue_type,omitempty" yaml:"queue_type,omitempty"`
	// MaxPriority gives a classic queue priorities, up to this one.
	MaxPriority int `json:"max_priority,omitempty" yaml:"max_priority,omitempty"`
	Endpoint    `yaml:",inline"`
	// Timeout is how long a webhook's request may take, from the dial to the end of the reply.
	Timeout Duration `json:"timeout,omitempty" yaml:"timeout,omitempty"`
}

// targetRules is all that this package knows about one kind of target.
type targetRules struct {
	kind TargetKind
	// usesBroker and pulled say where its consumers get messages. With neither, it has no consumers.
	usesBroker, pulled bool
	// ownsQueue is set if it publishes to a RabbitMQ queue that has the queue's name, and that RMQ creates.
	ownsQueue bool
	// doneOn is the default of its queues' DoneOn.
	doneOn DoneOn
	// fields are the settings that only this kind has.
	fields []targetField
	// defaults, if set, fills in those of them that are left out.
	defaults func(t *Target)
	// validate, if set, checks what the kind demands of its queue's other settings.
	validate func(q *Queue) error
}

type targetField struct {
	name  string
	value func(Target) string
	limit int
	// required also makes the field imply its kind, when a declaration names none.
	required bool
}

// targetKinds is in the order in which errors list the kinds.
var targetKinds = []targetRules{{
	kind: RabbitMQ, usesBroker: true, ownsQueue: true, doneOn: DoneOnConsumer,
	fields: []targetField{
		{name: "target.queue_type", value: func(t Target) string { return string(t.QueueType) }, limit: MaxShortText},
		{name: "target.max_priority", value: Target.maxPriorityText, limit: MaxShortText},
	},
	validate: func(q *Queue) error {
		if strings.HasPrefix(q.Name, "amq.") {
			return Invalid.Fieldf("name", `must not start with "amq.", which RabbitMQ reserves`)
		}
		return q.Target.validateQueueType()
	},
}, {
	kind: Pull, pulled: true, doneOn: DoneOnConsumer,
}, {
	kind: Exchange, usesBroker: true, doneOn: DoneOnBroker,
	fields: []targetField{
		{name: "target.exchange", value: func(t Target) string { return t.Exchange }, limit: MaxShortText, required: true},
		{name: "target.queue", value: func(t Target) string { return t.Queue }, limit: MaxShortText},
	},
	validate: func(q *Queue) error {
		if q.DoneOn == DoneOnConsumer && q.Target.Queue == "" {
			return Invalid.Fieldf("target.queue", "is required for an exchange when done_on is consumer: name the RabbitMQ queue that consumers read")
		}
		return nil
	},
}, {
	kind: Webhook, doneOn: DoneOnConsumer,
	fields: []targetField{
		{name: "target.url", value: func(t Target) string { return t.URL }, limit: MaxURL, required: true},
		{name: "target.timeout", value: Target.timeoutText, limit: MaxShortText},
	},
	defaults: func(t *Target) { t.Timeout = cmp.Or(t.Timeout, DefaultWebhookTimeout) },
	validate: func(q *Queue) error {
		return between("target.timeout", q.Target.Timeout.Std(), time.Millisecond, MaxWebhookTimeout)
	},
}}

// TargetKinds lists every kind of target.
func TargetKinds() []TargetKind {
	return slice.Map(targetKinds, func(r targetRules) TargetKind { return r.kind })
}

// rules returns the zero value for a kind that does not exist.
func (k TargetKind) rules() targetRules {
	if i := slices.IndexFunc(targetKinds, func(r targetRules) bool { return r.kind == k }); i >= 0 {
		return targetKinds[i]
	}
	return targetRules{}
}

// UsesBroker reports whether this kind publishes to RabbitMQ.
func (k TargetKind) UsesBroker() bool { return k.rules().usesBroker }

// Pulled reports whether consumers fetch this kind's messages from the service.
func (k TargetKind) Pulled() bool { return k.rules().pulled }

// OwnsQueue reports whether this kind publishes to a RabbitMQ queue that has the queue's name, and that RMQ creates.
func (k TargetKind) OwnsQueue() bool { return k.rules().ownsQueue }

// Address returns the setting that t's kind requires, such as a webhook's URL, or "" if it requires none.
func (t Target) Address() string {
	for _, f := range t.Kind.rules().fields {
		if f.required {
			return f.value(t)
		}
	}
	return ""
}

// WithDefaults returns t with the defaults of its kind's own settings.
func (t Target) WithDefaults() Target {
	if fill := t.Kind.rules().defaults; fill != nil {
		fill(&t)
	}
	return t
}

func (t Target) timeoutText() string {
	if t.Timeout == 0 {
		return ""
	}
	return t.Timeout.String()
}

// ListTargetKinds names every kind, as in "a, b or c".
func ListTargetKinds() string { return listKinds(func(TargetKind) bool { return true }) }

// listKinds names the chosen kinds, as in "a, b or c".
func listKinds(chosen func(TargetKind) bool) string {
	var names []string
	for _, r := range targetKinds {
		if chosen(r.kind) {
			names = append(names, string(r.kind))
		}
	}
	last := len(names) - 1
	return strings.TrimPrefix(strings.Join(names[:last], ", ")+" or "+names[last], " or ")
}

func defaultKind(hasBroker bool) TargetKind {
	if hasBroker {
		return RabbitMQ
	}
	return Pull
}

// impliedKind returns the last kind that has a required field set in t, or "".
func (t Target) impliedKind() TargetKind {
	for _, r := range slices.Backward(targetKinds) {
		if slices.ContainsFunc(r.fields, func(f targetField) bool { return f.required && f.value(t) != "" }) {
			return r.kind
		}
	}
	return ""
}

func (q *Queue) validateTarget(hasBroker bool) error {
	t, rules := q.Target, q.Target.Kind.rules()
	switch {
	case rules.kind == "":
		return Invalid.Fieldf("target.kind", "must be %s", ListTargetKinds())
	case rules.usesBroker && !hasBroker:
		return Invalid.Fieldf("target.kind", "cannot be %s: the service has no broker; start it with --amqp", t.Kind)
	}
	for _, owner := range targetKinds {
		for _, f := range owner.fields {
			if err := f.validate(t, owner.kind); err != nil {
				return err
			}
		}
	}
	if rules.validate != nil {
		return rules.validate(q)
	}
	return nil
}

func (f targetField) validate(t Target, owner TargetKind) error {
	switch value := f.value(t); {
	case f.required && (t.Kind == owner) != (value != ""):
		return Invalid.Fieldf(f.name, "must be set when target.kind is %s, and only then", owner)
	case t.Kind != owner && value != "":
		return Invalid.Fieldf(f.name, "can be set only when target.kind is %s", owner)
	default:
		return ValidateLine(f.name, value, f.limit)
	}
}
