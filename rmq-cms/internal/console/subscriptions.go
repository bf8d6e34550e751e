package console

import (
	"encoding/json"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
)

// subscriptionArea adds and removes single bindings, which a queue's team may do without the right to change the topic.
type subscriptionArea struct{ service *backend.Client }

func (a subscriptionArea) mount(c *console) {
	c.private("GET /topics/{name}/bind", a.showForm)
	c.private("POST /topics/{name}/bind", a.bind)
	c.private("POST /queues/{name}/unbind", a.unbind)
}

func maySubscribe(r *request) bool {
	return r.me.Grants.Has(spec.WriteQueues) && (mayWrite(r) || r.me.Grants.Can(spec.Subscribe, r.name))
}

// typedRow returns the form's one binding.
func typedRow(r *request) bindingRow { return append(bindingRows(r.form.Values), bindingRow{})[0] }

func (a subscriptionArea) showForm(r *request) error {
	if !maySubscribe(r) {
		return r.lacks(spec.Subscribe)
	}
	if !r.posted() {
		topic, err := a.service.Admin.GetTopic(r.ctx(), r.named())
		if err != nil {
			return err
		}
		r.form.Set("type", string(wire.DecodeTopic(topic).Type))
	}
	return r.render(bindPage(r, typedRow(r), bindableQueues(r, a.service)))
}

func (a subscriptionArea) bind(r *request) error {
	b, cell, fault := typedRow(r).parse(spec.TopicType(r.form.Get("type")))
	if fault != "" {
		return r.refuse(r.form.invalid(bindingField(0, cell), fault), a.showForm)
	}
	if _, err := a.service.RMQ.BindQueue(r.ctx(), &rmqpb.BindRequest{Token: r.token, Topic: r.name, Binding: wire.EncodeBinding(b)}); err != nil {
		return r.refuse(err, a.showForm)
	}
	return r.done(pathTo("/queues", b.Queue), r.T("flash.bound", "Name", r.name, "Queue", b.Queue))
}

// bindingValue is a binding as a form carries it. JSON keeps the line breaks that a browser would alter.
func bindingValue(b spec.Binding) string {
	encoded, _ := json.Marshal(b) // Strings always encode.
	return string(encoded)
}

func (a subscriptionArea) unbind(r *request) error {
	var b spec.Binding
	if json.Unmarshal([]byte(r.form.Get("binding")), &b) != nil {
		return r.form.invalid("binding", "invalid.binding")
	}
	topic, exactly := r.form.Get("topic"), b.Filter()
	_, err := a.service.RMQ.UnbindQueue(r.ctx(), &rmqpb.UnbindRequest{Token: r.token, Topic: topic, Queue: r.name, Key: exactly.Key, Headers: exactly.Headers})
	return r.acted(err, pathTo("/queues", r.name), r.T("flash.unbound", "Name", topic))
}
