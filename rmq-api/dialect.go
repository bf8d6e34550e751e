package rmq

import (
	"strconv"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
)

// Dialect names the kind of the caller's database. Any database/sql driver for it will do.
type Dialect string

// The dialects. MySQL also stands for MariaDB.
const (
	Postgres Dialect = "postgres"
	MySQL    Dialect = "mysql"
	SQLite   Dialect = "sqlite"
)

// DDL returns the statements that create the tables of [Barrier], [Outbox] and [Inbox], for your own
// migrations. A helper that finds its table needs no right to create one.
func (d Dialect) DDL() string {
	var statements []string
	for _, t := range []table{d.markerTable(), d.tagTable(), d.outboxTable(), d.leaseTable(), d.inboxTable()} {
		statements = append(statements, t.ddl...)
	}
	return strings.Join(statements, ";\n\n") + ";\n"
}

// choose returns the one of three texts that is written for d.
func (d Dialect) choose(postgres, mysql, sqlite string) string {
	switch d {
	case Postgres:
		return postgres
	case MySQL:
		return mysql
	default:
		return sqlite
	}
}

// bind rewrites the placeholders of a statement that is written with question marks.
func (d Dialect) bind(query string) string {
	if d != Postgres {
		return query
	}
	var out strings.Builder
	for i, part := range strings.Split(query, "?") {
		if i > 0 {
			out.WriteString("$" + strconv.Itoa(i))
		}
		out.WriteString(part)
	}
	return out.String()
}

// insertIfNew returns an insert that changes no row if the key exists, and waits for an open
// transaction that holds the key. MySQL's upsert will not do: its row count depends on a driver setting.
func (d Dialect) insertIfNew(into string) string {
	if d == MySQL {
		return "INSERT IGNORE INTO " + into
	}
	return d.bind("INSERT INTO " + into + " ON CONFLICT DO NOTHING")
}

// inTransactionOnly wraps the value of a NOT NULL column, so that MariaDB refuses the row once it has ended the
// transaction, and would commit the row by itself. MySQL has no such variable, and skips the comments.
func (d Dialect) inTransactionOnly(value string) string {
	return d.choose(value, "/*M! IF(@@in_transaction, */ "+value+" /*M! , NULL) */", value)
}

// byKey makes a query walk the primary key. Left to itself, MySQL may scan or sort the whole table.
func (d Dialect) byKey() string { return d.choose("", " FORCE INDEX (PRIMARY)", "") }

// byAge makes a query walk a deduplication table's index by age. The primary key also starts with the owner, and would read all its rows.
func (d Dialect) byAge(name string) string {
	return name + d.choose("", " FORCE INDEX ("+name+"_age)", " INDEXED BY "+name+"_age")
}

// deleteByKey starts a delete that locks only the rows that it names, and so never waits for an open transaction's.
func (d Dialect) deleteByKey(name string) string {
	return "DELETE " + d.choose("", name+" ", "") + "FROM " + name + d.byKey()
}

// placeholders returns a parenthesised list of n.
func placeholders(n int) string { return "(?" + strings.Repeat(", ?", n-1) + ")" }

// condition is a WHERE clause with question marks, and its arguments.
type condition struct {
	sql  string
	args []any
}

func where(sql string, args ...any) condition { return condition{sql, args} }

func (c condition) and(other condition) condition {
	return condition{c.sql + " AND " + other.sql, append(c.args[:len(c.args):len(c.args)], other.args...)}
}

// among returns the condition that a column holds one of some texts, which have no line break.
// On PostgreSQL the statement is the same for any number of them, so that it is prepared once.
func (d Dialect) among(column string, texts []string) condition {
	if d == Postgres {
		return where(column+" = ANY("+textLines+")", strings.Join(texts, "\n"))
	}
	return where(column+" IN "+placeholders(len(texts)), slice.Map(texts, func(text string) any { return text })...)
}

// textLines makes a PostgreSQL array of the lines of a parameter.
const textLines = "string_to_array(?, chr(10))"
