package lists

import (
	"cmp"
	"context"
	"database/sql"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

// confirmOrder is Message.ConfirmOrder in SQL.
const confirmOrder = "CASE WHEN seq = 0 THEN confirmed_at * 1000 ELSE seq END"

// KeyRange selects the messages with some keys that were confirmed no later than another.
type KeyRange struct {
	Keys, Queues []string
	States       []spec.State
	Span         Span
	// UpTo is a ConfirmOrder.
	UpTo int64
	// Topic, if set, keeps only that topic's messages and their deliveries, whose entries then have it. "*" stands for every topic.
	Topic string
	// Job, if set, is the job whose JobChangedAt the entries get.
	Job string
}

// VisitByConfirm calls visit with the entries of a range, in the order of the confirms and with the details, until it returns false.
func (s Store) VisitByConfirm(ctx context.Context, r KeyRange, visit func(Entry) bool) error {
	r.Span.To = min(r.Span.To, r.UpTo/1000) // which bounds the walk through the index
	where := tables.SQL("msg_key IN (?) AND ?", bun.List(r.Keys), r.Span.where())
	if r.Topic != "" {
		where = tables.SQL("? AND topic <> '' AND (topic = ? OR ?)", where, r.Topic, r.Topic == "*")
	}
	keyed := s.withKey(where)
	byJob := tables.SQL("0")
	if r.Job != "" {
		byJob = tables.SQL("COALESCE((SELECT job_changed_at FROM "+tables.JobMessages+
			" WHERE job_id = ? AND message_created_at = s.created_at AND message_id = s.id), 0)", r.Job)
	}
	var parts []tables.Fragment
	for _, t := range tables.All {
		if states := t.Holds(r.States); len(states) > 0 {
			parts = append(parts, tables.SQL("SELECT "+entryColumns(true)+", "+confirmOrder+" AS confirm_order, ? AS job_changed_at FROM ?"+
				s.db.JoinByID(string(t), "s", "r.record_id")+" WHERE queue IN (?) AND state IN (?)", byJob, keyed, bun.List(r.Queues), bun.List(states)))
		}
	}
	rows, err := s.db.Reads.QueryContext(database.Routed(ctx), "SELECT "+entryColumns(true)+", job_changed_at FROM (?) keyed WHERE confirm_order <= ? ORDER BY confirm_order, created_at, id",
		tables.UnionAll(parts), r.UpTo)
	if err != nil {
		return s.db.Safe(err)
	}
	defer func() { _ = rows.Close() }()
	for more := true; more && rows.Next(); {
		var e Entry
		var reason sql.NullString // MySQL gives a BLOB no default
		if err := rows.Scan(&e.CreatedAt, &e.ID, &e.Queue, &e.State, &e.Topic, &reason, &e.ChangedAt, &e.DueAt, &e.Flags, &e.JobChangedAt); err != nil {
			return s.db.Safe(err)
		}
		e.Reason, e.Topic = reason.String, cmp.Or(e.Topic, r.Topic)
		more = visit(e)
	}
	return s.db.Safe(rows.Err())
}

// EntriesWithKey returns the span's first messages that have a key, with their details.
func (s Store) EntriesWithKey(ctx context.Context, key string, span Span, limit int) ([]Entry, error) {
	entries, err := s.firstEntries(ctx, span, limit, "SELECT created_at, id"+s.fromKeys()+"msg_key = ? AND ?", key, span.where())
	if err != nil {
		return nil, err
	}
	return s.withDetails(ctx, entries)
}

// Keyed is a message that a producer sent with a key.
type Keyed struct {
	ID  string
	Key string `bun:"msg_key"`
}

// SentWithKeys returns up to limit messages that have one of the keys, without the deliveries of topics. A topic narrows them to its own.
func (s Store) SentWithKeys(ctx context.Context, keys []string, topic string, limit int) (found []Keyed, err error) {
	found, err = gather[Keyed](ctx, s, "SELECT id, msg_key"+s.fromKeys()+"msg_key IN (?) AND parent_id = '' AND (topic = ? OR ?) LIMIT ?",
		bun.List(keys), topic, topic == "", limit)
	return found[:min(len(found), limit)], err
}

// FirstInChain returns the id of the message that holds m's key, or "" if it is not among the
// latest messages with that key that were stored before m joined the chain.
func (s Store) FirstInChain(ctx context.Context, m *dal.Message, latest int) (id string, err error) {
	keyed := s.withKey(tables.SQL("msg_key = ? AND created_at <= ? ORDER BY created_at DESC LIMIT ?", m.Key, m.ChangedAt, latest))
	ctx, _ = s.db.WithoutDownShards(ctx)
	ids, err := gather[string](ctx, s, "SELECT id FROM ?"+s.db.JoinByID(string(tables.Work), "s", "r.record_id")+
		" WHERE queue = ? AND previous_id = '' AND next_id <> '' LIMIT 1", keyed, m.Queue)
	if len(ids) > 0 {
		id = ids[0]
	}
	return id, err
}

// withKey is a derived table r with the ids of the records that match.
func (s Store) withKey(where tables.Fragment) tables.Fragment {
	return tables.SQL("(SELECT id AS record_id"+s.fromKeys()+"?) r", where)
}

// fromKeys reads records by a condition on msg_key, which must follow. Only a query that repeats a partial index's condition can use it.
func (s Store) fromKeys() string {
	return " FROM " + tables.Records + s.db.UseIndex(tables.Records+"_key") + " WHERE msg_key <> '' AND "
}
