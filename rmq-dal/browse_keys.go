package dal

import (
	"cmp"
	"context"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// confirmOrder is Message.ConfirmOrder in SQL.
const confirmOrder = "CASE WHEN seq = 0 THEN confirmed_at * 1000 ELSE seq END"

// ConfirmOrder rises with the confirms of one key.
func (m *Message) ConfirmOrder() int64 { return cmp.Or(m.Seq, m.ConfirmedAt*1000) }

// KeyRange selects the messages with some keys that were confirmed no later than another.
type KeyRange struct {
	Keys, Queues []string
	States       []spec.State
	Span         Span
	// UpTo is a ConfirmOrder.
	UpTo int64
}

// EntriesByConfirm returns a part of a range, in the order of the confirms, with the details.
func (s *Store) EntriesByConfirm(ctx context.Context, r KeyRange, offset, limit int) ([]Entry, error) {
	r.Span.To = min(r.Span.To, r.UpTo/1000) // which bounds the walk through the index
	var entries []Entry
	err := s.db.Reads.NewRaw("SELECT "+entryColumns(true)+" FROM rmq_messages"+s.db.UseIndex(keyIndex)+
		" WHERE msg_key IN (?) AND msg_key <> '' AND ? AND queue IN (?) AND state IN (?) AND "+confirmOrder+" <= ?"+
		" ORDER BY "+confirmOrder+", created_at, id LIMIT ? OFFSET ?",
		bun.List(r.Keys), r.Span.where(), bun.List(r.Queues), bun.List(r.States), r.UpTo, limit, offset).Scan(ctx, &entries)
	return entries, s.db.Safe(err)
}
