package checkback

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/schedulepb"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// fill takes all that the claims allow for one lane, a check at a time.
func fill(s *slots, lane string, body []byte) (frees []func()) {
	for r := s.request(); r != nil && r.Running[lane] < r.LaneLimit; r = s.request() {
		frees = append(frees, s.take(&schedulepb.CheckCall{Lane: lane, Body: body}))
	}
	return frees
}

func TestHangingLanesLeaveRoomUntilEverySlotIsTaken(t *testing.T) {
	t.Parallel()
	s := newSlots(1000, 16)
	assert.Len(t, fill(s, "first", nil), 16)
	lanes := 1
	for len(fill(s, strconv.Itoa(lanes), nil)) > 0 {
		lanes++
	}
	assert.Greater(t, lanes, 500)
	assert.Equal(t, 1000, s.running())
	assert.Nil(t, s.request())
}

func TestLargeBodiesAreBoundedByLaneAndInAll(t *testing.T) {
	t.Parallel()
	s, body := newSlots(1000, 16), make([]byte, spec.MaxBody)
	frees := fill(s, "first", body)
	require.Len(t, frees, maxLaneBytes/spec.MaxBody)
	assert.Len(t, fill(s, "small", nil), 16)
	for lane := range 100 {
		fill(s, strconv.Itoa(lane), body)
	}
	assert.Equal(t, maxBytes, s.total.bytes)
	assert.Nil(t, s.request())

	for _, free := range frees {
		free()
	}
	assert.NotContains(t, s.request().Running, "first")
}
