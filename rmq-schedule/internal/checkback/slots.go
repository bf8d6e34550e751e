package checkback

import (
	"sync"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
)

// Nothing more is claimed once the bodies of running checks reach these sizes, in all and for one
// lane. One reply from the service can take them a few MiB further.
const (
	maxBytes     = 128 << 20
	maxLaneBytes = 8 << 20
)

// rememberFor is how long the last check of an idle lane counts.
const rememberFor = spec.MaxCheckGap + time.Minute

// slots counts the running checks, and decides how many more to claim.
//
// A check whose URL hangs keeps its slot until it times out. So a lane may always have one check running,
// however many others hang. Half of the slots and bytes are kept for the lanes whose last check was answered,
// and all other lanes share the rest. Each half is split in equal parts.
type slots struct {
	maxChecks, maxLaneChecks int
	// freed gets a value when a check ends.
	freed chan struct{}

	mu    sync.Mutex
	total load
	lanes map[string]*lane
}

type load struct{ checks, bytes int }

type lane struct {
	load
	// endedAt is when its last check ended, and zero if none has. hung says how.
	endedAt time.Time
	hung    bool
}

func (l *lane) answers() bool { return !l.endedAt.IsZero() && !l.hung }

// half is what one kind of lane has running.
type half struct {
	load
	lanes int
}

func newSlots(maxChecks, maxLaneChecks int) *slots {
	return &slots{maxChecks: maxChecks, maxLaneChecks: maxLaneChecks, freed: make(chan struct{}, 1), lanes: map[string]*lane{}}
}

// request returns the claim that there is room for now, or nil.
func (s *slots) request() *schedulepb.ClaimChecksRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.total.bytes >= maxBytes {
		return nil
	}
	answering, others := s.halves()
	answeringFree, share := s.room(answering)
	othersFree, laneLimit := s.room(others)
	// A claim stays within each half in which a lane may take several slots.
	limit := spec.MaxItems
	if share > 1 {
		limit = answeringFree
	}
	if laneLimit > 1 {
		limit = min(limit, othersFree)
	}
	request := &schedulepb.ClaimChecksRequest{
		Limit: int32(limit), LaneLimit: int32(laneLimit), Running: map[string]int32{}, LaneLimits: map[string]int32{},
	}
	for name, l := range s.lanes {
		if l.checks > 0 {
			request.Running[name] = int32(l.checks)
		}
		if l.hung {
			request.Hanging = append(request.Hanging, name)
		}
		switch {
		case l.bytes >= maxLaneBytes, l.hung && others.bytes >= maxBytes/2:
			request.LaneLimits[name] = 0
		case l.answers():
			request.LaneLimits[name] = int32(share)
		}
	}
	return request
}

// halves also forgets the lanes that have long been idle.
func (s *slots) halves() (answering, others half) {
	for name, l := range s.lanes {
		switch {
		case l.checks > 0 && l.answers():
			answering = half{answering.plus(l.load), answering.lanes + 1}
		case l.checks > 0:
			others = half{others.plus(l.load), others.lanes + 1}
		case time.Since(l.endedAt) > rememberFor:
			delete(s.lanes, name)
		}
	}
	return answering, others
}

// room returns the free slots of a half, and how many of them one lane may have.
func (s *slots) room(h half) (free, share int) {
	size := s.maxChecks / 2
	if h.checks >= size || h.bytes >= maxBytes/2 {
		return 0, 1
	}
	return size - h.checks, max(1, min(s.maxLaneChecks, size/(h.lanes+1)))
}

// take counts a check as running, until free is told whether its URL hung.
func (s *slots) take(call *schedulepb.CheckCall) (free func(hung bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, bytes := s.lanes[call.Lane], len(call.Body)
	if l == nil {
		l = &lane{}
		s.lanes[call.Lane] = l
	}
	s.add(l, load{1, bytes})
	return func(hung bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.add(l, load{-1, -bytes})
		l.endedAt, l.hung = time.Now(), hung
		select {
		case s.freed <- struct{}{}:
		default:
		}
	}
}

func (s *slots) add(l *lane, change load) {
	s.total, l.load = s.total.plus(change), l.plus(change)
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
