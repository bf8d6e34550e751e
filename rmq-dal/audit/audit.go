// Package audit stores the audit log: who did what, and when.
package audit

import (
	"context"
	"strings"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

const (
	// SystemActor stands for whoever holds the service's settings or its database.
	SystemActor = "system"
	// BulkAction is the one action that a job records for each message.
	BulkAction = "message.discard"
	// maxDetail has room for the longest change of any settings, but for a binding with very long headers.
	maxDetail = 32 << 10

	mainTable = "rmq_audit"
	// bulkTable keeps a job's million entries out of the way of all others.
	bulkTable = "rmq_audit_bulk"
)

// Entry records one action.
type Entry struct {
	bun.BaseModel `bun:"table:rmq_audit"`

	// ID rises with time.
	ID                            string `bun:"id,pk"`
	At                            int64  `bun:"created_at"`
	Actor, Action, Target, Detail string
	// Queue is the queue or topic that the action was about, if any.
	Queue string
	// Origin is the producer's id, if the target is a delivery from a topic.
	Origin string
}

// NewEntry returns an entry for an action such as "queue.declare". The detail must hold no secret.
func NewEntry(at int64, actor, action, target, detail string) Entry {
	if len(detail) > maxDetail {
		detail = detail[:maxDetail] + "…"
	}
	detail = strings.ToValidUTF8(strings.ReplaceAll(detail, "\x00", "?"), "?")
	return Entry{ID: spec.NewID(), At: at, Actor: actor, Action: action, Target: target, Detail: detail}
}

// In returns the entry as one about a queue or topic.
func (e Entry) In(queue string) Entry {
	e.Queue = queue
	return e
}

// Insert stores entries in the transaction of the action that they record, so that both are stored or neither is.
func Insert(ctx context.Context, tx bun.IDB, entries ...Entry) error {
	if len(entries) == 0 {
		return nil
	}
	_, err := tx.NewInsert().Model(&entries).Exec(ctx)
	return err
}

// Writes is Insert for a commit of messages. The bulk entries are those of jobs' discards.
func Writes(single, bulk []Entry) []database.Write {
	return append(writeTo(mainTable, single), writeTo(bulkTable, bulk)...)
}

func writeTo(table string, entries []Entry) []database.Write {
	if len(entries) == 0 {
		return nil
	}
	texts := func(get func(Entry) string) database.Texts { return slice.Map(entries, get) }
	return []database.Write{{Verb: database.Insert, Table: table, Columns: []database.Column{
		{Name: "id", Values: texts(func(e Entry) string { return e.ID })},
		{Name: "created_at", Values: database.Ints(slice.Map(entries, func(e Entry) int64 { return e.At }))},
		{Name: "actor", Values: texts(func(e Entry) string { return e.Actor })},
		{Name: "action", Values: texts(func(e Entry) string { return e.Action })},
		{Name: "target", Values: texts(func(e Entry) string { return e.Target })},
		{Name: "queue", Values: texts(func(e Entry) string { return e.Queue })},
		{Name: "origin", Values: texts(func(e Entry) string { return e.Origin })},
		{Name: "detail", Values: texts(func(e Entry) string { return e.Detail })},
	}}}
}
