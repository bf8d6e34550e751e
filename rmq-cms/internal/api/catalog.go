package api

import (
	"context"

	"github.com/cloudwego/kitex/client/callopt"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func (a *api) mountCatalog() {
	a.mountQueues()
	a.mountTopics()
	a.mountBindings()
	a.mountProducers()
}

func (a *api) mountQueues() {
	list(a, a.operation("GET /queues", "listQueues", "List queues by name"), wire.DecodeQueue, searched(a.service.Admin.ListQueues))
	route(a, a.operation("GET /queues/{name}", "getQueue", "See a queue's settings"), wire.DecodeQueue, named(a.service.RMQ.GetQueue))
	route(a, a.operation("PUT /queues/{name}", "declareQueue", "Create a queue, or change the settings that are given"), wire.DecodeQueue,
		func(ctx context.Context, c call, in *struct {
			ByName
			Body *spec.QueuePatch
		}) (*rmqpb.Queue, error) {
			queue := orZero(in.Body)
			if err := in.fill(&queue.Name); err != nil {
				return nil, err
			}
			return a.service.RMQ.DeclareQueue(ctx, wire.EncodeQueuePatch(c.token, *queue))
		})
	pause := func(paused bool) func(context.Context, call, *ByName) (*rmqpb.Queue, error) {
		return func(ctx context.Context, c call, in *ByName) (*rmqpb.Queue, error) {
			return a.service.Admin.PauseQueue(ctx, &adminpb.PauseRequest{Token: c.token, Name: in.Name, Paused: paused})
		}
	}
	route(a, a.operation("POST /queues/{name}/pause", "pauseQueue", "Stop a queue's deliveries"), wire.DecodeQueue, pause(true))
	route(a, a.operation("POST /queues/{name}/resume", "resumeQueue", "Let a paused queue deliver again"), wire.DecodeQueue, pause(false))
	command(a, a.operation("DELETE /queues/{name}", "deleteQueue", "Delete a queue that has no unfinished message"), named(a.service.Admin.DeleteQueue))
}

func (a *api) mountTopics() {
	list(a, a.operation("GET /topics", "listTopics", "List topics by name"), wire.DecodeTopic, searched(a.service.Admin.ListTopics))
	route(a, a.operation("GET /topics/{name}", "getTopic", "See a topic's settings"), wire.DecodeTopic, named(a.service.Admin.GetTopic))
	route(a, a.operation("PUT /topics/{name}", "declareTopic", "Create a topic, or change the settings that are given"), wire.DecodeTopic,
		func(ctx context.Context, c call, in *struct {
			ByName
			Body spec.TopicPatch
		}) (*rmqpb.Topic, error) {
			if err := in.fill(&in.Body.Name); err != nil {
				return nil, err
			}
			return a.service.RMQ.DeclareTopic(ctx, wire.EncodeTopicPatch(c.token, in.Body))
		})
	command(a, a.operation("DELETE /topics/{name}", "deleteTopic", "Delete a topic that has no unfinished message"), named(a.service.Admin.DeleteTopic))
}

type bindingChange struct {
	Changed int32 `json:"changed" doc:"How many bindings were added, changed or removed."`
}

func (a *api) mountBindings() {
	changed := func(r *rmqpb.BindReply) bindingChange { return bindingChange{r.Changed} }
	route(a, a.operation("POST /topics/{name}/bind", "bindQueue", "Subscribe a queue to a topic"), changed,
		func(ctx context.Context, c call, in *struct {
			ByName
			Body spec.Binding
		}) (*rmqpb.BindReply, error) {
			return a.service.RMQ.BindQueue(ctx, &rmqpb.BindRequest{Token: c.token, Topic: in.Name, Binding: wire.EncodeBinding(in.Body)})
		})
	route(a, a.operation("POST /topics/{name}/unbind", "unbindQueue", "Remove a queue's bindings from a topic"), changed,
		func(ctx context.Context, c call, in *struct {
			ByName
			Body spec.BindingFilter
		}) (*rmqpb.BindReply, error) {
			return a.service.RMQ.UnbindQueue(ctx, wire.EncodeUnbind(c.token, in.Name, in.Body))
		})
	route(a, a.operation("GET /queues/{name}/bindings", "listBindings", "List a queue's bindings to all topics"),
		func(l *rmqpb.BindingList) admin.Page[spec.TopicBinding] {
			return admin.Page[spec.TopicBinding]{Items: slice.Map(l.Items, wire.DecodeTopicBinding)}
		}, named(a.service.RMQ.ListBindings))
}

func (a *api) mountProducers() {
	list(a, a.operation("GET /producers", "listProducers", "List producers by name"), wire.DecodeProducer, searched(a.service.Admin.ListProducers))
	route(a, a.operation("GET /producers/{name}", "getProducer", "See a producer's settings"), wire.DecodeProducer, named(a.service.Admin.GetProducer))
	route(a, a.operation("PUT /producers/{name}", "declareProducer", "Create a producer, or change the settings that are given"), wire.DecodeProducer,
		func(ctx context.Context, c call, in *struct {
			ByName
			Body *spec.ProducerPatch
		}) (*rmqpb.Producer, error) {
			producer := orZero(in.Body)
			if err := in.fill(&producer.Name); err != nil {
				return nil, err
			}
			return a.service.RMQ.DeclareProducer(ctx, wire.EncodeProducerPatch(c.token, *producer))
		})
	command(a, a.operation("DELETE /producers/{name}", "deleteProducer", "Delete a producer that has no undecided message"), named(a.service.Admin.DeleteProducer))
}

// fill sets the name in a body to the path's. The body may repeat it, so that what GET gave can be PUT back.
func (in *ByName) fill(name *string) error {
	if *name != "" && *name != in.Name {
		return spec.Invalid.Fieldf("name", "differs from the name in the path")
	}
	*name = in.Name
	return nil
}

// rpc is a method of a stub.
type rpc[Request, Answer any] = func(context.Context, *Request, ...callopt.Option) (Answer, error)

// named passes the path's name to a method.
func named[Answer any](method rpc[rmqpb.NameRequest, Answer]) func(context.Context, call, *ByName) (Answer, error) {
	return func(ctx context.Context, c call, in *ByName) (Answer, error) {
		return method(ctx, &rmqpb.NameRequest{Token: c.token, Name: in.Name})
	}
}

// paged passes the cursor and the limit to a method.
func paged[Answer any](method rpc[adminpb.PageRequest, Answer]) func(context.Context, call, *Paging) (Answer, error) {
	return func(ctx context.Context, c call, in *Paging) (Answer, error) {
		return method(ctx, &adminpb.PageRequest{Token: c.token, Cursor: in.Cursor, Limit: in.Limit})
	}
}

// NameSearch selects one page of the names that hold a text.
type NameSearch struct {
	Paging
	Search string `query:"search" doc:"Only those whose name holds this text."`
}

// searched is paged, for a list that can be searched.
func searched[Answer any](method rpc[adminpb.PageRequest, Answer]) func(context.Context, call, *NameSearch) (Answer, error) {
	return func(ctx context.Context, c call, in *NameSearch) (Answer, error) {
		return method(ctx, &adminpb.PageRequest{Token: c.token, Cursor: in.Cursor, Limit: in.Limit, Search: in.Search})
	}
}

// bare passes only the token to a method.
func bare[Answer any](method rpc[adminpb.CallerRequest, Answer]) func(context.Context, call, *struct{}) (Answer, error) {
	return func(ctx context.Context, c call, _ *struct{}) (Answer, error) {
		return method(ctx, &adminpb.CallerRequest{Token: c.token})
	}
}
