package lists

import (
	"slices"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

// The queries that visit many groups without reading all their messages. Where the database does not hop from group
// to group by itself, they ask the index once for each queue and state. tables.NewWork is small, and is read whole.

// headsIn selects queue, state and created_at, the first in the span, of each of a table's groups that has one.
func (s Store) headsIn(t tables.Table, states []spec.State, span Span) tables.Fragment {
	first, by := "MAX", t.GroupIndex()
	if span.OldestFirst {
		first = "MIN"
	}
	if t == tables.NewWork || s.db.SkipsGroups() {
		return tables.SQL("SELECT queue, state, "+first+"(created_at) AS created_at"+t.From(s.db, by)+
			" WHERE created_at BETWEEN ? AND ? GROUP BY queue, state HAVING CONCAT(state) IN (?)", span.From, span.To, bun.List(states))
	}
	return tables.SQL(`WITH heads AS MATERIALIZED (
	SELECT g.queue, g.state, (SELECT created_at`+t.From(s.db, by)+` WHERE s.queue = g.queue AND s.state = g.state
		AND created_at BETWEEN ? AND ? ORDER BY created_at`+span.direction()+` LIMIT 1) AS created_at FROM (?) g
) SELECT queue, state, created_at FROM heads WHERE created_at IS NOT NULL`, span.From, span.To, everyGroup(states))
}

// storedGroups selects queue and state of at least the groups that have a message in an indexed table.
func (s Store) storedGroups(t tables.Table) tables.Fragment {
	if s.db.SkipsGroups() {
		return tables.SQL("SELECT queue, state" + t.From(s.db, tables.ByGroup) + " GROUP BY queue, state")
	}
	return everyGroup(t.Holds(spec.States()))
}

// everyGroup selects queue and state for each queue that was ever declared.
func everyGroup(states []spec.State) tables.Fragment {
	rows := slice.Map(states, func(state spec.State) tables.Fragment { return tables.SQL("SELECT ? AS state", state) })
	return tables.SQL("SELECT q.queue, s.state FROM (SELECT name AS queue FROM rmq_catalog WHERE kind = ? UNION ALL SELECT '') q CROSS JOIN (?) s",
		dal.KindQueue, tables.UnionAll(rows))
}

// listedGroups selects queue and state of some groups. Servers are slow to plan a part for each, so the catalog gives the rows.
// Only the first shard has the catalog, so on Vitess it selects at least those that have a message in the table.
func (s Store) listedGroups(t tables.Table, groups []Group) tables.Fragment {
	if s.db.Sharded() {
		return tables.SQL("SELECT queue, state"+t.From(s.db, tables.ByGroup)+" WHERE queue IN (?) GROUP BY queue, state HAVING CONCAT(state) IN (?)",
			bun.List(slice.Map(groups, func(g Group) string { return g.Queue })), bun.List(slice.Map(groups, func(g Group) spec.State { return g.State })))
	}
	var parts []tables.Fragment
	queues := map[spec.State][]string{}
	for _, g := range groups {
		if g.Queue == "" {
			parts = append(parts, tables.SQL("SELECT '' AS queue, ? AS state", g.State))
		} else {
			queues[g.State] = append(queues[g.State], g.Queue)
		}
	}
	for state, names := range queues {
		parts = append(parts, tables.SQL("SELECT name AS queue, ? AS state FROM rmq_catalog WHERE kind = ? AND name IN (?)", state, dal.KindQueue, bun.List(names)))
	}
	return tables.UnionAll(parts)
}

// talliesIn selects queue, state and tally, which stops at limit, of some groups of an indexed table.
func (s Store) talliesIn(t tables.Table, groups tables.Fragment, limit int) tables.Fragment {
	from := t.From(s.db, tables.ByGroup) + " WHERE s.queue = g.queue AND s.state = g.state"
	if s.db.SkipsGroups() {
		// MariaDB has no correlated derived table, so a group is counted only if it has no row at the limit.
		return tables.SQL("SELECT g.queue, g.state, COALESCE((SELECT ?"+from+" LIMIT 1 OFFSET ?), (SELECT COUNT(*)"+from+")) AS tally FROM (?) g",
			limit, limit-1, groups)
	}
	return tables.SQL("SELECT g.queue, g.state, (SELECT COUNT(*) FROM (SELECT 1"+from+" ORDER BY created_at LIMIT ?) part) AS tally FROM (?) g", limit, groups)
}

// newTallies is talliesIn for all groups of tables.NewWork.
func (s Store) newTallies(span Span) tables.Fragment {
	return tables.SQL("SELECT queue, state, COUNT(*) AS tally"+tables.NewWork.From(s.db, tables.ByAge)+" WHERE ? GROUP BY queue, state", span.where())
}

// among returns those of the groups that a table can hold.
func among(t tables.Table, groups []Group) []Group {
	return slices.DeleteFunc(slices.Clone(groups), func(g Group) bool { return !t.CanHold(g.State) })
}

// setOf returns the test for being one of the groups.
func setOf(groups []Group) func(Group) bool {
	set := make(map[Group]bool, len(groups))
	for _, g := range groups {
		set[g] = true
	}
	return func(g Group) bool { return set[g] }
}
