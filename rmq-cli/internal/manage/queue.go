package manage

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-api/wire"
)

type queueCommands struct {
	Remote  `embed:""`
	List    queueList    `cmd:"" help:"List the queues."`
	Get     queueGet     `cmd:"" help:"Show a queue's settings."`
	Declare queueDeclare `cmd:"" help:"Create a queue, or change the settings that are given."`
	Pause   queuePause   `cmd:"" help:"Stop deliveries. The queue still takes messages."`
	Resume  queueResume  `cmd:"" help:"Let deliveries go on."`
	Delete  queueDelete  `cmd:"" help:"Delete a queue that has no unfinished message."`
}

type (
	queueList struct{}
	queueGet  struct {
		Name string `arg:""`
	}
	queuePause  queueGet
	queueResume queueGet
	queueDelete queueGet
)

func (s *session) queues(ctx context.Context) ([]spec.Queue, error) {
	queues, _, err := collect("", 0, wire.DecodeQueue, func(cursor string, _ int32) (*adminpb.QueuePage, error) {
		return s.admin.ListQueues(ctx, s.page(cursor))
	})
	return queues, err
}

func (queueList) Run(ctx context.Context, s *session) error {
	queues, err := s.queues(ctx)
	if err != nil {
		return err
	}
	return showList(s.output, queues, "", "NAME TARGET ORDERED PAUSED RATE CHECK DESCRIPTION", func(q spec.Queue) []string {
		target, rate := string(q.Target.Kind), ""
		if where := cmp.Or(q.Target.Exchange, q.Target.URL); where != "" {
			target += " " + where
		}
		if q.Rate > 0 {
			rate = strconv.FormatFloat(q.Rate, 'f', -1, 64) + "/s"
		}
		return []string{q.Name, target, yes(q.Ordered), yes(q.IsPaused()), rate, q.Check.URL, brief(q.Description)}
	})
}

func (c *queueGet) Run(ctx context.Context, s *session) error {
	return s.showQueue(s.rmq.GetQueue(ctx, s.named(c.Name)))
}

func (c *queuePause) Run(ctx context.Context, s *session) error { return s.pause(ctx, c.Name, true) }

func (c *queueResume) Run(ctx context.Context, s *session) error { return s.pause(ctx, c.Name, false) }

func (s *session) pause(ctx context.Context, name string, paused bool) error {
	reply, err := s.admin.PauseQueue(ctx, &adminpb.PauseRequest{Token: s.token, Name: name, Paused: paused})
	if err != nil {
		return refusal(err)
	}
	return show(s.output, wire.DecodeQueue(reply), func(p *page) {
		p.line("Queue %s is %s.", name, map[bool]string{true: "paused", false: "running"}[paused])
	})
}

func (c *queueDelete) Run(ctx context.Context, s *session) error {
	_, err := s.admin.DeleteQueue(ctx, s.named(c.Name))
	return s.deleted("queue", c.Name, err)
}

type queueDeclare struct {
	Name        string          `arg:""`
	Description *string         `placeholder:"TEXT" help:"The business name."`
	Check       checkFlags      `embed:"" prefix:"check-"`
	Resend      []spec.Duration `placeholder:"WAIT" xor:"resend" help:"The waits between attempts, such as 10s,1m,1h."`
	NoResend    bool            `xor:"resend" help:"Allow one attempt only."`
	AckTimeout  *spec.Duration  `placeholder:"WAIT" help:"The least wait after a copy that nobody answers."`

	TargetKind     spec.TargetKind `placeholder:"KIND" help:"rabbitmq, pull, exchange or webhook."`
	TargetExchange string          `placeholder:"NAME" help:"The RabbitMQ exchange to publish to."`
	TargetQueue    *string         `placeholder:"NAME" help:"The RabbitMQ queue behind the exchange, which consumers read. Required with --done-on consumer."`
	Target         endpointFlags   `embed:"" prefix:"target-"`

	DoneOn    *spec.DoneOn   `placeholder:"WHO" help:"Whose word finishes a message: consumer or broker."`
	Ordered   *bool          `negatable:"" help:"Deliver each key's messages one at a time, in order."`
	Rate      *float64       `placeholder:"N" help:"Deliveries a second, or 0 for no limit."`
	Retention *spec.Duration `placeholder:"AGE" help:"How long done messages are kept."`
}

func (c *queueDeclare) Run(ctx context.Context, s *session) error {
	return s.untilStored(func() error { return c.declare(ctx, s) })
}

func (c *queueDeclare) declare(ctx context.Context, s *session) error {
	stored, err := s.rmq.GetQueue(ctx, s.named(c.Name))
	if err = unlessMissing(err); err != nil {
		return err
	}
	q := wire.DecodeQueue(stored)
	q.Name, q.Paused = c.Name, nil
	c.retarget(&q)
	set(&q.Target.Queue, c.TargetQueue)
	set(&q.Description, c.Description)
	set(&q.AckTimeout, c.AckTimeout)
	set(&q.DoneOn, c.DoneOn)
	set(&q.Ordered, c.Ordered)
	set(&q.Rate, c.Rate)
	set(&q.Retention, c.Retention)
	if c.NoResend || len(c.Resend) > 0 {
		q.Resend = append([]spec.Duration{}, c.Resend...)
	}
	if err := cmp.Or(c.Check.applyTo(&q.Check), c.Target.applyTo("target", &q.Target.Endpoint)); err != nil {
		return err
	}
	return s.showQueue(s.rmq.DeclareQueue(ctx, &rmqpb.DeclareQueueRequest{Token: s.token, Queue: wire.EncodeQueue(q), IfVersion: versionOf(stored)}))
}

// retarget forgets the old target when the flags name a new one.
func (c *queueDeclare) retarget(q *spec.Queue) {
	if (c.TargetKind == "" || c.TargetKind == q.Target.Kind) && (c.TargetExchange == "" || c.TargetExchange == q.Target.Exchange) && c.Target.URL == nil {
		return
	}
	if (q.Target.Kind == spec.Exchange) != (c.TargetExchange != "") || c.Target.URL != nil {
		q.DoneOn = "" // its default differs
	}
	q.Target = spec.Target{Kind: c.TargetKind, Exchange: c.TargetExchange}
}

func (s *session) showQueue(reply *rmqpb.Queue, err error) error {
	if err != nil {
		return refusal(err)
	}
	q := wire.DecodeQueue(reply)
	if !s.json && !q.IsPaused() {
		q.Paused = nil // or applying this text would undo a later pause
	}
	return showSettings(s.output, q, map[string]bool{"check.secret": q.Check.HasSecret, "target.secret": q.Target.HasSecret})
}

// unlessMissing is refusal, but takes NOT_FOUND for success.
func unlessMissing(err error) error {
	if err = refusal(err); errors.Is(err, spec.NotFound) {
		return nil
	}
	return err
}
