package dal

import (
	"context"
	"strings"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"
)

// Pieces that statements of all kinds share.

func unionAll(parts []fragment) fragment {
	return sqlf("?"+strings.Repeat(" UNION ALL ?", len(parts)-1), each(parts, func(part fragment) any { return part })...)
}

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// fragment is a piece of a statement with its arguments. It can be an argument itself.
type fragment = schema.QueryWithArgs

func sqlf(query string, args ...any) fragment { return bun.SafeQuery(query, args...) }

// exec runs one write, again for as long as it loses to others, and reports whether it changed a row.
func (s *Store) exec(ctx context.Context, query string, args ...any) (changed bool, err error) {
	err = s.retryContended(ctx, func() error {
		result, err := s.db.ExecContext(ctx, query, args...)
		if err != nil {
			return err
		}
		rows, err := result.RowsAffected()
		changed = rows > 0
		return err
	})
	return changed, err
}
