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
	c.editor(editor{create: "/new/producer", edit: "/producers/{name}", needs: spec.WriteQueues, fill: a.fill, show: a.showForm, save: a.save, recreates: true})
	c.private("POST /producers/{name}/delete", removal(a.service.Admin.DeleteProducer, "/producers"))
}

func (a producerArea) list(r *request) error {
	reply, err := a.service.Admin.ListProducers(r.ctx(), r.paging())
	if err != nil {
		return err
	}
	return r.render(producersPage(r, admin.DecodePage(reply, wire.DecodeProducer)))
}

func (a producerArea) fill(r *request) error {
	p := spec.Producer{Check: spec.DefaultCheck()}
	if r.name != "" {
		stored, err := a.service.Admin.GetProducer(r.ctx(), r.named())
		if err != nil {
			return err
		}
		p = wire.DecodeProducer(stored)
		r.form.Set("version", stored.Version)
	}
	checkSettings(r.form, &p.Check).fill()
	return nil
}

func (a producerArea) showForm(r *request) error {
	lockUnless(r, mayWrite(r))
	return r.render(producerForm(r, checkSettings(r.form, &spec.Check{})))
}

func (a producerArea) save(r *request) error {
	p := spec.Producer{Name: subjectOf(r)}
	if checkSettings(r.form, &p.Check).read(); r.form.unreadable != nil {
		return r.form.unreadable
	}
	reply, err := a.service.RMQ.DeclareProducer(r.ctx(), &rmqpb.DeclareProducerRequest{Token: r.token, Producer: wire.EncodeProducer(p), IfVersion: versionOf(r)})
	if err != nil {
		return err
	}
	return declared(r, wire.DecodeProducer(reply).Endpoints(), "/producers", "/producers")
}
