package harness

// This file holds all that the tests know of RMQ's own tables.

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-dal/stats"
)

// statuses has a row for each message.
const statuses = `(SELECT id, queue, state, reason FROM rmq_new_work UNION ALL SELECT id, queue, state, reason FROM rmq_work
	UNION ALL SELECT id, queue, state, reason FROM rmq_finished) statuses`

// Tables reaches into a system's database, for what no call of the service shows or does.
type Tables struct {
	t   testing.TB
	url string
	db  *sql.DB
}

// Tables connects to the system's database until t ends.
func (s *System) Tables(t testing.TB) *Tables {
	return &Tables{t: t, url: s.DB, db: daltest.Connect(t, s.DB)}
}

// CountMessages counts all messages.
func (x *Tables) CountMessages() int { return x.count("rmq_records") }

// CountStored counts those of the messages that have not been purged.
func (x *Tables) CountStored(ids ...string) int {
	return x.count("rmq_records WHERE id IN " + quoted(ids...))
}

// CountInState counts a queue's messages that are in one of the states.
func (x *Tables) CountInState(queue string, states ...rmq.State) int {
	return x.count(statuses + " WHERE queue IN " + quoted(queue) + " AND state IN " + quoted(states...))
}

// HasUnfinished reports whether one of the queues has a message that is not finished. It reads no finished one.
func (x *Tables) HasUnfinished(queues ...string) bool {
	return x.count("(SELECT 1 AS one FROM rmq_new_work WHERE created_at > 0 AND queue IN "+quoted(queues...)+
		" UNION ALL SELECT 1 FROM rmq_work WHERE queue IN "+quoted(queues...)+" LIMIT 1) found") > 0
}

// CountEvents counts the timeline entries of one kind, over all messages.
func (x *Tables) CountEvents(kind string) int {
	return x.count("rmq_events WHERE kind IN " + quoted(kind))
}

// Unfinished describes each message that is neither done, cancelled, routed nor discarded, except those of some queues.
func (x *Tables) Unfinished(exceptQueues ...string) []string {
	return Column(x.t, x.db, "SELECT CONCAT(id, ' ', queue, ' ', state, ' ', COALESCE(reason, '')) FROM "+statuses+" WHERE state NOT IN "+
		quoted(rmq.Done, rmq.Cancelled, rmq.Routed, rmq.Discarded)+" AND queue NOT IN "+quoted(exceptQueues...))
}

// SecretHashes returns what is stored for every password, token and session.
func (x *Tables) SecretHashes() []string {
	return Column(x.t, x.db, "SELECT secret_hash FROM rmq_accounts UNION ALL SELECT hash FROM rmq_sessions")
}

// LockMessage holds the row that a change of the message must update, as a frozen replica would. SQLite has no row locks.
func (x *Tables) LockMessage(id string) (unlock func()) {
	x.t.Helper()
	tx, err := x.db.BeginTx(x.t.Context(), nil)
	require.NoError(x.t, err)
	require.True(x.t, x.lock(tx, id, ""), "message %s is not unfinished", id)
	return func() { require.NoError(x.t, tx.Rollback()) }
}

// IsLocked reports whether a transaction holds the row of an unfinished message.
func (x *Tables) IsLocked(id string) bool {
	x.t.Helper()
	return !x.lock(x.db, id, " SKIP LOCKED")
}

// lock looks in the tables in the order in which a row passes them.
func (x *Tables) lock(db querier, id, option string) bool {
	x.t.Helper()
	return slices.ContainsFunc([]string{"rmq_new_work", "rmq_work"}, func(table string) bool {
		err := db.QueryRowContext(x.t.Context(), "SELECT 1 FROM "+table+" WHERE id IN "+quoted(id)+" FOR UPDATE"+option).Scan(new(int))
		if !errors.Is(err, sql.ErrNoRows) {
			require.NoError(x.t, err)
		}
		return err == nil
	})
}

type querier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// LoseMessage deletes a message behind RMQ's back.
func (x *Tables) LoseMessage(id string) {
	for _, table := range []string{"rmq_records", "rmq_new_work", "rmq_work", "rmq_finished"} {
		x.exec("DELETE FROM " + table + " WHERE id IN " + quoted(id))
	}
}

// CloneMessage stores count copies of a dead message, under the ids 1 to count. It needs PostgreSQL.
func (x *Tables) CloneMessage(id string, count int) {
	for _, table := range []string{"rmq_records", "rmq_work"} {
		x.exec(fmt.Sprintf(`INSERT INTO %s SELECT (jsonb_populate_record(m, jsonb_build_object('id', n::text))).*
			FROM %[1]s m, generate_series(1, %d) n WHERE m.id IN %s`, table, count, quoted(id)))
	}
}

// RefuseAuditEntries makes every entry of the audit log fail.
func (x *Tables) RefuseAuditEntries() { x.exec("ALTER TABLE rmq_audit RENAME TO rmq_no_audit") }

// DeleteTimelines deletes all events, as the purge of their messages does.
func (x *Tables) DeleteTimelines() { x.exec("DELETE FROM rmq_events") }

// RefuseBodies makes the database refuse every statement that carries a message's body.
func (x *Tables) RefuseBodies() { x.exec("ALTER TABLE rmq_records RENAME TO rmq_gone") }

// AddActivity adds counts to the charts, also for minutes that are past.
func (x *Tables) AddActivity(counts []*stats.Activity) {
	x.t.Helper()
	store, err := dal.Open(x.t.Context(), dal.Config{URL: x.url})
	require.NoError(x.t, err)
	require.NoError(x.t, errors.Join(stats.New(store.DB()).AddActivity(x.t.Context(), counts), store.Close()))
}

// AgeReports moves the relays' last reports and the service's start into the past, as if that much time had passed.
func (x *Tables) AgeReports(by time.Duration) {
	x.exec(fmt.Sprintf("UPDATE rmq_reported_relays SET heard_at = heard_at - (%d)", by.Milliseconds()))
	x.exec(fmt.Sprintf("UPDATE rmq_meta SET value = value - (%d) WHERE name = 'service_started'", by.Milliseconds()))
}

func (x *Tables) count(from string) (n int) {
	x.t.Helper()
	require.NoError(x.t, x.db.QueryRowContext(x.t.Context(), "SELECT COUNT(*) FROM "+from).Scan(&n))
	return n
}

func (x *Tables) exec(statement string) {
	x.t.Helper()
	_, err := x.db.ExecContext(x.t.Context(), statement)
	require.NoError(x.t, err)
}

// quoted writes a list for IN. The values are the test's own, and hold no quote.
func quoted[Text ~string](values ...Text) string {
	texts := slice.Map(values, func(value Text) string { return "'" + string(value) + "'" })
	return "(" + strings.Join(texts, ", ") + ")"
}
