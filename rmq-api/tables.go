package rmq

import (
	"fmt"
	"strings"
)

// table is one of the helpers' tables, with the statements that create it.
type table struct {
	name string
	ddl  []string
}

// column returns a column's definition, or nothing if the table has no such column.
func (t table) column(name string) string {
	for line := range strings.Lines(t.ddl[0]) {
		if strings.HasPrefix(line, "  "+name+" ") {
			return strings.Trim(line, " ,\n")
		}
	}
	return ""
}

// newTable fills in the column types. {id} is text that compares byte for byte, whatever the collation.
func (d Dialect) newTable(name, columns string, indexes ...index) table {
	create := "CREATE TABLE IF NOT EXISTS " + name + " (\n" + strings.NewReplacer(
		"{id}", d.choose(`TEXT COLLATE "C"`, "VARBINARY(128)", "TEXT"),
		"{text}", d.choose("TEXT", "BLOB", "TEXT"),
		"{bytes}", d.choose("BYTEA", "LONGBLOB", "BLOB"),
		// The numbers are never used twice, even after the newest row is deleted.
		"{serial}", d.choose("BIGSERIAL PRIMARY KEY", "BIGINT AUTO_INCREMENT PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT"),
		"{random}", d.choose("gen_random_uuid()::text", "(UUID())", "(lower(hex(randomblob(16))))"),
	).Replace(columns)
	if d == MySQL {
		for _, ix := range indexes {
			create += fmt.Sprintf(",\n  KEY %s_%s (%s)", name, ix.name, ix.columns)
		}
		return table{name, []string{create + "\n) ENGINE=InnoDB"}}
	}
	t := table{name, []string{create + "\n)" + d.choose("", "", withoutRowID(columns))}}
	for _, ix := range indexes {
		t.ddl = append(t.ddl, fmt.Sprintf("CREATE INDEX IF NOT EXISTS %[1]s_%s ON %[1]s (%[3]s)%s", name, ix.name, ix.columns, ix.where))
	}
	return t
}

type index struct{ name, columns, where string }

// withoutRowID spares SQLite a second tree for a table whose key is not a number.
func withoutRowID(columns string) string {
	if strings.Contains(columns, "{serial}") {
		return ""
	}
	return " WITHOUT ROWID"
}

func (d Dialect) markerTable() table {
	return d.newTable("rmq_barrier", `  owner {id} NOT NULL,
  id {id} NOT NULL,
  committed SMALLINT NOT NULL,
  written_at BIGINT NOT NULL,
  PRIMARY KEY (owner, id)`, index{name: "age", columns: "owner, written_at, id"})
}

func (d Dialect) tagTable() table {
	return d.newTable("rmq_barrier_tag", `  id SMALLINT PRIMARY KEY,
  tag {id} NOT NULL`)
}

func (d Dialect) inboxTable() table {
	return d.newTable("rmq_inbox", `  owner {id} NOT NULL,
  id {id} NOT NULL,
  written_at BIGINT NOT NULL,
  PRIMARY KEY (owner, id)`, index{name: "age", columns: "owner, written_at, id"})
}

func (d Dialect) outboxTable() table {
	return d.newTable("rmq_outbox", `  seq {serial},
  id {id} NOT NULL DEFAULT {random},
  queue {id} NOT NULL DEFAULT '',
  topic {id} NOT NULL DEFAULT '',
  msg_key {id} NOT NULL DEFAULT '',
  body {bytes} NOT NULL,
  routing_key {text},
  content_type {text},
  headers `+d.choose("TEXT", "MEDIUMBLOB", "TEXT")+`,
  delay_ms BIGINT,
  deliver_at BIGINT,
  parked_at BIGINT,
  reason {text}`, index{name: "parked", columns: d.choose("msg_key", "parked_at, msg_key", "msg_key"), where: " WHERE parked_at IS NOT NULL"})
}

func (d Dialect) leaseTable() table {
	return d.newTable("rmq_outbox_lease", `  id SMALLINT PRIMARY KEY,
  holder {id} NOT NULL,
  beat BIGINT NOT NULL`)
}
