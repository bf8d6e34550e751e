package chart_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-cms/internal/chart"
)

func TestAxisEndsOnARoundNumberThatHoldsEveryValue(t *testing.T) {
	for most, want := range map[int64]int64{0: 2, 2: 2, 3: 4, 7: 10, 11: 20, 601: 1000, 1_200_000: 2_000_000} {
		require.Equal(t, want, chart.Ceiling([]int64{0}, []int64{most, 0}), "most %d", most)
	}
}

func TestLargerValuesAreDrawnHigher(t *testing.T) {
	require.Equal(t, "M0 100L1 75L2 0", chart.Line([]int64{0, 1, 4}, 4))
	require.Equal(t, "M0 100L1 75L2 0V100H0Z", chart.Area([]int64{0, 1, 4}, 4))
	require.Equal(t, "0 0 2 100", chart.ViewBox(3))
	require.Empty(t, chart.Area(nil, 2))
}

func TestLastSegmentStaysInPlace(t *testing.T) {
	require.Equal(t, "M1 50L2 0", chart.Last([]int64{0, 5, 10}, 10))
	require.Empty(t, chart.Last(nil, 10))
}
