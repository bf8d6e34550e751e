package console

import (
	"strings"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// queueArea shows, changes and pauses queues.
type queueArea struct {
	service *backend.Client
	guide   Guide
}

func (a queueArea) mount(c *console) {
	c.private("GET /queues", a.list)
	c.private("GET /queues/{name}", a.show)
	c.private("POST /queues/{name}", a.sendTest)
	c.editor(editor{create: "/new/queue", edit: "/queues/{name}/edit", needs: spec.WriteQueues, fill: a.fill, show: a.showForm, save: a.save, recreates: true})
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
	view := queueView{Queue: wire.DecodeQueue(queue)}
	bound, err := a.service.RMQ.ListBindings(r.ctx(), r.named())
	if err == nil && r.me.Grants.Can(spec.Read, r.name) {
		view.status, err = readStatus(r, a.service, &adminpb.OverviewRequest{Queue: r.name})
	}
	if err != nil {
		return err
	}
	view.bindings, view.guide = bound.Items, a.guide
	if !r.posted() {
		r.form.fill("id", spec.NewID(), "body", testBody)
	}
	lockUnless(r, mayWrite(r))
	return r.render(queuePage(r, view))
}

// queueView is what a queue's page shows. Its status is empty for a viewer who may only change the queue.
type queueView struct {
	spec.Queue
	status   admin.Overview
	bindings []*rmqpb.TopicBinding
	guide    Guide
}

// sendTest sends the message under the id that its form was given, so that a second post makes no second message.
func (a queueArea) sendTest(r *request) error {
	body := strings.ReplaceAll(r.form.Get("body"), "\r\n", "\n")
	receipt, err := a.service.RMQ.SaveAndSendMessage(r.ctx(), &rmqpb.SendRequest{
		Token: r.token, ConsumerQueue: r.name, MessageId: r.form.Get("id"), Key: r.form.text("key"), MessageBody: []byte(body),
	})
	switch {
	case err != nil:
		return r.refuse(err, a.show)
	case r.me.Grants.Can(spec.Read, r.name):
		return r.done(messageLink(receipt.MessageId), r.T("flash.test_sent"))
	}
	return r.done(pathTo("/queues", r.name), r.T("flash.test_sent"))
}

func (a queueArea) fill(r *request) error {
	q := spec.Queue{Check: spec.DefaultCheck(), Resend: spec.DefaultResend(), AckTimeout: spec.DefaultAckTimeout, Retention: spec.DefaultRetention}
	if r.name != "" {
		stored, err := a.service.RMQ.GetQueue(r.ctx(), r.named())
		if err != nil {
			return err
		}
		q = wire.DecodeQueue(stored)
		r.form.Set("version", stored.Version)
	}
	newQueueSettings(r, &q).all().fill()
	return nil
}

func (a queueArea) showForm(r *request) error {
	lockUnless(r, mayWrite(r))
	return r.render(queueForm(r, newQueueSettings(r, &spec.Queue{})))
}

func (a queueArea) save(r *request) error {
	q := spec.Queue{Name: subjectOf(r)}
	if newQueueSettings(r, &q).all().read(); r.form.unreadable != nil {
		return r.form.unreadable
	}
	reply, err := a.service.RMQ.DeclareQueue(r.ctx(), &rmqpb.DeclareQueueRequest{Token: r.token, Queue: wire.EncodeQueue(q), IfVersion: versionOf(r)})
	if err != nil {
		return err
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
