// Package tables says where the rows of messages are, and has the pieces of SQL that read them.
package tables

import (
	"slices"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

// Records is the table of what producers sent, which never changes. A message's status row, which has the same id,
// holds the rest, and moves between three tables with the same columns.
const Records = "rmq_records"

// JobMessages lists the messages that each bulk job has changed, in the order of a list.
const JobMessages = "rmq_job_messages"

// Table is one of the tables of status rows. A query calls it s, and the record r.
type Table string

const (
	// NewWork holds a message for its first seconds, while it is prepared or leased and nothing about it is due. Most are
	// finished by then. The table is indexed only by age, so a confirm changes no index.
	NewWork Table = "rmq_new_work"
	// Work holds the other unfinished messages.
	Work Table = "rmq_work"
	// Finished holds those that only wait for the purge.
	Finished Table = "rmq_finished"
)

// All is in the order in which a message usually passes them. Reading them in that order, one meets each that moves on.
var All = []Table{NewWork, Work, Finished}

// Index is the end of an index's name.
type Index string

// The indexes.
const (
	ByID    Index = ""
	ByAge   Index = "age"    // of NewWork: created_at
	ByDue   Index = "due"    // of Work and Finished: step, PartitionColumn, due_at
	ByGroup Index = "browse" // of Work and Finished: queue, state, created_at, id
)

// Indexed returns the table whose indexes cover a state.
func Indexed(state spec.State) Table {
	if state.Finished() {
		return Finished
	}
	return Work
}

// Holds returns those of the states that a table can hold.
func (t Table) Holds(states []spec.State) []spec.State {
	return slices.DeleteFunc(slices.Clone(states), func(state spec.State) bool { return !t.CanHold(state) })
}

// CanHold reports whether a table can hold a message in a state.
func (t Table) CanHold(state spec.State) bool {
	if t == NewWork {
		return state == spec.Prepared || state == spec.Ready
	}
	return t == Indexed(state)
}

// PartitionColumn names the second column of a table's due index. Finished messages are partitioned by their queue.
func (t Table) PartitionColumn() string {
	if t == Finished {
		return "queue"
	}
	return "partition_name"
}

// GroupIndex returns the index through which a table is read by group.
func (t Table) GroupIndex() Index {
	if t == NewWork {
		return ByAge
	}
	return ByGroup
}

// From is the clause that reads a table through an index.
func (t Table) From(db *database.DB, i Index) string {
	name := "PRIMARY"
	if i != ByID {
		name = string(t) + "_" + string(i)
	}
	return " FROM " + string(t) + " s" + db.UseIndex(name)
}

// JoinRecord follows From.
func JoinRecord(db *database.DB) string { return db.JoinByID(Records, "r", "s.id") }

// SelectByID selects from the status rows with these ids, wherever they are. It is one statement, so it meets each once.
func SelectByID(db *database.DB, columns, join string, ids []string) Fragment {
	return SelectByIDIn(All, db, columns, join, ids, "")
}

// SelectByIDIn is SelectByID for some tables, with a lock.
func SelectByIDIn(in []Table, db *database.DB, columns, join string, ids []string, lock string) Fragment {
	return UnionAll(slice.Map(in, func(t Table) Fragment {
		return SQL(db.Branch("SELECT "+columns+t.From(db, ByID)+join+" WHERE s.id IN (?)"+lock), bun.List(ids))
	}))
}
