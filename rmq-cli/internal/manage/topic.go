package manage

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-runtime/routing"
)

type topicCommands struct {
	Remote   `embed:""`
	List     topicList     `cmd:"" help:"List the topics."`
	Get      topicGet      `cmd:"" help:"Show a topic's settings and bindings."`
	Declare  topicDeclare  `cmd:"" help:"Create a topic, or change the settings that are given."`
	Bind     topicBind     `cmd:"" help:"Subscribe a queue to a topic."`
	Unbind   topicUnbind   `cmd:"" help:"Remove a queue's bindings from a topic."`
	Backfill topicBackfill `cmd:"" help:"Give a subscriber the stored messages that its bindings match, and that it has not had."`
	Delete   topicDelete   `cmd:"" help:"Delete a topic that has no unfinished message."`
}

type (
	topicList struct{}
	topicGet  struct {
		Name string `arg:""`
	}
	topicDelete  topicGet
	topicDeclare struct {
		Name    string         `arg:""`
		Type    spec.TopicType `placeholder:"TYPE" help:"direct, fanout, topic or headers."`
		Check   checkFlags     `embed:"" prefix:"check-"`
		Restore restoreFlag    `embed:""`
	}
	topicBind struct {
		Name   string     `arg:""`
		Queue  string     `arg:""`
		Key    string     `help:"The routing key, or a pattern in which * is one word and # any number."`
		Header pairs      `placeholder:"NAME=VALUE" help:"A header to match. Repeat it for more."`
		Match  spec.Match `help:"How many of the headers a message needs: all or any."`
	}
	topicBackfill struct {
		Name  string   `arg:""`
		Queue string   `arg:""`
		From  moment   `placeholder:"TIME" help:"Created at or after: a time in RFC 3339, or an age such as 24h. The default is all that is stored."`
		To    moment   `placeholder:"TIME" help:"Created before."`
		Key   *string  `help:"Only the messages with this key."`
		Job   jobFlags `embed:""`
	}
	topicUnbind struct {
		Name   string  `arg:""`
		Queue  string  `arg:""`
		Key    *string `help:"Only the bindings with this key."`
		Header pairs   `placeholder:"NAME=VALUE" help:"Only the bindings with exactly these headers. Repeat it for more."`
	}
)

func (s *session) topics(ctx context.Context) ([]spec.Topic, error) {
	topics, _, err := collect("", 0, wire.DecodeTopic, func(cursor string, _ int32) (*adminpb.TopicPage, error) {
		return s.admin.ListTopics(ctx, s.page(cursor))
	})
	return topics, err
}

func (topicList) Run(ctx context.Context, s *session) error {
	topics, err := s.topics(ctx)
	if err != nil {
		return err
	}
	return showList(s.output, topics, "", "NAME TYPE BINDINGS QUEUES", func(t spec.Topic) []string {
		queues := slice.Map(t.Bindings, func(b spec.Binding) string { return b.Queue })
		slices.Sort(queues)
		return []string{t.Name, string(t.Type), number(len(t.Bindings)), brief(strings.Join(slices.Compact(queues), ","))}
	})
}

func (c *topicGet) Run(ctx context.Context, s *session) error {
	return s.showTopic(s.admin.GetTopic(ctx, s.named(c.Name)))
}

func (c *topicDeclare) Run(ctx context.Context, s *session) error {
	check, err := c.Check.patch()
	if err != nil {
		return err
	}
	patch := spec.TopicPatch{Name: c.Name, Type: c.Type, Check: check, RestoreSecret: c.Restore.RestoreSecret}
	return s.showTopic(s.rmq.DeclareTopic(ctx, wire.EncodeTopicPatch(s.token, patch)))
}

func (c *topicBind) Run(ctx context.Context, s *session) error {
	for name, value := range c.Header {
		if routing.IsMistyped(name, value) {
			return invalid("--header %q does not look like one NAME=VALUE: repeat the flag for each header, or use rmq apply if it is meant", name+"="+value)
		}
	}
	b := spec.Binding{Queue: c.Queue, Key: c.Key, Headers: c.Header, Match: c.Match}
	if _, err := s.rmq.BindQueue(ctx, &rmqpb.BindRequest{Token: s.token, Topic: c.Name, Binding: wire.EncodeBinding(b)}); err != nil {
		return refusal(err)
	}
	return s.showBound(ctx, c.Name, c.Queue)
}

func (c *topicUnbind) Run(ctx context.Context, s *session) error {
	reply, err := s.rmq.UnbindQueue(ctx, wire.EncodeUnbind(s.token, c.Name, spec.BindingFilter{Queue: c.Queue, Key: c.Key, Headers: c.Header}))
	if err == nil && reply.Changed == 0 {
		err = spec.NotFound.Errorf("topic %q has no such binding for queue %q", c.Name, c.Queue)
	}
	if err != nil {
		return refusal(err)
	}
	return s.showBound(ctx, c.Name, c.Queue)
}

func (c *topicBackfill) Run(ctx context.Context, s *session) error {
	filter, err := filterFlags{Topic: &c.Name, Key: c.Key, From: c.From, To: c.To}.encode()
	if err != nil {
		return err
	}
	return c.Job.run(ctx, s, &adminpb.BulkRequest{Action: admin.BulkBackfill, Filter: filter, ToQueue: c.Queue})
}

// showBound shows a topic, or else the queue's bindings to a subscriber who may not see the topic.
func (s *session) showBound(ctx context.Context, topic, queue string) error {
	reply, err := s.admin.GetTopic(ctx, s.named(topic))
	if !errors.Is(refusal(err), spec.Forbidden) {
		return s.showTopic(reply, err)
	}
	bindings, err := s.bindings(ctx, queue)
	if err != nil {
		return err
	}
	return showSettings(s.output, map[string][]spec.TopicBinding{"bindings": bindings}, nil)
}

func (s *session) bindings(ctx context.Context, queue string) ([]spec.TopicBinding, error) {
	reply, err := s.rmq.ListBindings(ctx, s.named(queue))
	if err != nil {
		return nil, refusal(err)
	}
	return slice.Map(reply.Items, wire.DecodeTopicBinding), nil
}

func (c *topicDelete) Run(ctx context.Context, s *session) error {
	_, err := s.admin.DeleteTopic(ctx, s.named(c.Name))
	return s.deleted("topic", c.Name, err)
}

func (s *session) showTopic(reply *rmqpb.Topic, err error) error {
	if err != nil {
		return refusal(err)
	}
	t := wire.DecodeTopic(reply)
	return showSettings(s.output, t, t.Endpoints())
}
