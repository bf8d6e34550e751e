package javarmq

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// destination is where one of the source's queues goes: its name here, or why it is left behind.
type destination struct {
	name    string
	refusal error
}

// importQueues declares the registered queues. The others follow as their messages are met.
func (r *run) importQueues(ctx context.Context, from *source) error {
	registered := map[string][]queueRow{}
	for row, err := range from.queues(ctx) {
		if err != nil {
			return sourceError(err)
		}
		if row.name == "" {
			r.Say("t_queue: the row of %q names no queue, and is passed over", row.businessName)
			continue
		}
		registered[row.name] = append(registered[row.name], row)
	}
	for _, name := range slices.Sorted(maps.Keys(registered)) {
		if _, err := r.destination(ctx, name, registered[name]); err != nil {
			return err
		}
	}
	return nil
}

// destination imports a queue when it is first asked about.
func (r *run) destination(ctx context.Context, sourceName string, rows []queueRow) (destination, error) {
	d, known := r.destinations[sourceName]
	if known {
		return d, nil
	}
	if d.name, known = r.Rename[sourceName]; !known {
		d.name = sourceName
	}
	q, notes := queueOf(d.name, rows)
	// Its target is the service's to choose, so the name must suit a broker too.
	if _, err := q.Resolve(nil, true); err != nil {
		d.refusal = fmt.Errorf("its %s; give it another with --rename", explain(err))
	} else if other, taken := r.sourceNames[d.name]; taken {
		// One queue has one check URL, and the wrong producer would answer no.
		d.refusal = fmt.Errorf("queue %q is imported as %q already", other, d.name)
	} else if err := r.declare(ctx, q, notes); errors.Is(err, spec.Forbidden) {
		d.refusal = err
	} else if err != nil {
		return d, err
	}
	if d.refusal != nil {
		r.summary.Queues.LeftBehind++
		r.Say("left behind: queue %q: %s", sourceName, explain(d.refusal))
	} else {
		r.sourceNames[d.name] = sourceName
	}
	r.destinations[sourceName] = d
	return d, nil
}

// declare creates a queue. One that exists keeps its settings, so that a repeat undoes nobody's work.
func (r *run) declare(ctx context.Context, q spec.Queue, notes []string) error {
	stored, err := call(ctx, func() (*rmqpb.Queue, error) {
		return r.Queues.GetQueue(ctx, &rmqpb.NameRequest{Token: r.Token, Name: q.Name})
	})
	if err == nil {
		r.summary.Queues.Present++
		here := wire.DecodeQueue(stored)
		if !here.IsPaused() {
			r.Say("queue %q: it exists and is not paused, so its confirmed messages go out at once", q.Name)
		}
		if here.Check.URL != q.Check.URL {
			r.Say("queue %q: it exists and keeps its check.url, which is not the source's", q.Name)
		}
		return nil
	}
	if !errors.Is(err, spec.NotFound) {
		return err
	}
	if !r.DryRun {
		if _, err := call(ctx, func() (*rmqpb.Queue, error) {
			return r.Queues.DeclareQueue(ctx, &rmqpb.DeclareQueueRequest{Token: r.Token, Queue: wire.EncodeQueue(q)})
		}); err != nil {
			return err
		}
	}
	r.summary.Queues.New++
	for _, note := range notes {
		r.Say("queue %q: %s", q.Name, note)
	}
	return nil
}
