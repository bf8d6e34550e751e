package tables

import (
	"strings"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
)

// UnionAll joins some queries.
func UnionAll(parts []Fragment) Fragment {
	return SQL("?"+strings.Repeat(" UNION ALL ?", len(parts)-1), slice.Map(parts, func(part Fragment) any { return part })...)
}

// Fragment is a piece of a statement with its arguments. It can be an argument itself.
type Fragment = schema.QueryWithArgs

// SQL makes a Fragment.
func SQL(query string, args ...any) Fragment { return bun.SafeQuery(query, args...) }
