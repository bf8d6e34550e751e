package rmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// forward sends rows in one request, but for those whose keys are blocked. It deletes the ones that the service
// has stored, and sets aside the ones that are refused or blocked. The keys of refused ones become blocked.
func (r *relay) forward(ctx context.Context, rows []*outboxRow, blocked keySet) error {
	if err := r.send(ctx, rows, blocked); err != nil {
		return err
	}
	rows, err := r.deleteCalledOff(ctx, rows) // first, because a call-off is looked at only once
	if err != nil {
		return fmt.Errorf("delete from the outbox: %w", err)
	}
	var stored, refused, aside []*outboxRow
	again := keySet{} // these keys' rows stay where they are, for the next turn
	for _, row := range rows {
		switch {
		case row.state != "":
			stored = append(stored, row)
		case again.has(row):
		case blocked.blocks(row):
			row.failure, aside = nil, append(aside, row)
		case row.refusal != nil:
			refused = append(refused, row)
			fallthrough
		case row.parkedAt.Valid:
			blocked.add(row)
			aside = append(aside, row)
		default:
			again.add(row)
		}
	}
	if err := r.park(ctx, refused); err != nil {
		return fmt.Errorf("park rows of the outbox: %w", err)
	}
	if err := r.setAside(ctx, aside); err != nil {
		return fmt.Errorf("set rows of the outbox aside: %w", err)
	}
	if err := r.delete(ctx, stored); err != nil {
		return fmt.Errorf("delete from the outbox: %w", err)
	}
	return nil
}

// send notes in each row what came of it.
func (r *relay) send(ctx context.Context, rows []*outboxRow, blocked keySet) error {
	var callOffs, messages []sentRow
	stopped := keySet{}
	for _, row := range rows {
		if blocked.blocks(row) || stopped.blocks(row) || row.parkedAt.Valid && !row.isRetried() {
			stopped.add(row)
			continue
		}
		m := &row.message
		var err error
		if row.refusal, err = r.db.decode(ctx, row.mark, &m.ID, &m.Queue, &m.Topic, &m.Key, &m.RoutingKey, &m.ContentType, &row.headers); err != nil {
			return readError(err)
		}
		switch sent := (sentRow{row, row.parse()}); {
		case row.refusal != nil:
			stopped.add(row)
		case row.isCallOff():
			callOffs = append(callOffs, sent)
		default:
			messages = append(messages, sent)
		}
	}
	batch := withCallOffs(messages, callOffs)
	if len(batch) == 0 {
		return nil
	}
	// Any program may have committed these rows, with any settings.
	if err := r.lease.flush(ctx, rows[0].server); err != nil {
		return fmt.Errorf("flush the database's log: %w", err)
	}
	items := make([]*rmqpb.BatchItem, len(batch))
	for i := range batch {
		items[i] = &batch[i].BatchItem
	}
	r.health.noteDestinations(slice.Map(batch, func(sent sentRow) string { return sent.row.destination() }))
	r.lease.server.inService.Store(true)
	reply := r.client.exchangeBy(ctx, r.client.stub.ForwardMessages, items)
	r.lease.server.inService.Store(false)
	if reply.err != nil { // it says nothing about any one row
		return reply.err
	}
	for i := range batch {
		r.note(batch[i].row, reply.outcome(i))
	}
	return nil
}

type sentRow struct {
	row *outboxRow
	item
}

func (r *relay) note(row *outboxRow, out outcome) {
	switch {
	case out.err == nil:
		if row.state = out.state; row.isCallOff() && (out.state == Done || out.state == Routed) {
			r.client.log.Warn("rmq: a call-off came too late: its message has been handled", "id", row.message.ID)
		}
	case errors.Is(out.err, ErrUnavailable) && !shardIsDown(out.err), refusesToken(out.err):
		row.failure = out.err
	default:
		row.refusal = out.err
	}
}

// firstFailure returns the error of the first row that must be tried again.
func firstFailure(rows []*outboxRow) error {
	return cmp.Or(slice.Map(rows, func(row *outboxRow) error { return row.failure })...)
}

// delete has no parameters, so that PostgreSQL plans it for the size that the table has now.
func (r *relay) delete(ctx context.Context, rows []*outboxRow) error {
	if len(rows) == 0 {
		return nil
	}
	_, err := r.db.Exec(ctx, r.db.deleteByKey("rmq_outbox")+" WHERE seq IN ("+seqList(rows)+")")
	if err == nil {
		r.moved += len(rows)
	}
	return err
}

// park stores why rows were refused. One that is parked for the same reason already stays as it is.
func (r *relay) park(ctx context.Context, rows []*outboxRow) error {
	type storedReason struct{ mark, reason string }
	byReason := map[storedReason][]*outboxRow{}
	for _, row := range rows {
		if key := (storedReason{row.mark, r.reasonOf(row)}); key.reason != row.reason || !row.parkedAt.Valid {
			byReason[key] = append(byReason[key], row)
		}
	}
	for key, rows := range byReason {
		these := r.db.these(rows)
		query := "UPDATE rmq_outbox" + r.db.byKey() + " SET parked_at = COALESCE(parked_at, ?), reason = " + r.db.textParameter() + " WHERE " + these.sql
		if _, err := r.db.Exec(ctx, r.db.bind(query), slices.Concat([]any{time.Now().UnixMilli(), r.db.textArgument(key.mark + key.reason)}, these.args)...); err != nil {
			return err
		}
		r.client.log.Error("rmq: parked rows of the outbox", "rows", len(rows), "id", rows[0].message.ID, "reason", rows[0].refusal)
	}
	return nil
}

// reasonOf returns a row's refusal as the table holds it.
func (r *relay) reasonOf(row *outboxRow) string {
	return r.db.storable(spec.CleanReason(row.refusal.Error()))
}
