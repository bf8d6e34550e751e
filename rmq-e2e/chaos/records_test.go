package chaos_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-dal/daltest"
)

// The journal has a line for each transfer whose Transact returned, for each copy that an inbox turned away, and for each handler that hung.
const (
	committed  = "committed"
	rolledBack = "rolled-back"
	unknown    = "unknown"
	duplicate  = "duplicate"
	hung       = "hung"
)

// records is where the clients write: their database, and a journal file that outlasts kill -9.
type records struct {
	t       *testing.T
	db      *sql.DB
	journal *os.File
	unread  []byte

	told     map[string]string
	counts   map[string]int
	hung     map[string]bool
	discards map[delivery]time.Time
}

func newRecords(t *testing.T, url string) *records {
	journal, err := os.Create(filepath.Join(t.TempDir(), "journal"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, journal.Close()) })
	r := &records{
		t: t, db: daltest.Connect(t, url), journal: journal, told: map[string]string{}, counts: map[string]int{},
		hung: map[string]bool{}, discards: map[delivery]time.Time{},
	}
	r.db.SetMaxIdleConns(0) // the server restarts
	// Nothing keeps an effect from being written twice, except the inbox.
	for _, table := range []string{
		"transfers (name VARCHAR(64) PRIMARY KEY, route VARCHAR(16), account VARCHAR(64), number INT, made BIGINT)",
		"effects (position SERIAL PRIMARY KEY, queue VARCHAR(16), name VARCHAR(64), began BIGINT, made BIGINT)",
	} {
		_, err := r.db.ExecContext(t.Context(), "CREATE TABLE "+table)
		require.NoError(t, err)
	}
	return r
}

// count returns how many lines of a kind the journal has by now.
func (r *records) count(kind string) int {
	fresh, err := io.ReadAll(r.journal)
	require.NoError(r.t, err)
	r.unread = append(r.unread, fresh...)
	whole := bytes.LastIndexByte(r.unread, '\n') + 1
	for line := range strings.Lines(string(r.unread[:whole])) {
		kind, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if r.counts[kind]++; kind == hung {
			r.hung[name] = true
		} else if kind != duplicate {
			r.told[name] = kind
		}
	}
	r.unread = r.unread[whole:]
	return r.counts[kind]
}

func (r *records) history() history { return r.since(time.UnixMilli(0)) }

// since is the history of the transfers that were made from a moment on. It also has the later effects of earlier ones.
func (r *records) since(moment time.Time) history {
	r.count(committed)
	h := history{transfers: map[string]transfer{}, told: r.told, hung: r.hung, discards: r.discards}
	recent := fmt.Sprint(" WHERE made >= ", moment.UnixMilli())
	var name string
	var began, made int64
	var sent transfer
	eachRow(r.t, r.db, "SELECT name, route, account, number, made FROM transfers"+recent, []any{&name, &sent.route, &sent.key, &sent.number, &made}, func() {
		sent.at = time.UnixMilli(made)
		h.transfers[name] = sent
	})
	var queue string
	// Each node of a Galera cluster counts positions by itself.
	eachRow(r.t, r.db, "SELECT queue, name, began, made FROM effects"+recent+" ORDER BY made, position", []any{&queue, &name, &began, &made}, func() {
		h.effects = append(h.effects, effect{queue: queue, name: name, began: time.UnixMilli(began), at: time.UnixMilli(made)})
	})
	return h
}

func eachRow(t *testing.T, db *sql.DB, query string, into []any, scanned func()) {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), query)
	require.NoError(t, err)
	defer rows.Close()
	for rows.Next() {
		require.NoError(t, rows.Scan(into...))
		scanned()
	}
	require.NoError(t, rows.Err())
}

// note appends to the journal in one write, so that lines from several processes do not mix.
func note(journal *os.File, kind, name string) {
	if _, err := fmt.Fprintln(journal, kind, name); err != nil {
		panic(err)
	}
}
