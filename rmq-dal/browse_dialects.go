package dal

import (
	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// browsing is the part of a dialect that visits every group without reading its messages.
type browsing interface {
	// heads selects queue, state and created_at, the first in the span, of each group that has one.
	heads(states []spec.State, span Span) fragment
	// tallies selects queue, state and tally, which stops at limit, of each group that has a message.
	tallies(states []spec.State, limit int) fragment
}

func (postgres) heads(states []spec.State, span Span) fragment   { return probedHeads(states, span) }
func (postgres) tallies(states []spec.State, limit int) fragment { return probedTallies(states, limit) }
func (sqlite) heads(states []spec.State, span Span) fragment     { return probedHeads(states, span) }
func (sqlite) tallies(states []spec.State, limit int) fragment   { return probedTallies(states, limit) }

// MySQL's correlated subqueries cannot seek to a time, but it hops from group to group by itself.
func (d mysql) heads(states []spec.State, span Span) fragment {
	first := "MAX"
	if span.OldestFirst {
		first = "MIN"
	}
	return sqlf("SELECT queue, state, "+first+"(created_at) AS created_at FROM rmq_messages"+d.useIndex(browseIndex)+
		" WHERE created_at BETWEEN ? AND ? GROUP BY queue, state HAVING CONCAT(state) IN (?)", span.From, span.To, bun.List(states))
}

// MariaDB has no correlated derived table, so a group is counted only if it has no row at the limit.
func (d mysql) tallies(states []spec.State, limit int) fragment {
	from := "FROM rmq_messages m" + d.useIndex(browseIndex) + " WHERE m.queue = g.queue AND m.state = g.state"
	return sqlf("SELECT g.queue, g.state, COALESCE((SELECT ? "+from+" LIMIT 1 OFFSET ?), (SELECT COUNT(*) "+from+")) AS tally"+
		" FROM (SELECT queue, state FROM rmq_messages"+d.useIndex(browseIndex)+" GROUP BY queue, state) g WHERE CONCAT(g.state) IN (?)",
		limit, limit-1, bun.List(states))
}
