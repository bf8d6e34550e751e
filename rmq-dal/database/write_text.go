package database

import (
	"iter"

	"github.com/uptrace/bun/schema"
)

// This file spells writes for the databases that have no arrays.

const (
	// statementBytes keeps a packet, whose content is in hex, below MariaDB's default limit of 16 MiB.
	statementBytes = 2 << 20
	// caseRows bounds an UPDATE or a DELETE, in which each row walks through the others to find its values.
	caseRows = 100
)

// statement is valid until the next one is made.
type statement struct {
	text []byte
	args []any
	// mustChange, if set, is the number of rows that shows that all had their versions.
	mustChange int
}

// asText returns the statements of some writes. Bytes that are longer than largestLiteral go as parameters.
func asText(db *DB, writes []Write, largestLiteral int) iter.Seq[*statement] {
	return func(yield func(*statement) bool) {
		b := &textBuilder{dialect: db.Writes.Dialect(), db: db, largestLiteral: largestLiteral}
		for i := range writes {
			for w, row, more := &writes[i], 0, true; more; {
				b.statement = statement{text: b.text[:0]}
				if w.Verb == Insert {
					row = b.insert(w, row)
					more = row < w.Columns[0].Values.len()
				} else {
					row = b.change(w, row)
					more = row < len(w.IDs)
				}
				if !yield(&b.statement) {
					return
				}
			}
		}
	}
}

type textBuilder struct {
	statement
	dialect        schema.Dialect
	db             *DB
	largestLiteral int
}

// insert spells a statement for the rows from one on, and returns the first that it left out.
func (b *textBuilder) insert(w *Write, row int) int {
	b.add("INSERT INTO ", w.Table, " (", columnNames(w.Columns), ") VALUES ")
	for size := 0; row < w.Columns[0].Values.len() && len(b.text)+size < statementBytes; row++ {
		b.add("(")
		for _, c := range w.Columns {
			if blobs, _ := c.Values.(Blobs); blobs != nil && len(blobs[row]) > b.largestLiteral {
				b.args, size = append(b.args, blobs[row]), size+len(blobs[row])
				b.add("?")
			} else {
				b.literal(c.Values, row)
			}
			b.add(",")
		}
		b.endList("),")
	}
	b.endList("")
	return row
}

// change is insert for an UPDATE or a DELETE.
func (b *textBuilder) change(w *Write, from int) (to int) {
	to = min(from+caseRows, len(w.IDs))
	if w.Verb == Delete {
		b.add(b.db.DeleteByKey(w.Table))
	} else {
		b.add("UPDATE ", w.Table, " AS s", b.db.UseIndex("PRIMARY"), " SET ")
		for _, c := range w.Columns {
			b.add(c.assignment())
			b.valueByID(w.IDs, c.Values, from, to)
			b.add(",")
		}
		b.endList("")
	}
	b.add(" WHERE id IN (")
	for row := from; row < to; row++ {
		b.literal(w.IDs, row)
		b.add(",")
	}
	b.endList(")")
	if w.Versions != nil {
		b.add(" AND version = ")
		b.valueByID(w.IDs, w.Versions, from, to)
		b.mustChange = to - from
	}
	return to
}

// valueByID spells the expression that gives each row its value.
func (b *textBuilder) valueByID(ids Texts, values Values, from, to int) {
	if values.shared(from, to) {
		b.literal(values, from)
		return
	}
	b.add("CASE id")
	for row := from; row < to; row++ {
		b.add(" WHEN ")
		b.literal(ids, row)
		b.add(" THEN ")
		b.literal(values, row)
	}
	b.add(" END")
}

func (b *textBuilder) add(parts ...string) {
	for _, part := range parts {
		b.text = append(b.text, part...)
	}
}

func (b *textBuilder) literal(values Values, row int) {
	b.text = values.appendLiteral(b.dialect, b.text, row)
}

// endList replaces the comma after a list's last item.
func (b *textBuilder) endList(end string) { b.text = append(b.text[:len(b.text)-1], end...) }
