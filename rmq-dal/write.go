package dal

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-dal/database"
)

// statementBytes keeps a statement, whose content is in hex, below MariaDB's default packet limit of 16 MiB.
const statementBytes = 2 << 20

// messageWrites is a plan's changes to rmq_messages, each list sorted by id so that commits lock in one order.
type messageWrites struct {
	revision         int64
	inserts, updates []*Message
	// oldVersions guards updates.
	oldVersions []int64
}

// write stores a plan. The messages go last, because their guard keeps settings from changing until the commit.
func (t *transaction) write(ctx context.Context, p *plan) ([]Change, error) {
	changes := make([]Change, 0, len(p.order))
	changed := slices.DeleteFunc(p.order, func(r *row) bool { return !r.changed() })
	for _, r := range changed {
		r.DiscardCount, r.Takeable = p.discardCount, p.takeable(r.After)
		changes = append(changes, r.Change)
	}
	slices.SortFunc(changed, func(a, b *row) int { return strings.Compare(a.id, b.id) })
	w := &messageWrites{revision: p.catalog.Revision}
	for _, r := range changed {
		if r.Before == nil {
			w.inserts = append(w.inserts, r.After)
		} else {
			w.updates, w.oldVersions = append(w.updates, r.After), append(w.oldVersions, r.Before.Version)
		}
	}
	if err := t.writeLines(ctx, p.lines); err != nil {
		return nil, err
	}
	for events := range slices.Chunk(p.events, database.StatementRows) {
		tx, err := t.begin(ctx)
		if err != nil {
			return nil, err
		}
		if _, err := tx.NewInsert().Model(&events).Exec(ctx); err != nil {
			return nil, err
		}
	}
	if p.discardsACopy {
		if err := t.countDiscard(ctx); err != nil {
			return nil, err
		}
	}
	return changes, t.store.dialect.storeMessages(ctx, t, w)
}

func (t *transaction) writeLines(ctx context.Context, lines map[string]*line) error {
	var created, moved []*line
	var emptied []string
	for id, l := range lines {
		switch before := t.lines[id]; {
		case before == l.LastID:
		case before == "":
			created = append(created, l)
		case l.LastID == "":
			emptied = append(emptied, id)
		default:
			moved = append(moved, l)
		}
	}
	if len(created) > 0 {
		// A plain insert fails if another commit started the same line meanwhile.
		slices.SortFunc(created, func(a, b *line) int { return strings.Compare(a.ID, b.ID) })
		if _, err := t.tx.NewInsert().Model(&created).Exec(ctx); err != nil {
			return err
		}
	}
	if len(moved) > 0 {
		upsert := t.store.db.UpdateOnConflict(t.tx.NewInsert().Model(&moved), "id")
		if _, err := upsert.Set("last_id = " + t.store.db.Incoming("last_id")).Exec(ctx); err != nil {
			return err
		}
	}
	return t.store.deleteIn(ctx, t.tx, "rmq_lines", "id", emptied)
}

// storeAsText is storeMessages for databases without arrays. The dialect spells the update, given each row's values.
// A body of more than largestLiteral bytes goes as a parameter.
func storeAsText(ctx context.Context, t *transaction, w *messageWrites, shareLock string, largestLiteral int, update func(rows []string) string) error {
	tx, err := t.begin(ctx)
	if err != nil {
		return err
	}
	d := tx.Dialect()
	var text []byte
	var bodies []any
	for i, m := range w.inserts {
		if len(text) == 0 {
			text = append(text, "INSERT INTO rmq_messages ("+join(allColumns, columnName)+") VALUES ("...)
		} else {
			text = append(text, ",("...)
		}
		if len(m.Body) > largestLiteral && m.ParentID == "" {
			text, bodies = append(appendLiterals(d, text, rowColumns, m), ",?)"...), append(bodies, m.Body)
		} else {
			text = append(appendLiterals(d, text, allColumns, m), ')')
		}
		if len(text) >= statementBytes || i == len(w.inserts)-1 {
			if _, err := t.driver().ExecContext(ctx, string(text), bodies...); err != nil {
				return err
			}
			text, bodies = text[:0], nil
		}
	}
	var rows []string
	size := 0
	for i, m := range w.updates {
		text = appendLiterals(d, append(strconv.AppendInt(text[:0], w.oldVersions[i], 10), ','), updateColumns, m)
		// The bodies count too: SQLite rewrites each row whole, and keeps the old ones in memory until the statement ends.
		rows, size = append(rows, string(text)), size+len(text)+int(m.Size)
		if size < statementBytes && len(rows) < database.StatementRows && i < len(w.updates)-1 {
			continue
		}
		result, err := t.driver().ExecContext(ctx, update(rows))
		if err != nil {
			return err
		}
		if n, err := result.RowsAffected(); err != nil || n != int64(len(rows)) {
			return database.ErrStale
		}
		rows, size = rows[:0], 0
	}
	var revision int64
	if err := tx.NewRaw("SELECT value FROM rmq_meta WHERE name = ?"+shareLock, database.MetaRevision).Scan(ctx, &revision); err != nil {
		return err
	}
	if revision != w.revision {
		return database.ErrStale
	}
	return nil
}

// deleteIn deletes by the first column of the primary key. It locks no row but those.
func (s *Store) deleteIn(ctx context.Context, tx *bun.Tx, table, column string, values []string) error {
	if len(values) == 0 {
		return nil
	}
	from := "FROM " + table
	if hint := s.db.UseIndex("PRIMARY"); hint != "" {
		from = table + " " + from + hint // only this form of DELETE takes a hint
	}
	_, err := tx.ExecContext(ctx, "DELETE "+from+" WHERE "+column+" IN (?)", bun.List(values))
	return err
}
