package console

import (
	"slices"
	"strconv"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-runtime/routing"
)

// topicArea shows and changes topics and their bindings.
type topicArea struct{ service *backend.Client }

func (a topicArea) mount(c *console) {
	c.private("GET /topics", a.list)
	c.editor(editor{create: "/new/topic", edit: "/topics/{name}", needs: spec.WriteQueues, fill: a.fill, show: a.showForm, save: a.save, try: a.try, recreates: true})
	c.private("POST /topics/{name}/delete", removal(a.service.Admin.DeleteTopic, "/topics"))
}

func (a topicArea) list(r *request) error {
	reply, err := a.service.Admin.ListTopics(r.ctx(), r.paging())
	if err != nil {
		return err
	}
	return r.render(topicsPage(r, admin.DecodePage(reply, wire.DecodeTopic)))
}

func (a topicArea) fill(r *request) error {
	t := spec.Topic{Type: spec.TypeTopic, Check: spec.DefaultCheck()}
	if r.name != "" {
		stored, err := a.service.Admin.GetTopic(r.ctx(), r.named())
		if err != nil {
			return err
		}
		t = wire.DecodeTopic(stored)
		r.form.fill("version", t.Version, hiddenField, when(t.HiddenBindings > 0, strconv.Itoa(t.HiddenBindings)))
	}
	newTopicSettings(r.form, &t).all().fill()
	for _, b := range t.Bindings {
		rowOf(t.Type, b).addTo(r.form.Values)
	}
	return nil
}

// topicView is what a topic's form shows.
type topicView struct {
	topicSettings
	rows []bindingRow
	// queues are those that the viewer may bind.
	queues []string
	// tried is set if the viewer has asked which queues would get a message, and reached is the answer.
	tried   bool
	reached []string
}

func (a topicArea) showForm(r *request) error { return a.show(r, topicView{}) }

func (a topicArea) show(r *request, view topicView) error {
	lockUnless(r, mayWrite(r))
	if view.topicSettings, view.rows = newTopicSettings(r.form, &spec.Topic{}), bindingRows(r.form.Values); len(view.rows) == 0 && r.name == "" {
		view.rows = []bindingRow{{}}
	}
	view.queues = bindableQueues(r, a.service)
	return r.render(topicForm(r, view))
}

// bindableQueues is empty after an error. A form works without the list, so it still shows what was typed while the service is away.
func bindableQueues(r *request, service *backend.Client) []string {
	page, err := service.Admin.ListQueues(r.ctx(), &adminpb.PageRequest{Token: r.token, Limit: spec.MaxItems})
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(slice.Map(page.Items, (*rmqpb.Queue).GetName), func(name string) bool { return !r.me.Grants.Can(spec.WriteQueues, name) })
}

// readTopic returns the topic as it is typed.
func readTopic(r *request) (spec.Topic, error) {
	t := spec.Topic{Name: subjectOf(r)}
	newTopicSettings(r.form, &t).all().read()
	for i, row := range bindingRows(r.form.Values) {
		b, cell, fault := row.parse(t.Type)
		if fault != "" {
			return t, r.form.invalid(bindingField(i, cell), fault)
		}
		t.Bindings = append(t.Bindings, b)
	}
	return t, r.form.unreadable
}

func (a topicArea) save(r *request) error {
	t, err := readTopic(r)
	if err != nil {
		return err
	}
	reply, err := a.service.RMQ.DeclareTopic(r.ctx(), &rmqpb.DeclareTopicRequest{Token: r.token, Topic: wire.EncodeTopic(t), IfVersion: versionOf(r)})
	if err != nil {
		return err
	}
	return declared(r, wire.DecodeTopic(reply).Endpoints(), "/topics", "/topics")
}

// try routes a message by the bindings as they are typed. A read-only form posts none, so it gets the stored ones.
func (a topicArea) try(r *request) error {
	if !mayWrite(r) {
		if err := a.fill(r); err != nil {
			return err
		}
	}
	t, err := readTopic(r)
	if err != nil {
		return err
	}
	headers, fault := parseHeaders(r.form.text("try.headers"))
	if fault != "" {
		return r.form.invalid("try.headers", fault)
	}
	reached := routing.Match(&t, r.form.text("try.key"), headers)
	for _, queue := range reached {
		_, err := a.service.RMQ.GetQueue(r.ctx(), &rmqpb.NameRequest{Token: r.token, Name: queue})
		if err != nil && r.explain(err).Code == spec.NotFound {
			row := slices.IndexFunc(t.Bindings, func(b spec.Binding) bool { return b.Queue == queue })
			return r.form.invalid(bindingField(row, "queue"), "invalid.queue.unknown")
		} else if err != nil {
			return err
		}
	}
	return a.show(r, topicView{tried: true, reached: reached})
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
