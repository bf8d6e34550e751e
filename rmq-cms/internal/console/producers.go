package console

import (
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

func (v *visit) listProducers() error {
	reply, err := v.service.Admin.ListProducers(v.ctx(), v.paging())
	if err != nil {
		return err
	}
	return v.render(v.producersPage(admin.DecodePage(reply, wire.DecodeProducer)))
}

func (v *visit) editProducer() error {
	check := spec.DefaultCheck()
	if v.name != "" {
		stored, err := v.service.Admin.GetProducer(v.ctx(), v.named(v.name))
		if err != nil {
			return err
		}
		check = wire.DecodeProducer(stored).Check
		v.form.Set("version", stored.Version)
	}
	v.form.fillCheck(check)
	return v.showProducerForm()
}

func (v *visit) showProducerForm() error { return v.render(v.producerForm()) }

func (v *visit) saveProducer() error {
	p := spec.Producer{Name: v.subject(), Check: v.readCheck()}
	err := v.form.unreadable
	if err == nil {
		_, err = v.service.RMQ.DeclareProducer(v.ctx(), &rmqpb.DeclareProducerRequest{Token: v.token, Producer: wire.EncodeProducer(p), IfVersion: v.version()})
	}
	if err != nil {
		return v.refuse(err, v.showProducerForm)
	}
	return v.saved("/producers")
}
