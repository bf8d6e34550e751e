// Package migrations holds the store's schema as numbered SQL files, in a folder for each dialect.
//
// A released file never changes, and a test holds its checksum. To change the schema, add a file to each folder and
// an entry to All. Its statements must be safe to repeat, because MySQL commits each at once and a crash can come between two.
//
// Times are Unix milliseconds, and 0 when not set. Text compares byte for byte.
package migrations

import (
	"embed"
	"fmt"
	"strings"
)

//go:embed */*.sql
var files embed.FS

// Migration is one version of the schema.
type Migration struct {
	Version int
	// Breaking marks a schema that earlier releases cannot use. They run on any other.
	Breaking bool
	// Copy, if set, makes the statements run once for each batch of messages, whose ids lie after ?0 and up to ?1.
	Copy *Copy
}

// Copy names two tables with a row for each message. The highest id in To is how far the copy has got.
type Copy struct{ From, To string }

// All lists the migrations in order. Version 0, which makes the table that records the others, is not among them.
func All() []Migration {
	return []Migration{
		{Version: 1},
		{Version: 2, Breaking: true},
		{Version: 3, Copy: &Copy{From: "rmq_format1_messages", To: "rmq_records"}},
		{Version: 4},
		{Version: 5},
		{Version: 6},
		{Version: 7},
	}
}

// Statements returns the SQL of a migration. In its file, a semicolon and an empty line end a statement.
func (m Migration) Statements(dialect string) ([]string, error) {
	text, err := files.ReadFile(fmt.Sprintf("%s/%d.sql", dialect, m.Version))
	return strings.Split(strings.TrimSuffix(string(text), ";\n"), ";\n\n"), err
}
