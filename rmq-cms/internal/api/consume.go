package api

import (
	"cmp"
	"context"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

type poll struct {
	Limit int32         `json:"limit,omitempty" minimum:"0" maximum:"1000" doc:"The default is 1."`
	Wait  spec.Duration `json:"wait,omitempty" doc:"How long to wait for a first message. The service waits 2 s at most."`
}

type delivery struct {
	ID         string `json:"id"`
	OriginID   string `json:"origin_id" doc:"The producer's id. It differs from id if the message came through a topic."`
	Queue      string `json:"queue"`
	Topic      string `json:"topic,omitempty"`
	RoutingKey string `json:"routing_key,omitempty"`
	Key        string `json:"key,omitempty"`
	admin.Content
	Attempt     int32 `json:"attempt"`
	Delivery    int64 `json:"delivery" doc:"Name it when you report a failure."`
	Run         int32 `json:"run" doc:"It rises when an operator redelivers the message to have its effect again. Deduplicate by id and run together."`
	Redelivered bool  `json:"redelivered,omitempty" doc:"The previous copy was never answered, so it may have crashed its consumer."`
}

type deliveries struct {
	Items []delivery `json:"items"`
}

// Failure is a consumer's report that it could not handle a delivery.
type Failure struct {
	Delivery   int64  `json:"delivery,omitempty" doc:"The number that came with the copy. The default is the delivery that is out now."`
	Reason     string `json:"reason,omitempty"`
	Permanent  bool   `json:"permanent,omitempty" doc:"The message is dead at once."`
	RetryAfter string `json:"retry_after,omitempty" example:"90s" doc:"Replaces the queue's wait before the next attempt."`
	Release    bool   `json:"release,omitempty" doc:"Hands back a copy that was not started, at no cost of an attempt. It needs delivery."`
}

// Extension is a consumer's word that it holds a message.
type Extension struct {
	Lease    string `json:"lease,omitempty" example:"30s" doc:"How long the message is not resent. The default is the queue's ack_timeout."`
	Consumer string `json:"consumer,omitempty" doc:"Tells this holder from all others, and is shown to operators. The default is the token's name."`
	Status   string `json:"status,omitempty" doc:"What it costs if the lease runs out. running (the default): an attempt. shared or waiting: none."`
}

// lease is the reply to an Extension.
type lease struct {
	ID       string `json:"id"`
	State    string `json:"state"`
	Delivery int64  `json:"delivery" doc:"Name it when you report a failure."`
	Crashes  int32  `json:"crashes,omitempty" doc:"How often a lease on the message ran out while its status was shared."`
}

type messageIDs struct {
	IDs            []string `json:"ids"`
	WithDeliveries bool     `json:"with_deliveries,omitempty" doc:"Also tells of the deliveries of topics' messages, up to 20,000 together."`
}

type states struct {
	States     map[string]string            `json:"states" doc:"State by id. An id that is absent is unknown or purged."`
	Deliveries map[string]map[string]string `json:"deliveries,omitempty" doc:"For a topic's message, the state of each delivery by queue."`
}

func (a *api) mountConsuming() {
	route(a, a.operation("POST /queues/{name}/receive", "receiveMessages", "Take due messages from a pull queue"), decodeDeliveries,
		func(ctx context.Context, c call, in *struct {
			ByName
			Body *poll
		}) (*rmqpb.ReceiveReply, error) {
			p := orZero(in.Body)
			return a.service.RMQ.ReceiveMessages(ctx, &rmqpb.ReceiveRequest{Token: c.token, ConsumerQueue: in.Name, Limit: p.Limit, Wait: p.Wait.Milliseconds()})
		})
	route(a, a.operation("POST /messages/{id}/ack", "ackMessage", "Acknowledge a message, which makes it done"), decodeReceipt,
		func(ctx context.Context, c call, in *ByID) (*rmqpb.Receipt, error) {
			return a.service.RMQ.DeleteMessageById(ctx, in.message(c))
		})
	route(a, a.operation("POST /messages/{id}/fail", "failMessage", "Report that a delivery could not be handled"), decodeReceipt,
		func(ctx context.Context, c call, in *struct {
			ByID
			Body *Failure
		}) (*rmqpb.Receipt, error) {
			request, err := orZero(in.Body).encode(c, in.ID)
			if err != nil {
				return nil, err
			}
			return a.service.RMQ.FailMessage(ctx, request)
		})
	route(a, a.operation("POST /messages/{id}/extend", "extendMessage", "Take or renew the lease on a message, so that it is not resent"), decodeLease,
		func(ctx context.Context, c call, in *struct {
			ByID
			Body *Extension
		}) (*rmqpb.Receipt, error) {
			request, err := orZero(in.Body).encode(c, in.ID)
			if err != nil {
				return nil, err
			}
			return a.service.RMQ.ExtendMessage(ctx, request)
		})
	route(a, a.operation("POST /states", "getMessageStates", "Look up the states of up to 1,000 messages"), decodeStates,
		func(ctx context.Context, c call, in *struct{ Body messageIDs }) (*rmqpb.StatesReply, error) {
			if err := spec.ValidateCount("ids", len(in.Body.IDs)); err != nil {
				return nil, err
			}
			return a.service.RMQ.GetMessageStates(ctx, &rmqpb.StatesRequest{Token: c.token, MessageIds: in.Body.IDs, WithDeliveries: in.Body.WithDeliveries})
		})
}

func (f *Failure) encode(c call, id string) (*rmqpb.FailRequest, error) {
	retryAfter, err := parseDuration("retry_after", f.RetryAfter)
	return &rmqpb.FailRequest{
		Token: c.token, MessageId: id, Delivery: f.Delivery, Reason: spec.CleanReason(f.Reason),
		Permanent: f.Permanent, RetryAfter: retryAfter.Milliseconds(), Release: f.Release,
	}, cmp.Or(spec.ValidateID(id), err)
}

func (e *Extension) encode(c call, id string) (*rmqpb.ExtendRequest, error) {
	length, err := parseDuration("lease", e.Lease)
	if err == nil && e.Lease != "" && length == 0 {
		err = spec.Invalid.Fieldf("lease", "must not be 0; leave it out for the queue's ack_timeout")
	}
	return &rmqpb.ExtendRequest{Token: c.token, MessageId: id, Consumer: e.Consumer, Lease: length.Milliseconds(), Status: e.Status},
		cmp.Or(spec.ValidateID(id), err, spec.ValidateLine("consumer", e.Consumer, spec.MaxShortText), spec.ValidateLine("status", e.Status, spec.MaxName))
}

func decodeLease(r *rmqpb.Receipt) lease {
	return lease{ID: r.MessageId, State: r.State, Delivery: r.Delivery, Crashes: r.Crashes}
}

func decodeDeliveries(r *rmqpb.ReceiveReply) deliveries {
	return deliveries{slice.Map(r.Messages, func(d *rmqpb.Delivery) delivery {
		return delivery{
			ID: d.MessageId, OriginID: cmp.Or(d.OriginId, d.MessageId), Queue: d.ConsumerQueue, Topic: d.Topic, RoutingKey: d.RoutingKey, Key: d.Key,
			Content: admin.DecodeContent(&adminpb.Content{Body: d.MessageBody, ContentType: d.ContentType, Headers: d.Headers, Properties: d.Properties}),
			Attempt: d.Attempt, Delivery: d.Delivery, Run: d.Run, Redelivered: d.Redelivered,
		}
	})}
}

func decodeStates(r *rmqpb.StatesReply) states { return states{r.States, r.Deliveries} }
