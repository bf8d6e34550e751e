package rmq

import (
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// brokerModel keeps what a broker would make of each tag.
type brokerModel struct {
	t        *testing.T
	verdicts map[uint64]verdict
	frames   int
}

func (b *brokerModel) Ack(tag uint64, multiple bool) error {
	b.settle(tag, verdictAck)
	for other, v := range b.verdicts {
		if multiple && other < tag && v == verdictNone {
			b.verdicts[other] = verdictAck
		}
	}
	return nil
}

func (b *brokerModel) Nack(tag uint64, multiple, requeue bool) error {
	require.False(b.t, multiple)
	b.settle(tag, map[bool]verdict{true: verdictRequeue, false: verdictReject}[requeue])
	return nil
}

func (b *brokerModel) settle(tag uint64, v verdict) {
	require.Equal(b.t, verdictNone, b.verdicts[tag], "a broker closes the channel over a second answer to tag %d", tag)
	b.verdicts[tag] = v
	b.frames++
}

func TestTheBrokerHearsExactlyTheVerdictOnEachCopy(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	broker, want := &brokerModel{t: t, verdicts: map[uint64]verdict{}}, map[uint64]verdict{}
	a := &acker{channel: broker}
	var running []uint64
	var last uint64
	arrive := func() {
		last++
		a.expect(last)
		broker.verdicts[last], want[last], running = verdictNone, verdictNone, append(running, last)
	}
	for range 200 {
		if random.IntN(10) == 0 { // the library drops a copy
			last++
			broker.verdicts[last], want[last] = verdictNone, verdictRequeue
		}
		for range 1 + random.IntN(8) {
			arrive()
		}
		running = slices.DeleteFunc(running, func(tag uint64) bool {
			want[tag] = []verdict{verdictNone, verdictNone, verdictAck, verdictAck, verdictAck, verdictRequeue, verdictReject}[random.IntN(7)]
			a.settle(tag, want[tag])
			return want[tag] != verdictNone
		})
		a.flush()
		require.Equal(t, want, broker.verdicts)
	}

	for range 100 {
		arrive()
	}
	broker.frames = 0
	for _, tag := range running {
		a.settle(tag, verdictAck)
	}
	a.flush()
	assert.Equal(t, 1, broker.frames)
}

func TestAFullConsumerWaitsAMomentForAStragglerAndNeverLong(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		broker := &brokerModel{t: t, verdicts: map[uint64]verdict{}}
		a := newAcker(broker, 1)
		defer a.stop()
		// frames settles all of 200 new copies but the first, and counts the writes after a while.
		frames := func(first uint64, after time.Duration) int {
			for tag := first; tag < first+200; tag++ {
				a.expect(tag)
			}
			for tag := first + 1; tag < first+200; tag++ {
				a.settle(tag, verdictAck)
			}
			time.Sleep(after)
			synctest.Wait()
			return broker.frames
		}
		require.Zero(t, frames(1, stragglerWait/2))
		a.settle(1, verdictAck)
		time.Sleep(stragglerWait)
		require.Equal(t, 1+199, frames(201, 2*stragglerWait))
	})
}
