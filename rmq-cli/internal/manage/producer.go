package manage

import (
	"context"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-api/wire"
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
		Name  string     `arg:""`
		Check checkFlags `embed:"" prefix:"check-"`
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
	return s.untilStored(func() error { return c.declare(ctx, s) })
}

func (c *producerDeclare) declare(ctx context.Context, s *session) error {
	stored, err := s.admin.GetProducer(ctx, s.named(c.Name))
	if err = unlessMissing(err); err != nil {
		return err
	}
	p := wire.DecodeProducer(stored)
	p.Name = c.Name
	if err := c.Check.applyTo(&p.Check); err != nil {
		return err
	}
	return s.showProducer(s.rmq.DeclareProducer(ctx, &rmqpb.DeclareProducerRequest{Token: s.token, Producer: wire.EncodeProducer(p), IfVersion: versionOf(stored)}))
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
	return showSettings(s.output, p, map[string]bool{"check.secret": p.Check.HasSecret})
}

type endpointFlags struct {
	URL          *string `placeholder:"URL" help:"Where RMQ posts."`
	SecretFile   string  `nonempty:"" placeholder:"FILE" help:"A file with the key that signs those requests."`
	RemoveSecret bool    `help:"Stop signing them."`
}

func (f endpointFlags) applyTo(prefix string, e *spec.Endpoint) error {
	secret, err := readSecret(prefix+"-secret-file", f.SecretFile)
	set(&e.URL, f.URL)
	set(&e.Secret, secret)
	e.RemoveSecret = f.RemoveSecret
	return err
}

type checkFlags struct {
	Endpoint    endpointFlags  `embed:""`
	After       *spec.Duration `placeholder:"WAIT" help:"The wait before the first check-back."`
	Timeout     *spec.Duration `placeholder:"WAIT" help:"How long a check-back may take."`
	MaxAttempts *int           `placeholder:"N" help:"How many check-backs come before in_doubt."`
}

func (f checkFlags) applyTo(c *spec.Check) error {
	set(&c.After, f.After)
	set(&c.Timeout, f.Timeout)
	set(&c.MaxAttempts, f.MaxAttempts)
	return f.Endpoint.applyTo("check", &c.Endpoint)
}
