package checkback

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
)

// fill takes all that the claims allow for one partition, a check at a time.
func fill(s *slots, partition string, body []byte) (frees []func(hung bool)) {
	for r := s.request(); r != nil; r = s.request() {
		limit, own := r.PartitionLimits[partition]
		if !own {
			limit = r.PartitionLimit
		}
		if r.Running[partition] >= limit {
			break
		}
		frees = append(frees, s.take(&schedulepb.CheckCall{Partition: partition, Body: body}))
	}
	return frees
}

func TestAPartitionThatAnswersKeepsItsSlotsHoweverManyHang(t *testing.T) {
	t.Parallel()
	const hanging = 300
	s := newSlots(100, 16)
	assert.Len(t, fill(s, "first", nil), 16)
	for partition := range hanging {
		require.NotEmpty(t, fill(s, strconv.Itoa(partition), nil))
	}
	assert.LessOrEqual(t, s.running(), 100/2+hanging)

	probe := fill(s, "healthy", nil)
	require.Len(t, probe, 1)
	probe[0](false)
	frees := fill(s, "healthy", nil)
	require.Len(t, frees, 16)

	for _, free := range frees {
		free(true)
	}
	assert.Len(t, fill(s, "healthy", nil), 1, "now it hangs too")
	assert.Equal(t, []string{"healthy"}, s.request().Hanging)
}

func TestLargeBodiesAreBoundedAndHangingOnesLeaveHalfTheBytes(t *testing.T) {
	t.Parallel()
	s, body := newSlots(1000, 16), make([]byte, spec.MaxBody)
	require.Len(t, fill(s, "first", body), maxPartitionBytes/spec.MaxBody)
	assert.Len(t, fill(s, "small", nil), 16)
	fillAll := func() (frees []func(bool)) {
		for partition := range 40 {
			frees = append(frees, fill(s, strconv.Itoa(partition), body)...)
		}
		return frees
	}
	frees := fillAll()
	assert.Equal(t, maxBytes, s.total.bytes)
	assert.Nil(t, s.request())

	for ; len(frees) > 0 && len(s.partitions) < 42; frees = fillAll() { // until each has hung once
		for _, free := range frees {
			free(true)
		}
	}
	for _, free := range frees {
		free(true)
	}
	fillAll()
	assert.Equal(t, maxBytes/2, s.total.bytes)
	assert.NotEmpty(t, fill(s, "healthy", body))
}
