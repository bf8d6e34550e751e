package admin

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/lists"
	"github.com/reliable-message/rmq/rmq-service/internal/browse"
)

// Any position survives its cursor, and any other text is refused or gives an id that is safe to query.
func FuzzCursor(f *testing.F) {
	f.Add(int64(1700000000000), "order 1 ")
	f.Add(int64(-1), "MSAA")
	f.Fuzz(func(t *testing.T, at int64, text string) {
		if position, err := parseCursor(text); err != nil {
			require.ErrorIs(t, err, spec.Invalid)
		} else {
			require.NoError(t, spec.ValidateLine("id", position.ID, spec.MaxID))
		}
		if want := (lists.Position{CreatedAt: at, ID: text}); spec.ValidateID(text) == nil {
			got, err := parseCursor(nextCursor(browse.Page{More: true, Next: want}))
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	})
}
