package rmq

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAWindowGrowsOnlyOnceItMayHaveMadeTheBrokerWait(t *testing.T) {
	t.Parallel()
	const size, limit = 16, 2048
	for name, test := range map[string]struct {
		copies         int
		apart          time.Duration
		settled, grows bool
	}{
		"a trickle":                       {copies: 1000, apart: 100 * time.Millisecond, settled: true},
		"a burst that fits":               {copies: size - 1},
		"a burst that fills it":           {copies: size, grows: true},
		"acknowledgements on their way":   {copies: 2 * size, apart: 10 * time.Millisecond, settled: true, grows: true},
		"a trickle that is never settled": {copies: size, apart: time.Minute, grows: true},
	} {
		w, now, signalled := &window{size: size}, time.Now(), false
		for range test.copies {
			now = now.Add(test.apart)
			signalled = w.count(now) || signalled
			if test.settled {
				w.unacked.Add(-1)
			}
		}
		assert.Equal(t, test.grows, signalled, name)
		assert.Equal(t, test.grows, !w.suits(limit, int(w.unacked.Load()), size), name)
	}
}

func TestAnUnusedWindowSuppliesEveryHandlerAndAtMostTwiceTheLimit(t *testing.T) {
	t.Parallel()
	const concurrency, limit = 16, 100
	for size, suits := range map[int]bool{concurrency - 1: false, concurrency: true, 2 * limit: true, 2*limit + 1: false} {
		assert.Equal(t, suits, (&window{size: size}).suits(limit, 0, concurrency), size)
	}
	var none *window
	assert.False(t, none.suits(limit, concurrency, concurrency), "there is room for more")
	assert.True(t, none.suits(limit, limit, concurrency), "the consumer holds enough")
}
