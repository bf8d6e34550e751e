package delivery

import (
	"context"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

// outgoing is a leased copy of a message.
type outgoing struct {
	queue        *spec.Queue
	id           string
	delivery     int64
	weight       int
	discardCount int64
	// message is dropped once the copy has been sent, so that an outcome which waits holds no body.
	message *dal.Message
	// overtaken is set when a commit has ended the lease, so that the outcome need not be written.
	overtaken bool
}

// track takes capacity for a leased message, until conclude. The caller holds mu.
func (d *Deliverer) track(q *spec.Queue, c *dal.Change) *outgoing {
	m := c.After
	out := &outgoing{queue: q, id: m.ID, delivery: m.Delivery, weight: m.Weight(), discardCount: c.DiscardCount, message: m}
	d.copies[m.ID], d.tracked = out, true
	d.charge(q, 1, out.weight)
	d.tasks.Add(1)
	return out
}

// completeAndSend reads the content that the commit did not have, and sends.
func (d *Deliverer) completeAndSend(copies []*outgoing) {
	messages := slice.Map(copies, func(out *outgoing) *dal.Message { return out.message })
	ctx, cancel := context.WithTimeout(context.Background(), commit.CallTimeout)
	messages, err := d.Store.WithContent(ctx, messages)
	cancel()
	d.Faults.Note("read the bodies of leased messages", err)

	for _, out := range copies {
		if len(messages) == 0 || messages[0].ID != out.id {
			d.conclude(out, dal.Op{Verb: dal.Released, Reason: "its body could not be read"})
			continue
		}
		out.message, messages = messages[0], messages[1:]
		d.send(out)
	}
}

// verbs says what each kind of outcome does to its message.
var verbs = [...]dal.Verb{
	target.Unreachable: dal.Released, target.Refused: dal.Refused, target.Confirmed: dal.Published, target.Acknowledged: dal.Ack,
}

func (d *Deliverer) send(out *outgoing) {
	m := out.message
	c := &target.Copy{
		Queue: out.queue, Message: target.Content(m), OriginID: m.OriginID(), Run: int64(m.Repairs.Run),
		Attempt: int64(m.Attempts), Delivery: m.Delivery, DiscardCount: out.discardCount,
		Timeout: m.AttemptTimeout(),
	}
	span := target.Trace(m, c.Message.Headers)
	c.Done = func(o target.Outcome) {
		span.End(o.Reason)
		d.conclude(out, dal.Op{Verb: verbs[o.Kind], Reason: o.Reason, RetryAfter: o.RetryAfter})
	}
	d.outlets[out.queue.Target.Kind].Send(c)
}
