package harness

import (
	"context"
	"errors"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// PullTarget is the target of a queue that is pulled although the system has a broker.
var PullTarget = rmq.Target{Kind: rmq.TargetPull}

// Declare declares a queue and returns its name, which is a new one unless q has one. A new name leaves nothing in the broker.
func (f *Fixture) Declare(q rmq.Queue) string {
	f.Helper()
	switch {
	case q.Name != "":
	case f.Broker == nil || q.Target.Kind == rmq.TargetPull || q.Target.URL != "":
		q.Name = "queue-" + rmq.NewID()
	default:
		q.Name = f.Broker.Name()
		// A paused queue is not refilled once the broker's has been deleted. The system may be down by then.
		f.Cleanup(func() {
			_, _ = f.Admin.PauseQueue(context.Background(), &adminpb.PauseRequest{Token: f.Token, Name: q.Name, Paused: true})
		})
	}
	_, err := f.Client.DeclareQueue(f.Context(), q)
	require.NoError(f, err)
	return q.Name
}

// AwaitBrokerQueue waits until each replica has published to a new RabbitMQ queue, and leaves that empty. A quorum queue
// refuses messages while it starts, which fails a direct send and in the end costs a stored message an attempt.
func (f *Fixture) AwaitBrokerQueue(queue string) {
	f.Helper()
	for _, replica := range f.replicas {
		f.Until("the broker's queue takes messages", func() bool {
			err := replica.SendDirect(f.Context(), WithBody(rmq.Message{Queue: queue}))
			if !errors.Is(err, rmq.ErrUnavailable) {
				require.NoError(f, err)
			}
			return err == nil
		})
	}
	f.Broker.Take(queue)
}

// DeclareTopic declares a topic and returns its name, which is a new one unless topic has one.
func (f *Fixture) DeclareTopic(topic rmq.Topic) string {
	f.Helper()
	if topic.Name == "" {
		topic.Name = "topic-" + rmq.NewID()
	}
	_, err := f.Client.DeclareTopic(f.Context(), topic)
	require.NoError(f, err)
	return topic.Name
}

// Fanout describes a topic that feeds all the queues.
func Fanout(name string, queues ...string) rmq.Topic {
	topic := rmq.Topic{Name: name, Type: rmq.TypeFanout}
	for _, queue := range queues {
		topic.Bindings = append(topic.Bindings, rmq.Binding{Queue: queue})
	}
	return topic
}

// DeclareFanout declares a new topic that feeds all the queues.
func (f *Fixture) DeclareFanout(queues ...string) string {
	f.Helper()
	return f.DeclareTopic(Fanout("", queues...))
}

// SetPaused pauses or resumes a queue.
func (f *Fixture) SetPaused(queue string, paused bool) {
	f.Helper()
	Must(f, f.Admin.PauseQueue, &adminpb.PauseRequest{Token: f.Token, Name: queue, Paused: paused})
}
