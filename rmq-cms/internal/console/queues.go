package console

import (
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// queueArea shows, changes and pauses queues.
type queueArea struct{ service *backend.Client }

func (a queueArea) mount(c *console) {
	c.private("GET /queues", a.list)
	c.private("GET /queues/{name}", a.show)
	c.editor("/new/queue", "/queues/{name}/edit", spec.WriteQueues, a.edit, a.save)
	c.private("POST /queues/{name}/delete", removal(a.service.Admin.DeleteQueue, "/queues"))
	c.private("POST /queues/{name}/pause", a.setPaused(true))
	c.private("POST /queues/{name}/resume", a.setPaused(false))
}

func (a queueArea) list(r *request) error {
	reply, err := a.service.Admin.ListQueues(r.ctx(), r.paging())
	if err != nil {
		return err
	}
	return r.render(queuesPage(r, admin.DecodePage(reply, wire.DecodeQueue)))
}

func (a queueArea) show(r *request) error {
	queue, err := a.service.RMQ.GetQueue(r.ctx(), r.named())
	if err != nil {
		return err
	}
	o, alerts, err := readStatus(r, a.service, &adminpb.OverviewRequest{Queue: r.name})
	if err != nil {
		return err
	}
	return r.render(queuePage(r, wire.DecodeQueue(queue), o, alerts))
}

func (a queueArea) edit(r *request) error {
	q := spec.Queue{Check: spec.DefaultCheck(), Resend: spec.DefaultResend(), AckTimeout: spec.DefaultAckTimeout, Retention: spec.DefaultRetention}
	if r.name != "" {
		stored, err := a.service.RMQ.GetQueue(r.ctx(), r.named())
		if err != nil {
			return err
		}
		q = wire.DecodeQueue(stored)
		r.form.Set("version", stored.Version)
	}
	settings := newQueueSettings(r, &q)
	settings.all().fill()
	return r.render(queueForm(r, settings))
}

func (a queueArea) save(r *request) error {
	q := spec.Queue{Name: subjectOf(r)}
	settings := newQueueSettings(r, &q)
	settings.all().read()
	var reply *rmqpb.Queue
	err := r.form.unreadable
	if err == nil {
		reply, err = a.service.RMQ.DeclareQueue(r.ctx(), &rmqpb.DeclareQueueRequest{Token: r.token, Queue: wire.EncodeQueue(q), IfVersion: versionOf(r)})
	}
	if err != nil {
		return r.refuse(err, showing(queueForm(r, settings)))
	}
	return declared(r, wire.DecodeQueue(reply).Endpoints(), "/queues", pathTo("/queues", q.Name))
}

// setPaused returns the handler of the button that pauses a queue, or of the one that resumes it.
func (a queueArea) setPaused(paused bool) handler {
	return func(r *request) error {
		_, err := a.service.Admin.PauseQueue(r.ctx(), &adminpb.PauseRequest{Token: r.token, Name: r.name, Paused: paused})
		text := r.T("flash.resumed", "Name", r.name)
		if paused {
			text = r.T("flash.paused", "Name", r.name)
		}
		return r.acted(err, r.back(), text)
	}
}
