package wire

import (
	"cmp"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// EncodeQueuePatch returns the request that declares p.
func EncodeQueuePatch(token string, p spec.QueuePatch) *rmqpb.DeclareQueueRequest {
	t, millis := p.Target, spec.Duration.Milliseconds
	return &rmqpb.DeclareQueueRequest{Token: token, IfVersion: p.IfVersion, RestoreSecret: p.RestoreSecret, Queue: &rmqpb.Queue{
		Name: p.Name, Description: p.Description, Check: encodeCheck(p.Check),
		Resend: convert(p.Resend, millis), AckTimeout: ifSet(p.AckTimeout, millis),
		Target: &rmqpb.Target{
			Kind: string(t.Kind), Exchange: t.Exchange, Queue: t.Queue, Timeout: ifSet(t.Timeout, millis),
			QueueType: (*string)(t.QueueType), MaxPriority: ifSet(t.MaxPriority, Int32),
			Url: t.URL, Secret: t.Secret, GenerateSecret: t.GenerateSecret, RemoveSecret: t.RemoveSecret,
			SecretHeaders: t.SecretHeaders, RemoveSecretHeaders: t.RemoveSecretHeaders,
			RemovePreviousSecret: t.RemovePreviousSecret, HasPreviousSecret: t.HasPreviousSecret,
			HasSecret: t.HasSecret, StandardSecret: t.StandardSecret, SecretHeaderNames: t.SecretHeaderNames,
		},
		DoneOn: string(p.DoneOn), Ordered: p.Ordered, Paused: p.Paused, Rate: p.Rate, Retention: ifSet(p.Retention, millis),
	}}
}

// DecodeQueuePatch is the inverse of EncodeQueuePatch.
func DecodeQueuePatch(r *rmqpb.DeclareQueueRequest) spec.QueuePatch {
	q := cmp.Or(r.Queue, &rmqpb.Queue{})
	t := cmp.Or(q.Target, &rmqpb.Target{})
	return spec.QueuePatch{
		Name: q.Name, Description: q.Description, Check: decodeCheck(q.Check),
		Resend: convert(q.Resend, decodeDuration), AckTimeout: ifSet(q.AckTimeout, decodeDuration),
		Target: spec.TargetPatch{
			Kind: spec.TargetKind(t.Kind), Exchange: t.Exchange, Queue: t.Queue,
			QueueType: (*spec.QueueType)(t.QueueType), MaxPriority: ifSet(t.MaxPriority, decodeCount),
			EndpointPatch: decodeEndpoint(t.Url, t), Timeout: ifSet(t.Timeout, decodeDuration),
		},
		DoneOn: spec.DoneOn(q.DoneOn), Ordered: q.Ordered, Paused: q.Paused, Rate: q.Rate, Retention: ifSet(q.Retention, decodeDuration),
		IfVersion: r.IfVersion, RestoreSecret: r.RestoreSecret,
	}
}

// EncodeTopicPatch returns the request that declares p.
func EncodeTopicPatch(token string, p spec.TopicPatch) *rmqpb.DeclareTopicRequest {
	return &rmqpb.DeclareTopicRequest{Token: token, IfVersion: p.IfVersion, RestoreSecret: p.RestoreSecret, Topic: &rmqpb.Topic{
		Name: p.Name, Type: string(p.Type), Bindings: convert(p.Bindings, EncodeBinding), Check: encodeCheck(p.Check),
	}}
}

// DecodeTopicPatch is the inverse of EncodeTopicPatch.
func DecodeTopicPatch(r *rmqpb.DeclareTopicRequest) spec.TopicPatch {
	t := cmp.Or(r.Topic, &rmqpb.Topic{})
	return spec.TopicPatch{
		Name: t.Name, Type: spec.TopicType(t.Type), Bindings: convert(t.Bindings, DecodeBinding), Check: decodeCheck(t.Check),
		IfVersion: r.IfVersion, RestoreSecret: r.RestoreSecret,
	}
}

// EncodeProducerPatch returns the request that declares p.
func EncodeProducerPatch(token string, p spec.ProducerPatch) *rmqpb.DeclareProducerRequest {
	return &rmqpb.DeclareProducerRequest{Token: token, IfVersion: p.IfVersion, RestoreSecret: p.RestoreSecret, Producer: &rmqpb.Producer{
		Name: p.Name, Check: encodeCheck(p.Check),
	}}
}

// DecodeProducerPatch is the inverse of EncodeProducerPatch.
func DecodeProducerPatch(r *rmqpb.DeclareProducerRequest) spec.ProducerPatch {
	p := cmp.Or(r.Producer, &rmqpb.Producer{})
	return spec.ProducerPatch{Name: p.Name, Check: decodeCheck(p.Check), IfVersion: r.IfVersion, RestoreSecret: r.RestoreSecret}
}

func encodeCheck(c spec.CheckPatch) *rmqpb.Check {
	millis := spec.Duration.Milliseconds
	return &rmqpb.Check{
		Url: c.URL, Secret: c.Secret, GenerateSecret: c.GenerateSecret, RemoveSecret: c.RemoveSecret,
		SecretHeaders: c.SecretHeaders, RemoveSecretHeaders: c.RemoveSecretHeaders,
		RemovePreviousSecret: c.RemovePreviousSecret, HasPreviousSecret: c.HasPreviousSecret,
		HasSecret: c.HasSecret, StandardSecret: c.StandardSecret, SecretHeaderNames: c.SecretHeaderNames,
		After: ifSet(c.After, millis), Timeout: ifSet(c.Timeout, millis), MaxAttempts: ifSet(c.MaxAttempts, Int32),
	}
}

func decodeCheck(c *rmqpb.Check) spec.CheckPatch {
	c = cmp.Or(c, &rmqpb.Check{})
	return spec.CheckPatch{
		EndpointPatch: decodeEndpoint(c.Url, c),
		After:         ifSet(c.After, decodeDuration), Timeout: ifSet(c.Timeout, decodeDuration),
		MaxAttempts: ifSet(c.MaxAttempts, decodeCount),
	}
}

// secrets is what the IDL's Check and Target have in common.
type secrets interface {
	GetSecret() string
	GetGenerateSecret() bool
	GetRemoveSecret() bool
	GetSecretHeaders() map[string]string
	GetRemoveSecretHeaders() []string
	GetRemovePreviousSecret() bool
	GetHasPreviousSecret() bool
	GetHasSecret() bool
	GetStandardSecret() string
	GetSecretHeaderNames() []string
}

func decodeEndpoint(url *string, s secrets) spec.EndpointPatch {
	return spec.EndpointPatch{
		URL: url, Secret: s.GetSecret(), GenerateSecret: s.GetGenerateSecret(), RemoveSecret: s.GetRemoveSecret(),
		SecretHeaders: s.GetSecretHeaders(), RemoveSecretHeaders: s.GetRemoveSecretHeaders(),
		RemovePreviousSecret: s.GetRemovePreviousSecret(), HasPreviousSecret: s.GetHasPreviousSecret(),
		HasSecret: s.GetHasSecret(), StandardSecret: s.GetStandardSecret(), SecretHeaderNames: s.GetSecretHeaderNames(),
	}
}

func decodeCount(n int32) int { return int(n) }

func decodeDuration(ms int64) spec.Duration { return spec.Duration(spec.Millis(ms)) }

// ifSet converts an optional field.
func ifSet[From, To any](value *From, one func(From) To) *To {
	if value == nil {
		return nil
	}
	return new(one(*value))
}
