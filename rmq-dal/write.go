package dal

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-dal/audit"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
	"github.com/reliable-message/rmq/rmq-dal/jobs"
)

// write commits a plan, and returns what it changed.
func (t *transaction) write(ctx context.Context, p *plan) ([]Change, error) {
	if len(p.order) > 0 { // a refusal rests on the settings too
		t.Concerns(p.order[0].id)
	}
	changed := slices.DeleteFunc(p.order, func(r *row) bool { return !r.changed() })
	changes := make([]Change, len(changed))
	for i, r := range changed {
		p.place(r)
		t.Concerns(r.id)
		r.DiscardCount, r.Takeable = p.discardCount, p.takeable(r.After)
		changes[i] = r.Change
	}
	if p.discardsACopy {
		if err := t.countDiscard(ctx); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(changed, func(a, b *row) int { return strings.Compare(a.id, b.id) }) // so that commits lock in one order
	writes := slices.Concat(messageWrites(changed), t.chainWrites(p.chains), eventWrites(p.events),
		audit.Writes(p.audited, p.auditedInBulk), jobs.Writes(p.byJobs))
	return changes, t.Commit(ctx, p.catalog.Revision, writes)
}

// messageWrites guards each stored status row by its version, and each new message by its record's primary key.
func messageWrites(changed []*row) (writes []database.Write) {
	var created []*row
	var leaving, staying, entering [3][]*row
	for _, r := range changed {
		to := slices.Index(tables.All, r.After.table())
		if r.Before == nil {
			created, entering[to] = append(created, r), append(entering[to], r)
		} else if from := slices.Index(tables.All, r.Before.table()); from != to {
			leaving[from], entering[to] = append(leaving[from], r), append(entering[to], r)
		} else {
			staying[to] = append(staying[to], r)
		}
	}
	for i, t := range tables.All {
		if len(leaving[i]) > 0 {
			writes = append(writes, guarded(database.Delete, t, leaving[i]))
		}
		if len(staying[i]) > 0 {
			writes = append(writes, update(t, staying[i]))
		}
	}
	if len(created) > 0 {
		writes = append(writes, insert(tables.Records, recordColumns, created))
	}
	for i, t := range tables.All {
		if len(entering[i]) > 0 {
			writes = append(writes, insert(string(t), statusColumns, entering[i]))
		}
	}
	return writes
}

func guarded(verb database.Verb, t tables.Table, rows []*row) database.Write {
	return database.Write{
		Verb: verb, Table: string(t),
		IDs:      slice.Map(rows, func(r *row) string { return r.id }),
		Versions: slice.Map(rows, func(r *row) int64 { return r.Before.Version }),
	}
}

func update(t tables.Table, rows []*row) database.Write {
	w := guarded(database.Update, t, rows)
	raises := slice.Map(rows, func(r *row) int64 { return r.After.Version - r.Before.Version })
	w.Columns = append(differing(changingColumns, rows, func(r *row) *Message { return r.Before }),
		database.Column{Name: "version", Values: database.Ints(raises), Add: true})
	return w
}

// defaults is what the columns hold that an insert leaves out.
var defaults = &Message{}

func insert(into string, columns []column, rows []*row) database.Write {
	return database.Write{Verb: database.Insert, Table: into, Columns: differing(columns, rows, func(*row) *Message { return defaults })}
}

// chainWrites needs no versions: the rows are locked, and an insert fails if another commit began the same chain meanwhile.
func (t *transaction) chainWrites(chains map[string]*chain) (writes []database.Write) {
	var ids, lastIDs [3]database.Texts // by verb
	for _, id := range slices.Sorted(maps.Keys(chains)) {
		verb, last := database.Update, chains[id].LastID
		switch before := t.chains[id]; {
		case before == last:
			continue
		case before == "":
			verb = database.Insert
		case last == "":
			verb = database.Delete
		}
		ids[verb], lastIDs[verb] = append(ids[verb], id), append(lastIDs[verb], last)
	}
	for verb, columns := range [...][]database.Column{
		database.Insert: {{Name: "id", Values: ids[database.Insert]}, {Name: "last_id", Values: lastIDs[database.Insert]}},
		database.Update: {{Name: "last_id", Values: lastIDs[database.Update]}},
		database.Delete: nil,
	} {
		if len(ids[verb]) > 0 {
			writes = append(writes, database.Write{Verb: database.Verb(verb), Table: "rmq_key_chains", IDs: ids[verb], Columns: columns})
		}
	}
	return writes
}

func eventWrites(events []Event) []database.Write {
	if len(events) == 0 {
		return nil
	}
	texts := func(get func(Event) string) database.Texts { return slice.Map(events, get) }
	ints := func(get func(Event) int64) database.Ints { return slice.Map(events, get) }
	return []database.Write{{Verb: database.Insert, Table: "rmq_events", Columns: []database.Column{
		{Name: "message_id", Values: texts(func(e Event) string { return e.MessageID })},
		{Name: "version", Values: ints(func(e Event) int64 { return e.Version })},
		{Name: "created_at", Values: ints(func(e Event) int64 { return e.CreatedAt })},
		{Name: "kind", Values: texts(func(e Event) string { return string(e.Kind) })},
		{Name: "actor", Values: texts(func(e Event) string { return e.Actor })},
		{Name: "detail", Values: texts(func(e Event) string { return e.Detail })},
	}}}
}
