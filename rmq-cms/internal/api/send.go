package api

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/intake"
)

type newMessage struct {
	Mode        string          `json:"mode,omitempty" enum:"prepare,send,direct" doc:"prepare: deliver once confirmed. send, the default: store and deliver. direct: publish and store nothing."`
	Queue       string          `json:"queue,omitempty" doc:"Set this or topic."`
	Topic       string          `json:"topic,omitempty"`
	RoutingKey  string          `json:"routing_key,omitempty"`
	Body        json.RawMessage `json:"body,omitempty" doc:"A string is delivered as its text, and any other JSON value as it is written. 1 byte to 4 MiB."`
	BodyBase64  string          `json:"body_base64,omitempty" doc:"Any bytes, in place of body."`
	ContentType string          `json:"content_type,omitempty"`
	ID          *string         `json:"id,omitempty" minLength:"1" doc:"Generated when left out. Only a call that names its id is safe to repeat."`
	Key         string          `json:"key,omitempty" doc:"A business key to search and order by."`
	Producer    string          `json:"producer,omitempty" doc:"The declared producer that answers this pre-message's check-backs."`
	Headers     headers         `json:"headers,omitempty"`
	Delay       string          `json:"delay,omitempty" example:"90s" doc:"Counted from the confirm."`
	DeliverAt   string          `json:"deliver_at,omitempty" format:"date-time" doc:"The absolute form of delay."`
	spec.Properties
}

type receipt struct {
	ID    string     `json:"id" doc:"Empty for a direct message."`
	State spec.State `json:"state"`
}

func decodeReceipt(r *rmqpb.Receipt) receipt {
	return receipt{ID: r.MessageId, State: spec.State(r.State)}
}

func (a *api) mountSending() {
	carrying[newMessage](a, a.operation("POST /messages", "sendMessage", "Send a message or a pre-message"), decodeReceipt, a.send)
	route(a, a.operation("POST /messages/{id}/confirm", "confirmMessage", "Tell that the producer's transaction committed"), decodeReceipt,
		func(ctx context.Context, c call, in *ByID) (*rmqpb.Receipt, error) {
			return a.service.RMQ.ConfirmAndSendMessage(ctx, in.message(c))
		})
	route(a, a.operation("POST /messages/{id}/cancel", "cancelMessage", "Tell that it rolled back, or call off a delayed message"), decodeReceipt,
		func(ctx context.Context, c call, in *ByID) (*rmqpb.Receipt, error) {
			return a.service.RMQ.CancelMessage(ctx, in.message(c))
		})
	a.mountBatch()
}

// carrying is route for a POST whose Body carries messages. Its handler decodes that body itself,
// so it is described only after the registration: huma decodes and validates any body that it knows of.
func carrying[Body, Answer, Out any](a *api, op huma.Operation, convert func(Answer) Out, ask func(context.Context, call, *struct{}) (Answer, error)) {
	op.MaxBodyBytes = intake.Large
	route(a, op, convert, ask)
	path := a.huma.OpenAPI().Paths[op.Path]
	described := *path.Post
	described.RequestBody = &huma.RequestBody{Required: true, Content: content[Body](a, "application/json")}
	path.Post = &described
}

func (in *ByID) message(c call) *rmqpb.MessageRequest {
	return &rmqpb.MessageRequest{Token: c.token, MessageId: in.ID}
}

func (a *api) send(ctx context.Context, c call, _ *struct{}) (*rmqpb.Receipt, error) {
	in, err := decode[newMessage](c.body)
	if err != nil {
		return nil, err
	}
	item, _, err := in.encode(c)
	switch {
	case err != nil:
		return nil, err
	case item.CreatePreMessage != nil:
		return a.service.RMQ.CreatePreMessage(ctx, item.CreatePreMessage)
	case item.DirectSendMessage != nil:
		return a.service.RMQ.DirectSendMessage(ctx, item.DirectSendMessage)
	}
	return a.service.RMQ.SaveAndSendMessage(ctx, item.SaveAndSendMessage)
}

// encode returns the call that sends n, and the message's size.
func (n *newMessage) encode(c call) (*rmqpb.BatchItem, int, error) {
	if n.ID != nil && *n.ID == "" { // a generated id would make a repeat of the call a second message
		return nil, 0, errEmpty("id")
	}
	m, err := n.message()
	if err != nil {
		return nil, 0, err
	}
	// The service checks too, but it hangs up on a frame far beyond the limits, which would read as an outage.
	if err := m.Validate(time.Now()); err != nil {
		return nil, 0, err
	}
	m = withTrace(m, c.request.Header)
	request := wire.EncodeMessage(&m)
	request.Token = c.token
	switch n.Mode {
	case "prepare":
		return &rmqpb.BatchItem{CreatePreMessage: request}, m.Size(), nil
	case "send", "":
		return &rmqpb.BatchItem{SaveAndSendMessage: request}, m.Size(), nil
	case "direct":
		return &rmqpb.BatchItem{DirectSendMessage: request}, m.Size(), nil
	}
	return nil, 0, spec.Invalid.Fieldf("mode", "must be prepare, send or direct")
}

func (n *newMessage) message() (spec.Message, error) {
	body, bodyErr := n.body()
	delay, delayErr := parseDuration("delay", n.Delay)
	deliverAt, timeErr := parseTime("deliver_at", n.DeliverAt)
	return spec.Message{
		ID: *orZero(n.ID), Queue: n.Queue, Topic: n.Topic, RoutingKey: n.RoutingKey, Body: body, ContentType: n.ContentType,
		Key: n.Key, Producer: n.Producer, Headers: n.Headers, Properties: n.Properties, Delay: delay.Std(), DeliverAt: deliverAt,
	}, cmp.Or(bodyErr, delayErr, timeErr)
}

func (n *newMessage) body() ([]byte, error) {
	absent := len(n.Body) == 0 || string(n.Body) == "null"
	switch {
	case absent:
		body, err := base64.StdEncoding.DecodeString(n.BodyBase64)
		if err != nil {
			return nil, spec.Invalid.Fieldf("body_base64", "must be standard base64 with padding")
		}
		return body, nil
	case n.BodyBase64 != "":
		return nil, spec.Invalid.Fieldf("body_base64", "cannot be set together with body")
	case n.Body[0] == '"':
		var text string
		err := json.Unmarshal(n.Body, &text)
		return []byte(text), err
	}
	return n.Body, nil
}

// withTrace gives m the request's W3C trace context, unless it has its own or no room for it.
func withTrace(m spec.Message, from http.Header) spec.Message {
	parent := from.Get("Traceparent")
	if parent == "" || m.Headers["traceparent"] != "" {
		return m
	}
	traced := m
	traced.Headers = map[string]string{"traceparent": parent}
	if state := from.Get("Tracestate"); state != "" {
		traced.Headers["tracestate"] = state
	}
	maps.Copy(traced.Headers, m.Headers)
	if traced.Validate(time.Now()) != nil {
		return m
	}
	return traced
}
