package manage

import (
	"context"
	"errors"
	"fmt"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cli/internal/javarmq"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/importpb/importservice"
	"github.com/reliable-message/rmq/rmq-runtime/settings"
)

type importCommand struct {
	Remote   `embed:""`
	From     settings.Secret `required:"" group:"Connection" placeholder:"URL" help:"The Java RMQ's database: mysql://USER:PASSWORD@HOST:PORT/DATABASE. It is only read."`
	TimeZone string          `placeholder:"ZONE" help:"The zone of its times, such as Asia/Shanghai or +08:00. The default is its database server's."`
	Rename   pairs           `placeholder:"OLD=NEW" help:"Give a queue another name. An empty OLD takes the messages that have no queue."`
	DryRun   bool            `help:"Say what would be copied, and change nothing."`
}

func (c *importCommand) Run(ctx context.Context, s *session) error {
	config := javarmq.Config{From: string(c.From), Rename: c.Rename, DryRun: c.DryRun, Token: s.token, Queues: s.rmq, Say: s.note}
	for _, name := range c.Rename {
		if err := spec.ValidateName("the new name", name); err != nil {
			return about("--rename", err)
		}
	}
	options, conns, err := s.route.Dial(c.Timeout)
	if err != nil {
		return err
	}
	defer conns.Close()
	if config.Messages, err = importservice.NewClient("rmq", options...); err != nil {
		return err
	}
	if c.TimeZone != "" {
		if config.Zone, err = javarmq.ParseZone(c.TimeZone); err != nil {
			return invalid("--time-zone: %v", err)
		}
	}

	summary, err := javarmq.Import(ctx, config)
	if err != nil {
		if !c.DryRun && summary.Queues.New+summary.Messages.New+summary.Messages.Updated > 0 {
			s.note("The import is not complete. What was copied stays; run it again for the rest.")
		}
		if ctx.Err() != nil {
			return exitError{errors.New("interrupted"), exitInterrupted}
		}
		if _, refused := errors.AsType[*spec.Error](err); refused {
			return refusal(err)
		}
		return err
	}
	if err := show(s.output, summary, func(p *page) { describeImport(p, summary) }); err != nil {
		return err
	}
	if queues, messages := summary.Queues.LeftBehind, summary.Messages.LeftBehind; queues+messages > 0 {
		return fmt.Errorf("left behind, and listed above: %d of the queues and %d of the messages", queues, messages)
	}
	return nil
}

func describeImport(p *page, s javarmq.Summary) {
	if s.DryRun {
		p.line("Dry run: nothing was changed.")
	}
	p.field("Queues", fmt.Sprintf("%d new and paused, %d present, %d left behind", s.Queues.New, s.Queues.Present, s.Queues.LeftBehind))
	p.field("Messages", fmt.Sprintf("%d new, %d updated, %d present, %d left behind",
		s.Messages.New, s.Messages.Updated, s.Messages.Present, s.Messages.LeftBehind))
	for _, state := range spec.States() {
		if count := s.States[state]; count > 0 {
			p.field("  "+string(state), number(count))
		}
	}
	p.field("Time zone", s.TimeZone)
	p.field("Newest", when(s.Newest))
}
