package api

import (
	"cmp"
	"context"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// batch describes the request. Its handler decodes each item alone.
type batch struct {
	Items []batchItem `json:"items" maxItems:"1000" doc:"Items for one id, or one key of an ordered queue, apply in list order."`
}

type batchItem struct {
	Send    *newMessage   `json:"send,omitempty" doc:"Set exactly one field of an item."`
	Confirm *messageID    `json:"confirm,omitempty"`
	Cancel  *messageID    `json:"cancel,omitempty"`
	Ack     *messageID    `json:"ack,omitempty"`
	Fail    *failedItem   `json:"fail,omitempty"`
	Extend  *extendedItem `json:"extend,omitempty"`
}

type messageID struct {
	ID string `json:"id"`
}

type failedItem struct {
	ID string `json:"id"`
	Failure
}

type extendedItem struct {
	ID string `json:"id"`
	Extension
}

type outcome struct {
	ID       string     `json:"id,omitempty"`
	State    spec.State `json:"state,omitempty"`
	Delivery int64      `json:"delivery,omitempty" doc:"After extend: name it when you report a failure."`
	Crashes  int32      `json:"crashes,omitempty" doc:"After extend: how often a lease ran out while its status was shared."`
	Error    *problem   `json:"error,omitempty"`
}

type outcomes struct {
	Items []outcome `json:"items" doc:"One for each item, in order: an id and a state, or an error."`
}

func (a *api) mountBatch() {
	op := a.operation("POST /batch", "batch", "Make up to 1,000 producer and consumer calls at once")
	carrying[batch](a, op, func(items []outcome) outcomes { return outcomes{items} }, a.batch)
}

func (a *api) batch(ctx context.Context, c call, _ *struct{}) ([]outcome, error) {
	in, err := decode[struct {
		Items rawItems `json:"items"`
	}](c.body)
	if err != nil {
		return nil, err
	}
	results := make([]outcome, len(in.Items))
	request := &rmqpb.BatchRequest{Token: c.token}
	var sent []*outcome
	total := 0
	for i, raw := range in.Items {
		item, size, err := encodeItem(c, raw)
		if err != nil {
			results[i].Error = a.problem(ctx, err)
			continue
		}
		if total += size; total > spec.MaxRequestBytes {
			return nil, spec.TooLarge.Fieldf("items", "are over %d bytes (16 MiB) together", spec.MaxRequestBytes)
		}
		request.Items, sent = append(request.Items, item), append(sent, &results[i])
	}
	answer, err := a.service.RMQ.Batch(ctx, request)
	if err != nil {
		return nil, err
	}
	for i, result := range answer.Results {
		if result.Error != nil {
			sent[i].Error = a.problem(ctx, result.Error)
			continue
		}
		r := result.Receipt
		*sent[i] = outcome{ID: r.MessageId, State: spec.State(r.State), Delivery: r.Delivery, Crashes: r.Crashes}
	}
	return results, nil
}

// encodeItem returns an item's call, and what it counts against the size of a request.
func encodeItem(c call, raw []byte) (*rmqpb.BatchItem, int, error) {
	in, err := decode[batchItem](raw)
	if err != nil {
		return nil, 0, err
	}
	c.token = "" // The batch carries it once.
	fields := 0
	for _, set := range []bool{in.Send != nil, in.Confirm != nil, in.Cancel != nil, in.Ack != nil, in.Fail != nil, in.Extend != nil} {
		if set {
			fields++
		}
	}
	switch {
	case fields != 1:
		return nil, 0, spec.Invalid.Errorf("an item needs exactly one of send, confirm, cancel, ack, fail and extend")
	case in.Send != nil:
		return in.Send.encode(c)
	case in.Extend != nil:
		request, err := in.Extend.encode(c, in.Extend.ID)
		return &rmqpb.BatchItem{ExtendMessage: request}, len(in.Extend.ID), err
	case in.Fail != nil:
		request, err := in.Fail.encode(c, in.Fail.ID)
		return &rmqpb.BatchItem{FailMessage: request}, len(in.Fail.ID), err
	}
	id := cmp.Or(in.Confirm, in.Cancel, in.Ack).ID
	item := &rmqpb.BatchItem{ConfirmAndSendMessage: in.Confirm.encode(), CancelMessage: in.Cancel.encode(), DeleteMessageById: in.Ack.encode()}
	return item, len(id), spec.ValidateID(id)
}

func (m *messageID) encode() *rmqpb.MessageRequest {
	if m == nil {
		return nil
	}
	return &rmqpb.MessageRequest{MessageId: m.ID}
}
