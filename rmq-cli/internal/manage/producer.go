package manage

import (
	"context"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

type producerCommands struct {
	Remote  `embed:""`
	List    producerList    `cmd:"" help:"List the producers."`
	Get     producerGet     `cmd:"" help:"Show a producer's settings."`
	Declare producerDeclare `cmd:"" help:"Create a producer, or change the settings that are given."`
	Delete  producerDelete  `cmd:"" help:"Delete a producer that has no undecided message."`
}

type (
	producerList struct{}
	producerGet  struct {
		Name string `arg:""`
	}
	producerDelete  producerGet
	producerDeclare struct {
		Name    string      `arg:""`
		Check   checkFlags  `embed:"" prefix:"check-"`
		Restore restoreFlag `embed:""`
	}
)

func (s *session) producers(ctx context.Context) ([]spec.Producer, error) {
	producers, _, err := collect("", 0, wire.DecodeProducer, func(cursor string, _ int32) (*adminpb.ProducerPage, error) {
		return s.admin.ListProducers(ctx, s.page(cursor))
	})
	return producers, err
}

func (producerList) Run(ctx context.Context, s *session) error {
	producers, err := s.producers(ctx)
	if err != nil {
		return err
	}
	return showList(s.output, producers, "", "NAME CHECK SIGNED AFTER MAX_ATTEMPTS", func(p spec.Producer) []string {
		return []string{p.Name, p.Check.URL, yes(p.Check.HasSecret), p.Check.After.String(), number(p.Check.MaxAttempts)}
	})
}

func (c *producerGet) Run(ctx context.Context, s *session) error {
	return s.showProducer(s.admin.GetProducer(ctx, s.named(c.Name)))
}

func (c *producerDeclare) Run(ctx context.Context, s *session) error {
	check, err := c.Check.patch()
	if err != nil {
		return err
	}
	patch := spec.ProducerPatch{Name: c.Name, Check: check, RestoreSecret: c.Restore.RestoreSecret}
	return s.showProducer(s.rmq.DeclareProducer(ctx, wire.EncodeProducerPatch(s.token, patch)))
}

func (c *producerDelete) Run(ctx context.Context, s *session) error {
	_, err := s.admin.DeleteProducer(ctx, s.named(c.Name))
	return s.deleted("producer", c.Name, err)
}

func (s *session) showProducer(reply *rmqpb.Producer, err error) error {
	if err != nil {
		return refusal(err)
	}
	p := wire.DecodeProducer(reply)
	return showSettings(s.output, p, p.Endpoints())
}

type restoreFlag struct {
	RestoreSecret bool `help:"Allow a secret that was replaced or removed to come back."`
}

type checkFlags struct {
	Endpoint    endpointFlags  `embed:""`
	After       *spec.Duration `placeholder:"WAIT" help:"The wait before the first check-back."`
	Timeout     *spec.Duration `placeholder:"WAIT" help:"How long a check-back may take."`
	MaxAttempts *int           `placeholder:"N" help:"How many check-backs come before in_doubt."`
}

func (f checkFlags) patch() (spec.CheckPatch, error) {
	endpoint, err := f.Endpoint.patch("check")
	return spec.CheckPatch{EndpointPatch: endpoint, After: f.After, Timeout: f.Timeout, MaxAttempts: f.MaxAttempts}, err
}
