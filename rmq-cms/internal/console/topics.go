package console

import (
	"slices"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// topicArea shows and changes topics and their bindings.
type topicArea struct{ service *backend.Client }

func (a topicArea) mount(c *console) {
	c.private("GET /topics", a.list)
	c.editor("/new/topic", "/topics/{name}", spec.WriteQueues, a.edit, a.save)
	c.private("POST /topics/{name}/delete", removal(a.service.Admin.DeleteTopic, "/topics"))
}

func (a topicArea) list(r *request) error {
	reply, err := a.service.Admin.ListTopics(r.ctx(), r.paging())
	if err != nil {
		return err
	}
	return r.render(topicsPage(r, admin.DecodePage(reply, wire.DecodeTopic)))
}

func (a topicArea) edit(r *request) error {
	t := spec.Topic{Type: spec.TypeTopic, Check: spec.DefaultCheck(), Bindings: []spec.Binding{{}}}
	if r.name != "" {
		stored, err := a.service.Admin.GetTopic(r.ctx(), r.named())
		if err != nil {
			return err
		}
		t = wire.DecodeTopic(stored)
		r.form.Set("version", stored.Version)
	}
	settings := newTopicSettings(r.form, &t)
	settings.all().fill()
	return r.render(topicForm(r, settings, slice.Map(t.Bindings, rowOf)))
}

func (a topicArea) save(r *request) error {
	t := spec.Topic{Name: subjectOf(r)}
	settings, rows := newTopicSettings(r.form, &t), bindingRows(r.form)
	settings.all().read()
	for i, row := range rows {
		t.Bindings = append(t.Bindings, readBinding(r.form, t.Type, i, row))
	}
	var reply *rmqpb.Topic
	err := r.form.unreadable
	if err == nil {
		reply, err = a.service.RMQ.DeclareTopic(r.ctx(), &rmqpb.DeclareTopicRequest{Token: r.token, Topic: wire.EncodeTopic(t), IfVersion: versionOf(r)})
	}
	if err != nil {
		return r.refuse(err, showing(topicForm(r, settings, rows)))
	}
	return declared(r, wire.DecodeTopic(reply).Endpoints(), "/topics", "/topics")
}

// topicSettings are the inputs of a topic's form by card, without its bindings.
type topicSettings struct{ general, check settings }

func (s topicSettings) all() settings { return slices.Concat(s.general, s.check) }

func newTopicSettings(f *form, t *spec.Topic) topicSettings {
	return topicSettings{
		general: settings{
			choiceSetting(f, &t.Type, field{Name: "type", Key: "field.type"}, f.options("topic.type.", "topic", "direct", "fanout", "headers")),
		},
		check: checkSettings(f, &t.Check),
	}
}
