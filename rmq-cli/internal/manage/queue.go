package manage

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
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
		target, rate := strings.TrimSpace(string(q.Target.Kind)+" "+q.Target.Address()), ""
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
	Restore     restoreFlag     `embed:""`
	Resend      []spec.Duration `placeholder:"WAIT" xor:"resend" help:"The waits between attempts, such as 10s,1m,1h."`
	NoResend    bool            `xor:"resend" help:"Allow one attempt only."`
	AckTimeout  *spec.Duration  `placeholder:"WAIT" help:"The least wait after a copy that nobody answers."`

	TargetKind        spec.TargetKind `placeholder:"KIND" help:"${target_kinds}."`
	TargetQueueType   *spec.QueueType `placeholder:"TYPE" help:"The type with which a missing RabbitMQ queue is created: quorum (the default), classic or vhost_default."`
	TargetMaxPriority *int            `placeholder:"N" help:"The highest priority of a classic queue, or 0 for none."`
	TargetExchange    string          `placeholder:"NAME" help:"The RabbitMQ exchange to publish to."`
	TargetQueue       *string         `placeholder:"NAME" help:"The RabbitMQ queue behind the exchange, which consumers read. Required with --done-on consumer."`
	Target            endpointFlags   `embed:"" prefix:"target-"`
	TargetTimeout     *spec.Duration  `placeholder:"WAIT" help:"How long a webhook's request may take."`

	DoneOn    spec.DoneOn    `placeholder:"WHO" help:"Whose word finishes a message: consumer or broker."`
	Ordered   *bool          `negatable:"" help:"Deliver each key's messages one at a time, in order."`
	Rate      *float64       `placeholder:"N" help:"Deliveries a second, or 0 for no limit."`
	Retention *spec.Duration `placeholder:"AGE" help:"How long done messages are kept."`
}

func (c *queueDeclare) Run(ctx context.Context, s *session) error {
	check, checkErr := c.Check.patch()
	webhook, webhookErr := c.Target.patch("target")
	if err := cmp.Or(checkErr, webhookErr); err != nil {
		return err
	}
	patch := spec.QueuePatch{
		Name: c.Name, Description: c.Description, Check: check, AckTimeout: c.AckTimeout,
		Target: spec.TargetPatch{
			Kind: c.TargetKind, QueueType: c.TargetQueueType, MaxPriority: c.TargetMaxPriority,
			Exchange: c.TargetExchange, Queue: c.TargetQueue, EndpointPatch: webhook, Timeout: c.TargetTimeout,
		},
		DoneOn: c.DoneOn, Ordered: c.Ordered, Rate: c.Rate, Retention: c.Retention, RestoreSecret: c.Restore.RestoreSecret,
	}
	if c.NoResend || len(c.Resend) > 0 {
		patch.Resend = append([]spec.Duration{}, c.Resend...)
	}
	return s.showQueue(s.declareQueue(ctx, patch))
}

// declareQueue also tells if the RabbitMQ queue differs from the settings, provided that the token may read the overview.
func (s *session) declareQueue(ctx context.Context, patch spec.QueuePatch) (*rmqpb.Queue, error) {
	reply, err := s.rmq.DeclareQueue(ctx, wire.EncodeQueuePatch(s.token, patch))
	if err != nil || reply.Target.GetQueueType() == "" {
		return reply, err
	}
	if overview, err := s.admin.GetOverview(ctx, &adminpb.OverviewRequest{Token: s.token, Queue: patch.Name}); err == nil {
		for _, warning := range overview.Warnings {
			if warning.Code == admin.WarnQueueMismatch {
				s.note("WARNING: %s", warning.Text)
			}
		}
	}
	return reply, nil
}

func (s *session) showQueue(reply *rmqpb.Queue, err error) error {
	if err != nil {
		return refusal(err)
	}
	q := wire.DecodeQueue(reply)
	if !s.json && !q.IsPaused() {
		q.Paused = nil // or applying this text would undo a later pause
	}
	return showSettings(s.output, q, q.Endpoints())
}

// HelpVariables holds what the help of Commands takes from elsewhere.
func HelpVariables() kong.Vars { return kong.Vars{"target_kinds": spec.ListTargetKinds()} }
