package budget_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-runtime/budget"
)

func TestOnlyTheSlowestTransfersBeyondHalfTheBudgetAreCut(t *testing.T) {
	const size, atOnce = 100, -time.Nanosecond
	b := budget.New(size)
	var interrupted []string
	begin := func(name string, slowAfter time.Duration, moved int) *budget.Share {
		share := b.NewShare()
		share.Begin(slowAfter, func() { interrupted = append(interrupted, name) })
		require.True(t, share.Grow(25, size))
		share.Moved(moved)
		return share
	}
	prompt, moving, stalled := begin("prompt", time.Hour, 0), begin("moving", atOnce, 10), begin("stalled", atOnce, 0)
	other := begin("other", atOnce, 10)
	require.Empty(t, interrupted, "nobody has needed the bytes")

	newcomer := b.NewShare()
	require.True(t, newcomer.Grow(25, size))
	require.False(t, newcomer.Grow(26, size))
	require.Equal(t, []string{"stalled"}, interrupted)
	require.True(t, stalled.End())
	for _, share := range []*budget.Share{prompt, moving, stalled, other, newcomer} {
		require.False(t, share.End())
		share.Release()
	}
	require.Zero(t, b.Used())
}
