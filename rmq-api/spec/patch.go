package spec

import (
	"cmp"
	"slices"
)

// QueuePatch names the settings of a [Queue] to change. A nil or empty field stays as it is stored,
// or takes its default if the queue is new. A pointer to false, 0 or "" turns a setting off.
type QueuePatch struct {
	Name        string     `json:"name,omitempty" yaml:"name"`
	Description *string    `json:"description,omitempty" yaml:"description"`
	Check       CheckPatch `json:"check,omitzero" yaml:"check"`
	// Resend allows one attempt if it is empty but not nil.
	Resend     []Duration  `json:"resend,omitzero" yaml:"resend"`
	AckTimeout *Duration   `json:"ack_timeout,omitempty" yaml:"ack_timeout"`
	Target     TargetPatch `json:"target,omitzero" yaml:"target"`
	DoneOn     DoneOn      `json:"done_on,omitempty" yaml:"done_on"`
	Ordered    *bool       `json:"ordered,omitempty" yaml:"ordered"`
	Paused     *bool       `json:"paused,omitempty" yaml:"paused"`
	Rate       *float64    `json:"rate,omitempty" yaml:"rate"`
	Retention  *Duration   `json:"retention,omitempty" yaml:"retention"`
	// IfVersion makes the patch replace the settings whole, so that what it leaves out takes its default; only the
	// pause and the secrets stay. It is a Conflict unless this is the stored version, or is empty and nothing is stored.
	IfVersion *string `json:"version,omitempty" yaml:"-" doc:"The version that GET gave. With it, the settings are replaced whole."`
	// RestoreSecret allows a secret that was replaced or removed to come back, as IfVersion does. Otherwise that is a Conflict.
	RestoreSecret bool `json:"-" yaml:"-"`
}

// TopicPatch names the settings of a [Topic] to change, as [QueuePatch] does for a queue.
type TopicPatch struct {
	Name string    `json:"name,omitempty" yaml:"name"`
	Type TopicType `json:"type,omitempty" yaml:"type"`
	// Bindings are added to the stored ones. With IfVersion they replace them.
	Bindings  []Binding  `json:"bindings,omitempty" yaml:"bindings"`
	Check     CheckPatch `json:"check,omitzero" yaml:"check"`
	IfVersion *string    `json:"version,omitempty" yaml:"-" doc:"The version that GET gave. With it, the settings and bindings are replaced whole."`

	RestoreSecret bool `json:"-" yaml:"-"`
	// HiddenBindings is ignored. It lets settings that were read be sent back.
	HiddenBindings int `json:"hidden_bindings,omitempty" yaml:"-"`
}

// ProducerPatch names the settings of a [Producer] to change, as [QueuePatch] does for a queue.
type ProducerPatch struct {
	Name      string     `json:"name,omitempty" yaml:"name"`
	Check     CheckPatch `json:"check,omitzero" yaml:"check"`
	IfVersion *string    `json:"version,omitempty" yaml:"-" doc:"The version that GET gave. With it, the settings are replaced whole."`

	RestoreSecret bool `json:"-" yaml:"-"`
}

// CheckPatch names the settings of a [Check] to change.
type CheckPatch struct {
	EndpointPatch `yaml:",inline"`
	After         *Duration `json:"after,omitempty" yaml:"after"`
	Timeout       *Duration `json:"timeout,omitempty" yaml:"timeout"`
	MaxAttempts   *int      `json:"max_attempts,omitempty" yaml:"max_attempts"`
}

// TargetPatch names the settings of a [Target] to change. Another kind, which Exchange or a URL may imply,
// drops what belonged to the stored kind, and gives the queue's DoneOn its default.
type TargetPatch struct {
	Kind          TargetKind `json:"kind,omitempty" yaml:"kind"`
	Exchange      string     `json:"exchange,omitempty" yaml:"exchange"`
	Queue         *string    `json:"queue,omitempty" yaml:"queue"`
	QueueType     *QueueType `json:"queue_type,omitempty" yaml:"queue_type" doc:"quorum, the default, classic or vhost_default. It is used when RMQ creates the RabbitMQ queue."`
	MaxPriority   *int       `json:"max_priority,omitempty" yaml:"max_priority" doc:"Gives a classic queue priorities, up to this one."`
	EndpointPatch `yaml:",inline"`
	Timeout       *Duration `json:"timeout,omitempty" yaml:"timeout"`
}

