package delivery

import (
	"context"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

const (
	// pullBytes bounds the content of one reply.
	pullBytes = 4 << 20
	// An acknowledgement at another replica releases the next of its key without waking this one. So a
	// pull on an ordered queue looks again by itself, after pauses that double from firstOrderedPause.
	firstOrderedPause = 4 * time.Millisecond
)

// Pulled is a copy for a consumer that pulls. It is already committed as sent.
type Pulled struct {
	*dal.Message
	// CopyHeaders are the producer's, with this copy's trace context.
	CopyHeaders map[string]string
	// Redelivered is set when the previous copy was never answered.
	Redelivered  bool
	DiscardCount int64
}

// Pull claims due messages. If there are none, it waits for the first, unless stop is closed.
func (d *Deliverer) Pull(ctx context.Context, q *spec.Queue, request dal.Pull, wait time.Duration, stop <-chan struct{}) ([]Pulled, error) {
	timeout := time.After(wait)
	for pause := firstOrderedPause; ; pause = min(2*pause, spec.MaxWait) {
		arrival := d.arrival(q.Name)
		if pulled, err := d.claimFor(ctx, request); err != nil || len(pulled) > 0 {
			return pulled, err
		}
		var again <-chan time.Time
		switch {
		case q.Rate > 0:
			arrival, again = nil, time.After(2*ratePause)
		case q.Ordered && pause < spec.Millis(agendaMs):
			again = time.After(pause)
		}
		select {
		case <-arrival:
		case <-again:
		case <-timeout:
			return nil, nil
		case <-stop:
			return nil, nil
		}
	}
}

// PullHandedOver is Pull for the messages that were handed over, for the request's account or for any. Every consumer of
// a RabbitMQ queue asks for them all the time, and there are seldom any, so it trusts the last reading of the agenda.
func (d *Deliverer) PullHandedOver(ctx context.Context, request dal.Pull, wait time.Duration, stop <-chan struct{}) ([]Pulled, error) {
	timeout := time.After(wait)
	handovers := []dal.Handover{request.Handover, {BrokerQueue: request.Handover.BrokerQueue}}
	for {
		for _, request.Handover = range handovers {
			d.mu.Lock()
			due := d.dueHandovers[request.Handover.Partition(request.Queue)]
			d.mu.Unlock()
			if !due {
				continue
			}
			if pulled, err := d.claimFor(ctx, request); err != nil || len(pulled) > 0 {
				return pulled, err
			}
		}
		select {
		case <-time.After(spec.Millis(agendaMs)):
		case <-timeout:
			return nil, nil
		case <-stop:
			return nil, nil
		}
	}
}

// arrival returns a channel that is closed when the queue may have a due message.
func (d *Deliverer) arrival(queue string) <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	f := d.flow(queue)
	if f.arrival == nil {
		f.arrival = make(chan struct{})
	}
	return f.arrival
}

func (d *Deliverer) claimFor(ctx context.Context, request dal.Pull) ([]Pulled, error) {
	request.Capacity.Bytes = pullBytes
	claimed, err := d.Store.Pull(ctx, request)
	if err != nil || len(claimed) == 0 {
		return nil, err
	}
	messages, silent := make([]*dal.Message, len(claimed)), map[string]bool{}
	for i, c := range claimed {
		if messages[i] = c.After; c.Before.Is(dal.Unanswered) {
			silent[c.After.ID] = true
		}
	}
	messages, err = d.Store.WithContent(ctx, messages)
	pulled := make([]Pulled, len(messages))
	for i, m := range messages {
		pulled[i] = Pulled{Message: m, CopyHeaders: m.HeaderMap(), Redelivered: silent[m.ID], DiscardCount: claimed[0].DiscardCount}
		traceCopy(m, pulled[i].CopyHeaders).End("")
	}
	return pulled, err
}
