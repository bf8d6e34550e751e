package dal_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

// Only on Vitess can the messages be gone before the purge's note shows.
func TestKeptFromWaitsForAPurgeOnlyIfItsCommitCanShowInParts(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		r.must(sendOp("done", "q"), op(dal.Ack, "done"))
		places := []dal.Place{r.row("done").Place()}
		r.advance(24 * time.Hour)
		require.Equal(t, 1, r.purge())

		require.NoError(t, r.DB().InTx(t.Context(), func(ctx context.Context, tx bun.Tx) error {
			if _, err := tx.ExecContext(ctx, "UPDATE rmq_purged SET created_at = 41 WHERE created_at > 0"); err != nil {
				return err
			}
			if r.Sharded() {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, 2*time.Second)
				defer cancel()
			}
			_, err := r.KeptFrom(ctx, places)
			require.Equal(t, r.Sharded(), err != nil, err)
			return nil
		}))
		keptFrom, err := r.KeptFrom(t.Context(), places)
		require.NoError(t, err)
		require.EqualValues(t, 42, keptFrom[places[0]])
	})
}
