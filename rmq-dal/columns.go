package dal

import (
	"slices"
	"strconv"
	"strings"

	"github.com/uptrace/bun/schema"
)

// column reads one column's values off messages, for statements that write many rows.
type column struct {
	name         string
	postgresType string
	array        func(rows []*Message) any
	literal      func(d schema.Dialect, to []byte, m *Message) []byte
}

var (
	// updateColumns are the id, and then all that a transition can change.
	updateColumns = []column{
		textColumn("id", func(m *Message) string { return m.ID }),
		int64Column("version", func(m *Message) int64 { return m.Version }),
		textColumn("state", func(m *Message) string { return string(m.State) }),
		textColumn("reason", func(m *Message) string { return m.Reason }),
		int32Column("step", func(m *Message) int32 { return int32(m.Step) }),
		textColumn("lane", func(m *Message) string { return m.Partition }),
		int64Column("due_at", func(m *Message) int64 { return m.DueAt }),
		int32Column("flags", func(m *Message) int32 { return int32(m.Flags) }),
		int32Column("attempts", func(m *Message) int32 { return m.Attempts }),
		int64Column("delivery", func(m *Message) int64 { return m.Delivery }),
		int32Column("checks", func(m *Message) int32 { return m.Checks }),
		int64Column("confirmed_at", func(m *Message) int64 { return m.ConfirmedAt }),
		int64Column("leased_at", func(m *Message) int64 { return m.LeasedAt }),
		int64Column("changed_at", func(m *Message) int64 { return m.ChangedAt }),
		textColumn("ahead_id", func(m *Message) string { return m.PreviousID }),
		textColumn("behind_id", func(m *Message) string { return m.NextID }),
		textColumn("routes", func(m *Message) string { return m.Routes }),
		int64Column("seq", func(m *Message) int64 { return m.Seq }),
		bytesColumn("holder", func(m *Message) []byte { return m.Holder.encode() }),
	}
	// rowColumns are all but the body.
	rowColumns = slices.Concat(updateColumns, []column{
		textColumn("queue", func(m *Message) string { return m.Queue }),
		textColumn("topic", func(m *Message) string { return m.Topic }),
		textColumn("parent_id", func(m *Message) string { return m.ParentID }),
		textColumn("routing_key", func(m *Message) string { return m.RoutingKey }),
		textColumn("msg_key", func(m *Message) string { return m.Key }),
		textColumn("producer", func(m *Message) string { return m.Producer }),
		textColumn("content_type", func(m *Message) string { return m.ContentType }),
		int32Column("size", func(m *Message) int32 { return m.Size }),
		int64Column("delay_ms", func(m *Message) int64 { return m.DelayMs }),
		int64Column("deliver_at", func(m *Message) int64 { return m.DeliverAt }),
		int64Column("created_at", func(m *Message) int64 { return m.CreatedAt }),
		bytesColumn("digest", func(m *Message) []byte { return m.Digest }),
		bytesColumn("headers", func(m *Message) []byte { return m.Headers }),
	})
	allColumns = slices.Concat(rowColumns, []column{
		bytesColumn("body", func(m *Message) []byte {
			if m.ParentID != "" {
				return nil
			}
			return m.Body
		}),
	})
)

func newColumn[T any](name, postgresType string, get func(*Message) T, literal func(schema.Dialect, []byte, T) []byte) column {
	return column{
		name: name, postgresType: postgresType,
		array: func(rows []*Message) any {
			values := make([]T, len(rows))
			for i, m := range rows {
				values[i] = get(m)
			}
			return values
		},
		literal: func(d schema.Dialect, to []byte, m *Message) []byte { return literal(d, to, get(m)) },
	}
}

func textColumn(name string, get func(*Message) string) column {
	return newColumn(name, "text", get, schema.Dialect.AppendString)
}

func bytesColumn(name string, get func(*Message) []byte) column {
	return newColumn(name, "bytea", get, schema.Dialect.AppendBytes)
}

func int32Column(name string, get func(*Message) int32) column {
	return newColumn(name, "integer", get, appendInt)
}

func int64Column(name string, get func(*Message) int64) column {
	return newColumn(name, "bigint", get, appendInt)
}

func appendInt[T int32 | int64](_ schema.Dialect, to []byte, n T) []byte {
	return strconv.AppendInt(to, int64(n), 10)
}

func columnName(c column) string { return c.name }

func join(columns []column, text func(column) string) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = text(c)
	}
	return strings.Join(parts, ", ")
}

// assignments sets each changeable column from the row set v.
func assignments(prefix string) string {
	return join(updateColumns[1:], func(c column) string { return prefix + c.name + " = v." + c.name })
}

func appendLiterals(d schema.Dialect, to []byte, columns []column, m *Message) []byte {
	for i, c := range columns {
		if i > 0 {
			to = append(to, ',')
		}
		to = c.literal(d, to, m)
	}
	return to
}
