package rmq

import (
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	// pullWait is also the longest that an idle consumer takes to stop. A poll is never abandoned,
	// because the messages in its reply would wait out their ack_timeout.
	pullWait = time.Second
	// A consumer asks for more at a time while it can start all that it gets within this time.
	briskDispatch = 50 * time.Millisecond
)

// pull consumes a queue whose target is pull.
func (co *consumer) pull() error {
	most := min(spec.MaxItems, (co.cfg.Prefetch+1)/2)
	least := min(co.cfg.Concurrency, most)
	for limit := least; co.awaitRoom(limit); {
		reply, err := co.client.receive(co.work, co.cfg.Queue, limit, pullWait)
		if err != nil {
			return co.client.callError(co.work, err)
		}
		if reply == nil {
			return errMalformedReply()
		}
		began := time.Now()
		for _, m := range reply.Messages {
			co.dispatchPulled(pulledDelivery(m))
		}
		if time.Since(began) > briskDispatch {
			limit = max(limit/2, least)
		} else if len(reply.Messages) == limit {
			limit = min(limit*2, most)
		}
	}
	return nil
}

// awaitRoom waits until a handler is free and limit more messages can be held. While a message runs
// alone there is no room, so no other is pulled. It reports false when the intake has ended.
func (co *consumer) awaitRoom(limit int) bool {
	if co.held.Acquire(co.intake, int64(limit)) != nil {
		return false
	}
	defer co.held.Release(int64(limit))
	if co.slots.Acquire(co.intake, 1) != nil {
		return false
	}
	co.slots.Release(1)
	return true
}

func (co *consumer) dispatchPulled(d *Delivery) {
	s, ok := co.admit(d.Redelivered)
	co.jobs.Go(func() {
		if !ok { // hand it back, so that it need not wait out its ack_timeout
			co.report(releaseOp(d, "the consumer shut down before it got to this message"))
			return
		}
		defer s.release()
		co.process(s, d)
	})
}
