package console

import (
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// producerArea shows and changes producers.
type producerArea struct{ service *backend.Client }

func (a producerArea) mount(c *console) {
	c.private("GET /producers", a.list)
	c.editor("/new/producer", "/producers/{name}", spec.WriteQueues, a.edit, a.save)
	c.private("POST /producers/{name}/delete", removal(a.service.Admin.DeleteProducer, "/producers"))
}

func (a producerArea) list(r *request) error {
	reply, err := a.service.Admin.ListProducers(r.ctx(), r.paging())
	if err != nil {
		return err
	}
	return r.render(producersPage(r, admin.DecodePage(reply, wire.DecodeProducer)))
}

func (a producerArea) edit(r *request) error {
	p := spec.Producer{Check: spec.DefaultCheck()}
	if r.name != "" {
		stored, err := a.service.Admin.GetProducer(r.ctx(), r.named())
		if err != nil {
			return err
		}
		p = wire.DecodeProducer(stored)
		r.form.Set("version", stored.Version)
	}
	check := checkSettings(r.form, &p.Check)
	check.fill()
	return r.render(producerForm(r, check))
}

func (a producerArea) save(r *request) error {
	p := spec.Producer{Name: subjectOf(r)}
	check := checkSettings(r.form, &p.Check)
	check.read()
	var reply *rmqpb.Producer
	err := r.form.unreadable
	if err == nil {
		reply, err = a.service.RMQ.DeclareProducer(r.ctx(), &rmqpb.DeclareProducerRequest{Token: r.token, Producer: wire.EncodeProducer(p), IfVersion: versionOf(r)})
	}
	if err != nil {
		return r.refuse(err, showing(producerForm(r, check)))
	}
	return declared(r, wire.DecodeProducer(reply).Endpoints(), "/producers", "/producers")
}
