package checkback

import (
	"sync"
	"time"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/schedulepb"
)

// Nothing more is claimed once the bodies of running checks reach these sizes, in all and for one
// lane. One reply from the service can take them a few MiB further.
const (
	maxBytes     = 128 << 20
	maxLaneBytes = 8 << 20
)

// slots counts the running checks, and decides how many more to claim.
//
// Checks whose URL hangs keep their slots until they time out. So the lanes share only half of the
// slots and bytes, in equal parts. The other half is for lanes that have nothing running, one check each.
type slots struct {
	maxChecks, maxLaneChecks int
	// freed gets a value when a check ends.
	freed chan struct{}

	mu    sync.Mutex
	total load
	lanes map[string]load
}

type load struct{ checks, bytes int }

func newSlots(maxChecks, maxLaneChecks int) *slots {
	return &slots{maxChecks: maxChecks, maxLaneChecks: maxLaneChecks, freed: make(chan struct{}, 1), lanes: map[string]load{}}
}

// request returns the claim that there is room for now, or nil.
func (s *slots) request() *schedulepb.ClaimChecksRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	limit, laneLimit := s.maxChecks-s.total.checks, 1
	if limit <= 0 || s.total.bytes >= maxBytes {
		return nil
	}
	if shared := s.maxChecks / 2; s.total.checks < shared && s.total.bytes < maxBytes/2 {
		limit = shared - s.total.checks
		laneLimit = max(1, min(s.maxLaneChecks, shared/(len(s.lanes)+1)))
	}
	running := make(map[string]int32, len(s.lanes))
	for name, lane := range s.lanes {
		if lane.bytes >= maxLaneBytes {
			lane.checks = max(lane.checks, laneLimit)
		}
		running[name] = int32(lane.checks)
	}
	return &schedulepb.ClaimChecksRequest{Limit: int32(limit), LaneLimit: int32(laneLimit), Running: running}
}

// take counts a check as running, until free is called.
func (s *slots) take(call *schedulepb.CheckCall) (free func()) {
	lane, bytes := call.Lane, len(call.Body)
	s.add(lane, load{1, bytes})
	return func() {
		s.add(lane, load{-1, -bytes})
		select {
		case s.freed <- struct{}{}:
		default:
		}
	}
}

func (s *slots) add(lane string, change load) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total = s.total.plus(change)
	if s.lanes[lane] = s.lanes[lane].plus(change); s.lanes[lane].checks == 0 {
		delete(s.lanes, lane)
	}
}

// await returns once at most count checks run, or none does, or after patience.
func (s *slots) await(count int, patience time.Duration) {
	for timeout := time.After(patience); s.running() > max(count, 0); {
		select {
		case <-s.freed:
		case <-timeout:
			return
		}
	}
}

func (s *slots) running() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.total.checks
}

func (l load) plus(other load) load { return load{l.checks + other.checks, l.bytes + other.bytes} }
