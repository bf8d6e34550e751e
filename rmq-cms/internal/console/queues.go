package console

import (
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func (v *visit) listQueues() error {
	reply, err := v.service.Admin.ListQueues(v.ctx(), v.paging())
	if err != nil {
		return err
	}
	return v.render(v.queuesPage(admin.DecodePage(reply, wire.DecodeQueue)))
}

func (v *visit) showQueue() error {
	queue, err := v.service.RMQ.GetQueue(v.ctx(), v.named(v.name))
	if err != nil {
		return err
	}
	o, alerts, err := v.overview(&adminpb.OverviewRequest{Queue: v.name})
	if err != nil {
		return err
	}
	return v.render(v.queuePage(wire.DecodeQueue(queue), o, alerts))
}

func (v *visit) editQueue() error {
	q := spec.Queue{Check: spec.DefaultCheck(), Resend: spec.DefaultResend(), AckTimeout: spec.DefaultAckTimeout, Retention: spec.DefaultRetention}
	if v.name != "" {
		stored, err := v.service.RMQ.GetQueue(v.ctx(), v.named(v.name))
		if err != nil {
			return err
		}
		q = wire.DecodeQueue(stored)
		v.form.Set("version", stored.Version)
	}
	v.form.fillCheck(q.Check)
	v.form.fillEndpoint("target", q.Target.Endpoint)
	v.form.fill(
		"description", q.Description, "target.kind", string(q.Target.Kind), "target.exchange", q.Target.Exchange, "target.queue", q.Target.Queue,
		"done_on", string(q.DoneOn), "ordered", tick(q.Ordered), "rate", rateText(q.Rate),
		"resend", durationsText(q.Resend), "ack_timeout", q.AckTimeout.String(), "retention", q.Retention.String(),
	)
	return v.showQueueForm()
}

func (v *visit) showQueueForm() error { return v.render(v.queueForm()) }

func (v *visit) saveQueue() error {
	q := spec.Queue{
		Name: v.subject(), Description: v.form.text("description"), Target: v.readTarget(), DoneOn: spec.DoneOn(v.form.Get("done_on")),
		Ordered: v.form.ticked("ordered"), Rate: v.readFloat("rate"), Resend: v.readDurations("resend"),
		AckTimeout: v.readDuration("ack_timeout"), Retention: v.readDuration("retention"), Check: v.readCheck(),
	}
	err := v.form.unreadable
	if err == nil {
		_, err = v.service.RMQ.DeclareQueue(v.ctx(), &rmqpb.DeclareQueueRequest{Token: v.token, Queue: wire.EncodeQueue(q), IfVersion: v.version()})
	}
	if err != nil {
		return v.refuse(err, v.showQueueForm)
	}
	return v.saved(pathTo("/queues", q.Name))
}

// readTarget leaves out the fields that the form hides for the chosen kind.
func (v *visit) readTarget() spec.Target {
	target := spec.Target{Kind: spec.TargetKind(v.form.Get("target.kind"))}
	if target.Kind == spec.Exchange {
		target.Exchange, target.Queue = v.form.text("target.exchange"), v.form.text("target.queue")
	}
	if target.Kind == spec.Webhook {
		target.Endpoint = v.readEndpoint("target")
	}
	return target
}

func (v *visit) pauseQueue(paused bool) error {
	_, err := v.service.Admin.PauseQueue(v.ctx(), &adminpb.PauseRequest{Token: v.token, Name: v.name, Paused: paused})
	text := v.T("flash.resumed", "Name", v.name)
	if paused {
		text = v.T("flash.paused", "Name", v.name)
	}
	return v.acted(err, v.back(), text)
}

func (v *visit) saved(to string) error { return v.done(to, v.T("flash.saved", "Name", v.subject())) }

// mayWrite reports whether the viewer may save the queue, topic or producer of this page.
func (v *visit) mayWrite() bool { return v.name == "" || v.me.Can(spec.WriteQueues, v.name) }