// EndpointPatch names the settings of an [Endpoint] to change.
type EndpointPatch struct {
	// URL removes the endpoint and its secrets if it points to "".
	URL                  *string       `json:"url,omitempty" yaml:"url"`
	Secret               string        `json:"secret,omitempty" yaml:"secret"`
	GenerateSecret       bool          `json:"generate_secret,omitempty" yaml:"-" doc:"Replaces the secret with a random one, which the reply has as standard_secret."`
	RemoveSecret         bool          `json:"remove_secret,omitempty" yaml:"remove_secret"`
	RemovePreviousSecret bool          `json:"remove_previous_secret,omitempty" yaml:"-" doc:"Stops signing with the secret that was last replaced, or that this call replaces."`
	SecretHeaders        SecretHeaders `json:"secret_headers,omitempty" yaml:"secret_headers" doc:"Write-only values by name. A changed url needs them again."`
	RemoveSecretHeaders  []string      `json:"remove_secret_headers,omitempty" yaml:"remove_secret_headers"`

	// These four are ignored. They let settings that were read be sent back.
	HasSecret         bool     `json:"has_secret,omitempty" yaml:"-"`
	HasPreviousSecret bool     `json:"has_previous_secret,omitempty" yaml:"-"`
	StandardSecret    string   `json:"standard_secret,omitempty" yaml:"-"`
	SecretHeaderNames []string `json:"secret_header_names,omitempty" yaml:"-"`
}

// Patch names the fields of q that are not zero.
func (q Queue) Patch() QueuePatch {
	t := q.Target
	return QueuePatch{
		Name: q.Name, Description: named(q.Description), Check: q.Check.patch(), Resend: q.Resend, AckTimeout: named(q.AckTimeout),
		Target: TargetPatch{
			Kind: t.Kind, Exchange: t.Exchange, Queue: named(t.Queue), QueueType: named(t.QueueType), MaxPriority: named(t.MaxPriority),
			EndpointPatch: t.patch(), Timeout: named(t.Timeout),
		},
		DoneOn: q.DoneOn, Ordered: named(q.Ordered), Paused: q.Paused, Rate: named(q.Rate), Retention: named(q.Retention),
		IfVersion: named(q.Version),
	}
}

// Patch names the fields of t that are not zero.
func (t Topic) Patch() TopicPatch {
	return TopicPatch{Name: t.Name, Type: t.Type, Bindings: t.Bindings, Check: t.Check.patch(), IfVersion: named(t.Version)}
}

// Patch names the fields of p that are not zero.
func (p Producer) Patch() ProducerPatch {
	return ProducerPatch{Name: p.Name, Check: p.Check.patch(), IfVersion: named(p.Version)}
}

func (c Check) patch() CheckPatch {
	return CheckPatch{EndpointPatch: c.Endpoint.patch(), After: named(c.After), Timeout: named(c.Timeout), MaxAttempts: named(c.MaxAttempts)}
}

func (e Endpoint) patch() EndpointPatch {
	return EndpointPatch{
		URL: named(e.URL), Secret: e.Secret, GenerateSecret: e.GenerateSecret, RemoveSecret: e.RemoveSecret,
		SecretHeaders: e.SecretHeaders, RemoveSecretHeaders: e.RemoveSecretHeaders,
		RemovePreviousSecret: e.RemovePreviousSecret, HasPreviousSecret: e.HasPreviousSecret,
		HasSecret: e.HasSecret, StandardSecret: e.StandardSecret, SecretHeaderNames: e.SecretHeaderNames,
	}
}

// Apply returns the settings to store, given the stored ones, which may be nil.
func (p QueuePatch) Apply(stored *Queue, hasBroker bool) (Queue, error) {
	if restores := p.RestoreSecret || p.IfVersion != nil; stored != nil {
		p.Check.keepRotation(stored.Check.Endpoint, restores)
		p.Target.keepRotation(stored.Target.Endpoint, restores)
	}
	q, err := p.Over(base(stored, p.IfVersion)).Resolve(stored, hasBroker)
	err = cmp.Or(
		p.Check.refuseZero(), refuseZero("ack_timeout", p.AckTimeout), refuseZero("target.timeout", p.Target.Timeout),
		refuseZero("retention", p.Retention), err,
	)
	return q, cmp.Or(q.stamp(stored, p), err)
}

// Apply returns the settings to store, given the stored ones, which may be nil.
func (p TopicPatch) Apply(stored *Topic) (Topic, error) {
	if stored != nil {
		p.Check.keepRotation(stored.Check.Endpoint, p.RestoreSecret || p.IfVersion != nil)
	}
	kept := base(stored, p.IfVersion)
	t, err := p.Over(kept).Resolve(stored) // with the patch's bindings alone, so that an error's index is the caller's
	if err == nil {
		t.Bindings = slices.Clone(kept.Bindings)
		err = t.bind(p.Bindings)
	}
	return t, cmp.Or(t.stamp(stored, p.IfVersion), p.Check.refuseZero(), err)
}

// Apply returns the settings to store, given the stored ones, which may be nil.
func (p ProducerPatch) Apply(stored *Producer) (Producer, error) {
	if stored != nil {
		p.Check.keepRotation(stored.Check.Endpoint, p.RestoreSecret || p.IfVersion != nil)
	}
	producer, err := p.Over(base(stored, p.IfVersion)).Resolve(stored)
	return producer, cmp.Or(producer.stamp(stored, p.IfVersion), p.Check.refuseZero(), err)
}

