package settingstest

import (
	"context"
	"testing"

	"github.com/cloudwego/kitex/client/callopt"
	"github.com/stretchr/testify/assert"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb/rmqservice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb/adminservice"
)

type (
	rmqStub   = rmqservice.Client
	adminStub = adminservice.Client
)

// Service stands in for both stubs. It holds one queue, topic and producer, whatever their names, and changes
// them by the same rules as rmq-service. Any call that it does not have panics.
type Service struct {
	rmqStub
	adminStub
	queue    *spec.Queue
	topic    *spec.Topic
	producer *spec.Producer
}

// AssertStored checks that the service holds all of the example's values.
func (s *Service) AssertStored(t *testing.T, e Example) {
	t.Helper()
	stored := valuesOf(map[string]any{"queue": s.queue, "topic": s.topic, "producer": s.producer}[e.Kind])
	for name, want := range e.Values() {
		assert.Equal(t, want, stored[name], "%s as it was stored", name)
	}
}

// WhoAmI answers that the caller may do everything.
func (*Service) WhoAmI(context.Context, *adminpb.CallerRequest, ...callopt.Option) (*adminpb.Identity, error) {
	me := &adminpb.Identity{}
	for _, permission := range spec.Permissions() {
		me.Grants = append(me.Grants, &adminpb.Grant{Permission: string(permission)})
	}
	return me, nil
}

// GetOverview has no warning.
func (*Service) GetOverview(context.Context, *adminpb.OverviewRequest, ...callopt.Option) (*adminpb.Overview, error) {
	return &adminpb.Overview{}, nil
}

// DeclareQueue changes the queue, as a service with a broker does.
func (s *Service) DeclareQueue(_ context.Context, r *rmqpb.DeclareQueueRequest, _ ...callopt.Option) (*rmqpb.Queue, error) {
	patch := wire.DecodeQueuePatch(r)
	q, err := patch.Apply(s.queue, true)
	if err != nil {
		return nil, err
	}
	s.queue = &q
	return wire.EncodeQueue(patch.Reply(q)), nil
}

// PauseQueue pauses or resumes the queue.
func (s *Service) PauseQueue(ctx context.Context, r *adminpb.PauseRequest, _ ...callopt.Option) (*rmqpb.Queue, error) {
	s.queue.SetPaused(r.Paused)
	return s.GetQueue(ctx, nil)
}

// GetQueue returns the queue.
func (s *Service) GetQueue(context.Context, *rmqpb.NameRequest, ...callopt.Option) (*rmqpb.Queue, error) {
	return wire.EncodeQueue(s.queue.Redacted()), nil
}

// DeclareTopic changes the topic.
func (s *Service) DeclareTopic(_ context.Context, r *rmqpb.DeclareTopicRequest, _ ...callopt.Option) (*rmqpb.Topic, error) {
	patch := wire.DecodeTopicPatch(r)
	if err := s.changeTopic(patch); err != nil {
		return nil, err
	}
	return wire.EncodeTopic(patch.Reply(*s.topic)), nil
}

// BindQueue adds a binding to the topic.
func (s *Service) BindQueue(_ context.Context, r *rmqpb.BindRequest, _ ...callopt.Option) (*rmqpb.BindReply, error) {
	return &rmqpb.BindReply{}, s.changeTopic(spec.TopicPatch{Name: r.Topic, Bindings: []spec.Binding{wire.DecodeBinding(r.Binding)}})
}

func (s *Service) changeTopic(patch spec.TopicPatch) error {
	t, err := patch.Apply(s.topic)
	if err == nil {
		s.topic = &t
	}
	return err
}

// GetTopic returns the topic.
func (s *Service) GetTopic(context.Context, *rmqpb.NameRequest, ...callopt.Option) (*rmqpb.Topic, error) {
	return wire.EncodeTopic(s.topic.Redacted()), nil
}

// DeclareProducer changes the producer.
func (s *Service) DeclareProducer(_ context.Context, r *rmqpb.DeclareProducerRequest, _ ...callopt.Option) (*rmqpb.Producer, error) {
	patch := wire.DecodeProducerPatch(r)
	p, err := patch.Apply(s.producer)
	if err != nil {
		return nil, err
	}
	s.producer = &p
	return wire.EncodeProducer(patch.Reply(p)), nil
}

// GetProducer returns the producer.
func (s *Service) GetProducer(context.Context, *rmqpb.NameRequest, ...callopt.Option) (*rmqpb.Producer, error) {
	return wire.EncodeProducer(s.producer.Redacted()), nil
}

// ListQueues lists none.
func (*Service) ListQueues(context.Context, *adminpb.PageRequest, ...callopt.Option) (*adminpb.QueuePage, error) {
	return &adminpb.QueuePage{}, nil
}
