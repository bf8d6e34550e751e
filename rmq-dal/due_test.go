package dal

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSlowScanIsNotRepeatedAndItsShortcutHidesNothing(t *testing.T) {
	t.Parallel()
	var scans dueScans
	var starts []int64
	next := func(due int64, takes time.Duration) {
		found, err := scans.run(scanKey{step: StepDeliver, partition: "q"}, func(from int64) ([]*Message, error) {
			time.Sleep(takes)
			if starts = append(starts, from); due < from {
				return nil, nil
			}
			return []*Message{{DueAt: due}}, nil
		})
		require.NoError(t, err)
		require.Len(t, found, 1)
	}
	synctest.Test(t, func(*testing.T) {
		next(100, time.Second)
		next(200, 0)
		next(300, 0)
		next(50, time.Second) // a late commit
		next(400, 0)
		time.Sleep(20 * time.Second)
		next(500, 0)
		next(600, 0)
	})
	require.Equal(t, []int64{0, 100, 200, 300, 0, 50, 0, 0}, starts)
}
