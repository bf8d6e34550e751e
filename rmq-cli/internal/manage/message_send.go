package manage

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// The calls of producers and consumers.

type messageSend struct {
	Queue       string        `xor:"to" required:"" help:"The queue to send to."`
	Topic       string        `xor:"to" required:"" help:"The topic to send to."`
	Body        string        `xor:"body" required:"" placeholder:"TEXT" help:"The body."`
	BodyFile    string        `xor:"body" required:"" placeholder:"FILE" help:"A file with the body, or - for standard input."`
	Mode        string        `enum:"send,prepare,direct" default:"send" help:"send, prepare (a pre-message) or direct (to the broker, with nothing stored)."`
	ID          string        `nonempty:"" help:"With an id of your own, the command is safe to repeat."`
	Key         string        `nonempty:"" help:"A business key to search and order by."`
	RoutingKey  string        `help:"For a topic or an exchange."`
	ContentType string        `help:"The default is JSON if the body is JSON."`
	Producer    string        `nonempty:"" help:"The producer that answers the check-backs."`
	Header      pairs         `placeholder:"NAME=VALUE" help:"A header. Repeat it for more."`
	Delay       time.Duration `xor:"when" help:"Hold the message back for this long after its confirm."`
	DeliverAt   time.Time     `xor:"when" placeholder:"TIME" help:"Hold it back until this time, in RFC 3339."`

	Priority        int    `placeholder:"N" help:"1 to 255, for a RabbitMQ queue that has priorities."`
	CorrelationID   string `placeholder:"TEXT" help:"The AMQP correlation_id."`
	ReplyTo         string `placeholder:"QUEUE" help:"Where the consumer should send its reply."`
	Type            string `placeholder:"TEXT" help:"What kind of message it is, such as order.paid."`
	ContentEncoding string `placeholder:"NAME" help:"How you have encoded the body, such as gzip."`
}

func (c *messageSend) Run(ctx context.Context, s *session) error {
	body, err := c.body()
	if err != nil {
		return invalid("--body-file: %v", err)
	}
	op := map[string]func(rmq.Message) rmq.Op{"send": rmq.SendOp, "prepare": rmq.PrepareOp, "direct": rmq.SendDirectOp}[c.Mode]
	return s.batch(ctx, op(rmq.Message{
		ID: c.ID, Queue: c.Queue, Topic: c.Topic, RoutingKey: c.RoutingKey, Body: body, ContentType: c.ContentType,
		Key: c.Key, Producer: c.Producer, Headers: c.Header, Delay: c.Delay, DeliverAt: c.DeliverAt,
		Properties: rmq.Properties{
			Priority: c.Priority, CorrelationID: c.CorrelationID, ReplyTo: c.ReplyTo, Type: c.Type, ContentEncoding: c.ContentEncoding,
		},
	}))
}

func (c *messageSend) body() (body []byte, err error) {
	if c.BodyFile == "" {
		return []byte(c.Body), nil
	}
	file := os.Stdin
	if c.BodyFile != "-" {
		if file, err = os.Open(c.BodyFile); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	if body, err = io.ReadAll(io.LimitReader(file, spec.MaxBody+1)); len(body) > spec.MaxBody {
		return nil, spec.TooLarge.Fieldf("body", "is over the limit of %d bytes", spec.MaxBody)
	}
	return body, err
}

type messageAck struct {
	IDs []string `arg:"" name:"id"`
}

func (c *messageAck) Run(ctx context.Context, s *session) error {
	return s.batch(ctx, slice.Map(c.IDs, rmq.AckOp)...)
}

type messageExtend struct {
	IDs   []string       `arg:"" name:"id"`
	Lease *time.Duration `help:"How long they are not resent. The default is the queue's ack_timeout."`
}

func (c *messageExtend) Run(ctx context.Context, s *session) error {
	var lease time.Duration
	if set(&lease, c.Lease); c.Lease != nil && lease <= 0 {
		return invalid("--lease must be more than 0")
	}
	return s.batch(ctx, slice.Map(c.IDs, func(id string) rmq.Op { return rmq.ExtendOp(id, lease) })...)
}

type messageFail struct {
	ID         string        `arg:""`
	Delivery   int64         `required:"" placeholder:"N" help:"The delivery number that came with the copy."`
	Reason     string        `required:"" help:"What went wrong."`
	Permanent  bool          `xor:"next" help:"No retry can cure it: the message is dead at once."`
	RetryAfter time.Duration `xor:"next" help:"Wait this long in place of the queue's next wait."`
}

func (c *messageFail) Run(ctx context.Context, s *session) error {
	cause := errors.New(c.Reason)
	if c.Permanent {
		cause = rmq.Permanent(cause)
	} else if c.RetryAfter > 0 {
		cause = rmq.RetryAfter(cause, c.RetryAfter)
	}
	return s.batch(ctx, rmq.FailOp(&rmq.Delivery{ID: c.ID, Number: c.Delivery}, cause))
}

func (s *session) batch(ctx context.Context, ops ...rmq.Op) error {
	client, err := s.client()
	if err != nil {
		return refusal(err)
	}
	defer client.Close()
	results, _ := client.Batch(ctx, ops...) // each result has its own error
	return s.showReceipts(results)
}

type receipt struct {
	ID    string     `json:"id"`
	State spec.State `json:"state"`
}

// showReceipts prints each success, and returns the failures. The first one gives the exit code.
func (s *session) showReceipts(results []rmq.Result) error {
	var failures []error
	for _, r := range results {
		if r.Err != nil {
			failures = append(failures, about("message "+r.ID, r.Err))
		} else if err := show(s.output, receipt{r.ID, r.State}, func(p *page) { p.line("%s %s", r.ID, r.State) }); err != nil {
			return err
		}
	}
	return errors.Join(failures...)
}

type messageReceive struct {
	Queue string        `arg:""`
	Limit int           `default:"1" help:"Take at most this many."`
	Wait  time.Duration `default:"2s" help:"Wait this long for the first, 2s at most."`
}

type received struct {
	ID          string `json:"id"`
	Delivery    int64  `json:"delivery"`
	Attempt     int    `json:"attempt"`
	Key         string `json:"key,omitempty"`
	Queue       string `json:"queue"`
	Topic       string `json:"topic,omitempty"`
	RoutingKey  string `json:"routing_key,omitempty"`
	Redelivered bool   `json:"redelivered,omitempty"`
	admin.Content
}

func (c *messageReceive) Run(ctx context.Context, s *session) error {
	client, err := s.client()
	if err != nil {
		return refusal(err)
	}
	defer client.Close()
	deliveries, err := client.Receive(ctx, c.Queue, c.Limit, c.Wait)
	if err != nil {
		return refusal(err)
	}
	items := slice.Map(deliveries, func(d *rmq.Delivery) received {
		content := admin.DecodeContent(&adminpb.Content{Body: d.Body, ContentType: d.ContentType, Headers: d.Headers})
		content.Properties = d.Properties
		return received{
			ID: d.ID, Delivery: d.Number, Attempt: d.Attempt, Key: d.Key, Content: content,
			Queue: d.Queue, Topic: d.Topic, RoutingKey: d.RoutingKey, Redelivered: d.Redelivered,
		}
	})
	return showList(s.output, items, "", "ID DELIVERY ATTEMPT KEY BODY", func(m received) []string {
		return []string{m.ID, number(m.Delivery), number(m.Attempt), m.Key, m.Body + m.BodyBase64}
	})
}
