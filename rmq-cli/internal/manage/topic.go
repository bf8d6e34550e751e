package manage

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/admin"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-api/wire"
)

type topicCommands struct {
	Remote  `embed:""`
	List    topicList    `cmd:"" help:"List the topics."`
	Get     topicGet     `cmd:"" help:"Show a topic's settings and bindings."`
	Declare topicDeclare `cmd:"" help:"Create a topic, or change the settings that are given."`
	Bind    topicBind    `cmd:"" help:"Subscribe a queue to a topic."`
	Unbind  topicUnbind  `cmd:"" help:"Remove a queue's bindings from a topic."`
	Delete  topicDelete  `cmd:"" help:"Delete a topic that has no unfinished message."`
}

type (
	topicList struct{}
	topicGet  struct {
		Name string `arg:""`
	}
	topicDelete  topicGet
	topicDeclare struct {
		Name  string          `arg:""`
		Type  *spec.TopicType `placeholder:"TYPE" help:"direct, fanout, topic or headers."`
		Check checkFlags      `embed:"" prefix:"check-"`
	}
	topicBind struct {
		Name   string            `arg:""`
		Queue  string            `arg:""`
		Key    string            `help:"The routing key, or a pattern in which * is one word and # any number."`
		Header map[string]string `mapsep:"none" placeholder:"NAME=VALUE" help:"A header to match. Repeat it for more."`
		Match  spec.Match        `help:"How many of the headers a message needs: all or any."`
	}
	topicUnbind struct {
		Name  string  `arg:""`
		Queue string  `arg:""`
		Key   *string `help:"Only the bindings with this key."`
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
		queues := admin.DecodeList(t.Bindings, func(b spec.Binding) string { return b.Queue })
		slices.Sort(queues)
		return []string{t.Name, string(t.Type), number(len(t.Bindings)), brief(strings.Join(slices.Compact(queues), ","))}
	})
}

func (c *topicGet) Run(ctx context.Context, s *session) error {
	return s.showTopic(s.admin.GetTopic(ctx, s.named(c.Name)))
}

func (c *topicDeclare) Run(ctx context.Context, s *session) error {
	return s.editTopic(ctx, c.Name, unlessMissing, func(t *spec.Topic) error {
		set(&t.Type, c.Type)
		return c.Check.applyTo(&t.Check)
	})
}

func (c *topicBind) Run(ctx context.Context, s *session) error {
	return s.editTopic(ctx, c.Name, refusal, func(t *spec.Topic) error {
		t.Bindings = slices.DeleteFunc(t.Bindings, func(b spec.Binding) bool {
			return b.Queue == c.Queue && b.Key == c.Key && maps.Equal(b.Headers, c.Header)
		})
		t.Bindings = append(t.Bindings, spec.Binding{Queue: c.Queue, Key: c.Key, Headers: c.Header, Match: c.Match})
		return nil
	})
}

func (c *topicUnbind) Run(ctx context.Context, s *session) error {
	return s.editTopic(ctx, c.Name, refusal, func(t *spec.Topic) error {
		before := len(t.Bindings)
		t.Bindings = slices.DeleteFunc(t.Bindings, func(b spec.Binding) bool {
			return b.Queue == c.Queue && (c.Key == nil || b.Key == *c.Key)
		})
		if len(t.Bindings) == before {
			return refusal(spec.NotFound.Errorf("topic %q has no such binding for queue %q", c.Name, c.Queue))
		}
		return nil
	})
}

func (c *topicDelete) Run(ctx context.Context, s *session) error {
	_, err := s.admin.DeleteTopic(ctx, s.named(c.Name))
	return s.deleted("topic", c.Name, err)
}

func (s *session) editTopic(ctx context.Context, name string, judge func(error) error, edit func(*spec.Topic) error) error {
	return s.untilStored(func() error { return s.editTopicOnce(ctx, name, judge, edit) })
}

func (s *session) editTopicOnce(ctx context.Context, name string, judge func(error) error, edit func(*spec.Topic) error) error {
	stored, err := s.admin.GetTopic(ctx, s.named(name))
	if err = judge(err); err != nil {
		return err
	}
	t := wire.DecodeTopic(stored)
	t.Name = name
	if err := edit(&t); err != nil {
		return err
	}
	return s.showTopic(s.rmq.DeclareTopic(ctx, &rmqpb.DeclareTopicRequest{Token: s.token, Topic: wire.EncodeTopic(t), IfVersion: versionOf(stored)}))
}

func (s *session) showTopic(reply *rmqpb.Topic, err error) error {
	if err != nil {
		return refusal(err)
	}
	t := wire.DecodeTopic(reply)
	return showSettings(s.output, t, map[string]bool{"check.secret": t.Check.HasSecret})
}
