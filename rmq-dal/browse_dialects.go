package dal

import (
	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// browsing is the part of a dialect that visits many groups without reading all their messages.
type browsing interface {
	// heads selects queue, state and created_at, the first in the span, of each group that has one.
	heads(states []spec.State, span Span) fragment
	// storedGroups selects queue and state of at least the groups that have a message.
	storedGroups() fragment
	// tallies selects queue, state and tally, which stops at limit, of each of the groups.
	tallies(groups fragment, limit int) fragment
}

func (postgres) heads(states []spec.State, span Span) fragment { return probedHeads(states, span) }
func (postgres) storedGroups() fragment                        { return everyGroup(spec.States()) }
func (postgres) tallies(groups fragment, limit int) fragment   { return probedTallies(groups, limit) }

func (sqlite) heads(states []spec.State, span Span) fragment { return probedHeads(states, span) }
func (sqlite) storedGroups() fragment                        { return everyGroup(spec.States()) }
func (sqlite) tallies(groups fragment, limit int) fragment   { return probedTallies(groups, limit) }

// probedHeads asks the index once for each queue and state.
func probedHeads(states []spec.State, span Span) fragment {
	return sqlf(`WITH heads AS MATERIALIZED (
	SELECT g.queue, g.state, (SELECT created_at FROM rmq_messages m WHERE m.queue = g.queue AND m.state = g.state
		AND created_at BETWEEN ? AND ? ORDER BY created_at`+span.direction()+` LIMIT 1) AS created_at FROM (?) g
) SELECT queue, state, created_at FROM heads WHERE created_at IS NOT NULL`, span.From, span.To, everyGroup(states))
}

// everyGroup selects queue and state for each queue that was ever declared.
func everyGroup(states []spec.State) fragment {
	rows := slice.Map(states, func(state spec.State) fragment { return sqlf("SELECT ? AS state", state) })
	return sqlf("SELECT q.queue, s.state FROM (SELECT name AS queue FROM rmq_catalog WHERE kind = ? UNION ALL SELECT '') q CROSS JOIN (?) s",
		KindQueue, unionAll(rows))
}

// listedGroups selects queue and state of some groups. Servers are slow to plan a part for each, so the catalog gives the rows.
func listedGroups(groups []Group) fragment {
	var parts []fragment
	queues := map[spec.State][]string{}
	for _, g := range groups {
		if g.Queue == "" {
			parts = append(parts, sqlf("SELECT '' AS queue, ? AS state", g.State))
		} else {
			queues[g.State] = append(queues[g.State], g.Queue)
		}
	}
	for state, names := range queues {
		parts = append(parts, sqlf("SELECT name AS queue, ? AS state FROM rmq_catalog WHERE kind = ? AND name IN (?)", state, KindQueue, bun.List(names)))
	}
	return unionAll(parts)
}

func probedTallies(groups fragment, limit int) fragment {
	return sqlf(`SELECT g.queue, g.state, (SELECT COUNT(*) FROM (SELECT 1 FROM rmq_messages m
	WHERE m.queue = g.queue AND m.state = g.state ORDER BY created_at LIMIT ?) part) AS tally FROM (?) g`, limit, groups)
}

// MySQL's correlated subqueries cannot seek to a time, but it hops from group to group by itself.
func (d mysql) heads(states []spec.State, span Span) fragment {
	first := "MAX"
	if span.OldestFirst {
		first = "MIN"
	}
	return sqlf("SELECT queue, state, "+first+"(created_at) AS created_at FROM rmq_messages"+d.useIndex(browseIndex)+
		" WHERE created_at BETWEEN ? AND ? GROUP BY queue, state HAVING CONCAT(state) IN (?)", span.From, span.To, bun.List(states))
}

func (d mysql) storedGroups() fragment {
	return sqlf("SELECT queue, state FROM rmq_messages" + d.useIndex(browseIndex) + " GROUP BY queue, state")
}

// MariaDB has no correlated derived table, so a group is counted only if it has no row at the limit.
func (d mysql) tallies(groups fragment, limit int) fragment {
	from := "FROM rmq_messages m" + d.useIndex(browseIndex) + " WHERE m.queue = g.queue AND m.state = g.state"
	return sqlf("SELECT g.queue, g.state, COALESCE((SELECT ? "+from+" LIMIT 1 OFFSET ?), (SELECT COUNT(*) "+from+")) AS tally FROM (?) g",
		limit, limit-1, groups)
}
