package dal

import (
	"slices"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// A message is two rows with its id. Its record holds what the producer sent, and never changes. Its status
// row holds the rest, and moves between three tables with the same columns.
const records = "rmq_records"

// table is one of the tables of status rows. A query calls it s, and the record r.
type table string

const (
	// newWork holds a message for its first seconds, while it is prepared or leased and nothing about it is due. Most are
	// finished by then. The table is indexed only by age, so a confirm changes no index.
	newWork table = "rmq_new_work"
	// work holds the other unfinished messages.
	work table = "rmq_work"
	// finished holds those that only wait for the purge.
	finished table = "rmq_finished"
)

// tables is in the order in which a message usually passes them. Reading them in that order, one meets each that moves on.
var tables = []table{newWork, work, finished}

// index is the end of an index's name.
type index string

const (
	byID    index = ""
	byAge   index = "age"    // of newWork: created_at
	byDue   index = "due"    // of work and finished: step, partition_name, due_at
	byGroup index = "browse" // of work and finished: queue, state, created_at, id
)

// table returns where m's status row is.
func (m *Message) table() table {
	if m.Is(Unindexed) {
		return newWork
	}
	return indexedTable(m.State)
}

// indexedTable returns the table whose indexes cover a state.
func indexedTable(state spec.State) table {
	if state.Finished() {
		return finished
	}
	return work
}

// table returns the table whose due index covers a step.
func (s Step) table() table {
	if s == StepPurge || s == StepExpire {
		return finished
	}
	return work
}

// holds returns those of the states that a table can hold.
func (t table) holds(states []spec.State) []spec.State {
	return slices.DeleteFunc(slices.Clone(states), func(state spec.State) bool { return !t.canHold(state) })
}

func (t table) canHold(state spec.State) bool {
	if t == newWork {
		return state == spec.Prepared || state == spec.Ready
	}
	return t == indexedTable(state)
}

// groupIndex returns the index through which a table is read by group.
func (t table) groupIndex() index {
	if t == newWork {
		return byAge
	}
	return byGroup
}

// from is the clause that reads a table through an index.
func (s *Store) from(t table, i index) string {
	name := "PRIMARY"
	if i != byID {
		name = string(t) + "_" + string(i)
	}
	return " FROM " + string(t) + " s" + s.db.UseIndex(name)
}

// joinRecord follows from.
func (s *Store) joinRecord() string { return s.db.JoinByID(records, "r", "s.id") }

// selectByID selects from the status rows with these ids, wherever they are. It is one statement, so it meets each once.
func (s *Store) selectByID(columns, join string, ids []string, lock string) fragment {
	return unionAll(slice.Map(tables, func(t table) fragment {
		return sqlf(s.db.Branch("SELECT "+columns+s.from(t, byID)+join+" WHERE s.id IN (?)"+lock), bun.List(ids))
	}))
}