// Reply returns what p's caller may see of the settings that Apply has made: no secret but an [Endpoint]'s StandardSecret.
func (p QueuePatch) Reply(q Queue) Queue {
	q.Check.Endpoint, q.Target.Endpoint = p.Check.reply(q.Check.Endpoint), p.Target.reply(q.Target.Endpoint)
	return q
}

// Reply is [QueuePatch.Reply] for a topic.
func (p TopicPatch) Reply(t Topic) Topic {
	t.Check.Endpoint = p.Check.reply(t.Check.Endpoint)
	return t
}

// Reply is [QueuePatch.Reply] for a producer.
func (p ProducerPatch) Reply(producer Producer) Producer {
	producer.Check.Endpoint = p.Check.reply(producer.Check.Endpoint)
	return producer
}

// Over returns q with the fields that p names. It checks nothing.
func (p QueuePatch) Over(q Queue) Queue {
	if p.Target.leaves(q.Target) {
		q.Target, q.DoneOn = Target{}, ""
	}
	if p.Resend != nil {
		q.Resend = p.Resend
	}
	return Queue{
		Name: p.Name, Description: or(p.Description, q.Description), Check: p.Check.over(q.Check),
		Resend: q.Resend, AckTimeout: or(p.AckTimeout, q.AckTimeout), Target: p.Target.over(q.Target),
		DoneOn: cmp.Or(p.DoneOn, q.DoneOn), Ordered: or(p.Ordered, q.Ordered), Paused: cmp.Or(p.Paused, q.Paused),
		Rate: or(p.Rate, q.Rate), Retention: or(p.Retention, q.Retention),
	}
}

// Over returns t with the fields that p names, and with only p's bindings. It checks nothing.
func (p TopicPatch) Over(t Topic) Topic {
	return Topic{Name: p.Name, Type: cmp.Or(p.Type, t.Type), Bindings: p.Bindings, Check: p.Check.over(t.Check)}
}

// Over returns producer with the fields that p names. It checks nothing.
func (p ProducerPatch) Over(producer Producer) Producer {
	return Producer{Name: p.Name, Check: p.Check.over(producer.Check)}
}

func (p CheckPatch) over(c Check) Check {
	return Check{
		Endpoint: p.EndpointPatch.over(c.Endpoint),
		After:    or(p.After, c.After), Timeout: or(p.Timeout, c.Timeout), MaxAttempts: or(p.MaxAttempts, c.MaxAttempts),
	}
}

func (p TargetPatch) over(t Target) Target {
	return Target{
		Kind: cmp.Or(p.Kind, t.Kind), Exchange: cmp.Or(p.Exchange, t.Exchange), Queue: or(p.Queue, t.Queue),
		QueueType: or(p.QueueType, t.QueueType), MaxPriority: or(p.MaxPriority, t.MaxPriority),
		Endpoint: p.EndpointPatch.over(t.Endpoint), Timeout: or(p.Timeout, t.Timeout),
	}
}

// over leaves out the stored secrets, which Resolve carries over.
func (p EndpointPatch) over(e Endpoint) Endpoint {
	return Endpoint{
		URL: or(p.URL, e.URL), Secret: p.Secret, GenerateSecret: p.GenerateSecret, RemoveSecret: p.RemoveSecret,
		SecretHeaders: p.SecretHeaders, RemoveSecretHeaders: p.RemoveSecretHeaders,
		RemovePreviousSecret: p.RemovePreviousSecret, HasPreviousSecret: p.HasPreviousSecret,
		HasSecret: p.HasSecret, StandardSecret: p.StandardSecret, SecretHeaderNames: p.SecretHeaderNames,
	}
}

// leaves reports whether p names or implies another kind of target than the stored one, or removes what made it that kind.
func (p TargetPatch) leaves(stored Target) bool {
	if kind := cmp.Or(p.Kind, p.over(Target{}).impliedKind()); kind != "" {
		return kind != stored.Kind
	}
	return stored.Kind != "" && stored.impliedKind() == stored.Kind && p.over(stored).impliedKind() == ""
}

func (p CheckPatch) refuseZero() error {
	return cmp.Or(refuseZero("check.after", p.After), refuseZero("check.timeout", p.Timeout), refuseZero("check.max_attempts", p.MaxAttempts))
}

// refuseZero keeps Resolve from taking a 0 that was given for a wish for the default.
func refuseZero[N Duration | int](field string, value *N) error {
	if value != nil && *value == 0 {
		return Invalid.Fieldf(field, "must be more than 0; give it a value or leave it out")
	}
	return nil
}

// base returns the settings that a patch starts from.
func base[Settings any](stored *Settings, ifVersion *string) (settings Settings) {
	if stored != nil && ifVersion == nil {
		return *stored
	}
	return settings
}

func named[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

func or[T any](given *T, otherwise T) T { return *cmp.Or(given, &otherwise) }
