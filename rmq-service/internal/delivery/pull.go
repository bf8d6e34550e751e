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
	Redelivered bool
}

// Pull claims up to limit due messages. If there are none, it waits for the first, unless stop is closed.
func (d *Deliverer) Pull(ctx context.Context, q *spec.Queue, limit int, wait time.Duration, stop <-chan struct{}) ([]Pulled, error) {
	timeout := time.After(wait)
	for pause := firstOrderedPause; ; pause = min(2*pause, spec.MaxWait) {
		arrival := d.arrival(q.Name)
		claimed, err := d.Store.Claim(ctx, q.Name, true, dal.Room{Count: limit, Bytes: pullBytes})
		if err != nil {
			return nil, err
		}
		if len(claimed) > 0 {
			return d.pulled(ctx, claimed)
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

func (d *Deliverer) pulled(ctx context.Context, claimed []dal.Change) ([]Pulled, error) {
	messages := make([]*dal.Message, len(claimed))
	for i := range claimed {
		messages[i] = claimed[i].After
	}
	messages, err := d.Store.WithContent(ctx, messages)
	pulled := make([]Pulled, len(messages))
	for i, m := range messages {
		pulled[i] = Pulled{Message: m, CopyHeaders: m.HeaderMap(), Redelivered: claimed[0].Before.Is(dal.Silent)} // such a one comes alone
		traceCopy(m, pulled[i].CopyHeaders).End("")
	}
	return pulled, err
}
