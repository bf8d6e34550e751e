package dal

import (
	"strings"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
)

// Pieces that statements of all kinds share.

func unionAll(parts []fragment) fragment {
	return sqlf("?"+strings.Repeat(" UNION ALL ?", len(parts)-1), slice.Map(parts, func(part fragment) any { return part })...)
}

// fragment is a piece of a statement with its arguments. It can be an argument itself.
type fragment = schema.QueryWithArgs

func sqlf(query string, args ...any) fragment { return bun.SafeQuery(query, args...) }
