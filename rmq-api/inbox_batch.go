package rmq

import (
	"context"
	"slices"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/internal/sqldriver"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
)

// BatchHandler is [Inbox.BatchHandler] for a driver's package.
func (in *InboxCore) BatchHandler(handle func(context.Context, sqldriver.Tx, []*Delivery) error) BatchHandler {
	return func(ctx context.Context, batch []*Delivery) []error {
		run := batchRun{in, handle, batch, make([]error, len(batch))}
		places := make([]int, 0, len(batch))
		for i, d := range batch {
			if run.results[i] = validateCopy(d); run.results[i] == nil {
				places = append(places, i)
			}
		}
		slices.SortStableFunc(places, func(a, b int) int { return strings.Compare(batch[a].Key, batch[b].Key) })
		if len(places) > 0 {
			run.apply(ctx, places)
		}
		return run.results
	}
}

// batchRun is one call of a batch handler.
type batchRun struct {
	inbox   *InboxCore
	handle  func(context.Context, sqldriver.Tx, []*Delivery) error
	batch   []*Delivery
	results []error
}

// apply handles the messages at some places in one transaction. If one of them is a repeat or fails, it goes on by halves.
func (r batchRun) apply(ctx context.Context, places []int) {
	part := slice.Map(places, func(i int) *Delivery { return r.batch[i] })
	if end := slices.IndexFunc(part, func(d *Delivery) bool { return d.Run != part[0].Run }); end > 0 {
		r.apply(ctx, places[:end])
		r.apply(ctx, places[end:])
		return
	}
	tx, err := r.inbox.begin(ctx, part)
	oneAtFault := tx == nil && err == nil
	if tx != nil {
		err = finishTx(tx, func() (err error) {
			defer recoverAsError(r.inbox.rows.client.log, &err, part)
			return r.handle(ctx, tx, part)
		})
		oneAtFault = err != nil
	}
	if half := len(places) / 2; oneAtFault && half > 0 {
		r.apply(ctx, places[:half])
		r.apply(ctx, places[half:])
		return
	}
	for _, i := range places {
		r.results[i] = err
	}
}
