package rmq

import (
	"fmt"
	"strings"
)

// maxInline is the length up to which a value goes into a statement's text, where it takes twice the room.
const maxInline = 16 << 10

// inline writes a MySQL statement's arguments into its text, if all are small. Its driver would otherwise prepare, run
// and close the statement each time. Text becomes hexadecimal bytes, which no setting of the connection can change.
func (d Dialect) inline(query string, args []any) (string, []any) {
	if d != MySQL || len(args) == 0 {
		return query, args
	}
	text, rest := make([]byte, 0, 2*len(query)), query
	for _, arg := range args {
		var before string
		before, rest, _ = strings.Cut(rest, "?")
		text = append(text, before...)
		switch value := arg.(type) {
		case nil:
			text = append(text, "NULL"...)
		case int, int64:
			text = fmt.Appendf(text, "%d", value)
		case string:
			if len(value) > maxInline {
				return query, args
			}
			text = fmt.Appendf(text, "X'%x'", value)
		case []byte:
			if len(value) > maxInline {
				return query, args
			}
			text = fmt.Appendf(text, "X'%x'", value)
		default:
			return query, args
		}
	}
	return string(text) + rest, nil
}
