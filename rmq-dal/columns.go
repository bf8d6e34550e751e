package dal

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

// column reads one column's values off the messages of a commit.
type column struct {
	name    string
	differs func(a, b *Message) bool
	values  func(rows []*row) database.Values
}

var (
	idColumn        = textColumn("id", func(m *Message) string { return m.ID })
	createdAtColumn = intColumn("created_at", func(m *Message) int64 { return m.CreatedAt })

	recordColumns = []column{
		idColumn, createdAtColumn,
		textColumn("topic", func(m *Message) string { return m.Topic }),
		textColumn("parent_id", func(m *Message) string { return m.ParentID }),
		textColumn("routing_key", func(m *Message) string { return m.RoutingKey }),
		textColumn("msg_key", func(m *Message) string { return m.Key }),
		textColumn("producer", func(m *Message) string { return m.Producer }),
		textColumn("content_type", func(m *Message) string { return m.ContentType }),
		textColumn("sender", func(m *Message) string { return m.Sender }),
		intColumn("size", func(m *Message) int64 { return int64(m.Size) }),
		intColumn("delay_ms", func(m *Message) int64 { return m.DelayMs }),
		intColumn("deliver_at", func(m *Message) int64 { return m.DeliverAt }),
		blobColumn("digest", func(m *Message) []byte { return m.Digest }),
		blobColumn("headers", func(m *Message) []byte { return m.Headers }),
		blobColumn("body", func(m *Message) []byte {
			if m.ParentID != "" {
				return nil
			}
			return m.Body
		}),
	}

	// changingColumns are what a transition can change in a status row, beside its version.
	changingColumns = []column{
		textColumn("state", func(m *Message) string { return string(m.State) }),
		textColumn("reason", func(m *Message) string { return m.Reason }),
		intColumn("step", func(m *Message) int64 { return int64(m.Step) }),
		textColumn("partition_name", (*Message).storedPartition),
		intColumn("due_at", func(m *Message) int64 { return m.DueAt }),
		intColumn("flags", func(m *Message) int64 { return int64(m.Flags) }),
		intColumn("attempts", func(m *Message) int64 { return int64(m.Attempts) }),
		intColumn("delivery", func(m *Message) int64 { return m.Delivery }),
		intColumn("checks", func(m *Message) int64 { return int64(m.Checks) }),
		intColumn("confirmed_at", func(m *Message) int64 { return m.ConfirmedAt }),
		intColumn("leased_at", func(m *Message) int64 { return m.LeasedAt }),
		intColumn("changed_at", func(m *Message) int64 { return m.ChangedAt }),
		textColumn("previous_id", func(m *Message) string { return m.PreviousID }),
		textColumn("next_id", func(m *Message) string { return m.NextID }),
		textColumn("routes", func(m *Message) string { return m.Routes }),
		intColumn("seq", func(m *Message) int64 { return m.Seq }),
		textColumn("decider", func(m *Message) string { return m.Decider }),
		textColumn("acknowledger", func(m *Message) string { return m.Acknowledger }),
		jsonColumn("holder", func(m *Message) Holder { return m.Holder }),
		jsonColumn("repairs", func(m *Message) Repairs { return m.Repairs }),
	}

	statusColumns = slices.Concat([]column{
		idColumn, createdAtColumn,
		intColumn("version", func(m *Message) int64 { return m.Version }),
		textColumn("queue", func(m *Message) string { return m.Queue }),
		textColumn("topic", func(m *Message) string { // with the queue, it gives the destination
			if m.Queue != "" {
				return ""
			}
			return m.Topic
		}),
	}, changingColumns)
)

func textColumn(name string, get func(*Message) string) column {
	return column{name, func(a, b *Message) bool { return get(a) != get(b) }, func(rows []*row) database.Values {
		return database.Texts(slice.Map(rows, func(r *row) string { return get(r.After) }))
	}}
}

func intColumn(name string, get func(*Message) int64) column {
	return column{name, func(a, b *Message) bool { return get(a) != get(b) }, func(rows []*row) database.Values {
		return database.Ints(slice.Map(rows, func(r *row) int64 { return get(r.After) }))
	}}
}

func blobColumn(name string, get func(*Message) []byte) column {
	return column{name, func(a, b *Message) bool { return !bytes.Equal(get(a), get(b)) }, func(rows []*row) database.Values {
		return database.Blobs(slice.Map(rows, func(r *row) []byte { return get(r.After) }))
	}}
}

// jsonColumn stores the zero value as NULL.
func jsonColumn[T Holder | Repairs](name string, get func(*Message) T) column {
	return column{name, func(a, b *Message) bool { return get(a) != get(b) }, func(rows []*row) database.Values {
		return database.Blobs(slice.Map(rows, func(r *row) (encoded []byte) {
			if value := get(r.After); value != *new(T) {
				encoded, _ = json.Marshal(value) // strings and numbers always encode
			}
			return encoded
		}))
	}}
}

// scanJSON reads what jsonColumn has stored.
func scanJSON[T Holder | Repairs](into *T, value any) error {
	*into = *new(T)
	if encoded, _ := value.([]byte); len(encoded) > 0 {
		return json.Unmarshal(encoded, into)
	}
	return nil
}

// differing returns the values of the columns in which some row differs from what would be stored without them.
func differing(columns []column, rows []*row, without func(*row) *Message) []database.Column {
	values := make([]database.Column, 0, len(columns))
	for _, c := range columns {
		if slices.ContainsFunc(rows, func(r *row) bool { return c.differs(r.After, without(r)) }) {
			values = append(values, database.Column{Name: c.name, Values: c.values(rows)})
		}
	}
	return values
}

// inlineBody is the largest body that is read along with its row.
const inlineBody = 4 << 10

// messageColumns selects whole messages from s and r, without their large bodies.
var messageColumns = func() string {
	var names []string
	for _, c := range statusColumns {
		if c.name != "topic" {
			names = append(names, "s."+c.name)
		}
	}
	for _, c := range recordColumns {
		if c.name != "body" && !slices.Contains(names, "s."+c.name) {
			names = append(names, "r."+c.name)
		}
	}
	return strings.Join(names, ", ") + ", CASE WHEN r.size <= " + strconv.Itoa(inlineBody) + " THEN r.body END AS body"
}()
