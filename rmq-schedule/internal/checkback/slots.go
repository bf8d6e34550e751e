package checkback

import (
	"sync"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
)

// Nothing more is claimed once the bodies of running checks reach these sizes, in all and for one
// partition. One reply from the service can take them a few MiB further.
const (
	maxBytes          = 128 << 20
	maxPartitionBytes = 8 << 20
)

// rememberFor is how long the last check of an idle partition counts.
const rememberFor = spec.MaxCheckGap + time.Minute

// slots counts the running checks, and decides how many more to claim.
//
// A check whose URL hangs keeps its slot until it times out. So a partition may always have one check running,
// however many others hang. Half of the slots and bytes are kept for the partitions whose last check was answered,
// and all other partitions share the rest. Each half is split in equal parts.
type slots struct {
	maxChecks, maxPartitionChecks int
	// freed gets a value when a check ends.
	freed chan struct{}

	mu         sync.Mutex
	total      load
	partitions map[string]*partition
}

type load struct{ checks, bytes int }

type partition struct {
	load
	// endedAt is when its last check ended, and zero if none has. hung says how.
	endedAt time.Time
	hung    bool
}

func (p *partition) answers() bool { return !p.endedAt.IsZero() && !p.hung }

// half is what one kind of partition has running.
type half struct {
	load
	partitions int
}

func newSlots(maxChecks, maxPartitionChecks int) *slots {
	return &slots{maxChecks: maxChecks, maxPartitionChecks: maxPartitionChecks, freed: make(chan struct{}, 1), partitions: map[string]*partition{}}
}

// request returns the claim that there is room for now, or nil.
func (s *slots) request() *schedulepb.ClaimChecksRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.total.bytes >= maxBytes {
		return nil
	}
	answering, others := s.halves()
	answeringFree, share := s.capacity(answering)
	othersFree, partitionLimit := s.capacity(others)
	// A claim stays within each half in which a partition may take several slots.
	limit := spec.MaxItems
	if share > 1 {
		limit = answeringFree
	}
	if partitionLimit > 1 {
		limit = min(limit, othersFree)
	}
	request := &schedulepb.ClaimChecksRequest{
		Limit: int32(limit), PartitionLimit: int32(partitionLimit), Running: map[string]int32{}, PartitionLimits: map[string]int32{},
	}
	for name, p := range s.partitions {
		if p.checks > 0 {
			request.Running[name] = int32(p.checks)
		}
		if p.hung {
			request.Hanging = append(request.Hanging, name)
		}
		switch {
		case p.bytes >= maxPartitionBytes, p.hung && others.bytes >= maxBytes/2:
			request.PartitionLimits[name] = 0
		case p.answers():
			request.PartitionLimits[name] = int32(share)
		}
	}
	return request
}

// halves also forgets the partitions that have long been idle.
func (s *slots) halves() (answering, others half) {
	for name, p := range s.partitions {
		switch {
		case p.checks > 0 && p.answers():
			answering = half{answering.plus(p.load), answering.partitions + 1}
		case p.checks > 0:
			others = half{others.plus(p.load), others.partitions + 1}
		case time.Since(p.endedAt) > rememberFor:
			delete(s.partitions, name)
		}
	}
	return answering, others
}

// capacity returns the free slots of a half, and how many of them one partition may have.
func (s *slots) capacity(h half) (free, share int) {
	size := s.maxChecks / 2
	if h.checks >= size || h.bytes >= maxBytes/2 {
		return 0, 1
	}
	return size - h.checks, max(1, min(s.maxPartitionChecks, size/(h.partitions+1)))
}

// take counts a check as running, until free is told whether its URL hung.
func (s *slots) take(call *schedulepb.CheckCall) (free func(hung bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, bytes := s.partitions[call.Partition], len(call.Body)
	if p == nil {
		p = &partition{}
		s.partitions[call.Partition] = p
	}
	s.add(p, load{1, bytes})
	return func(hung bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.add(p, load{-1, -bytes})
		p.endedAt, p.hung = time.Now(), hung
		select {
		case s.freed <- struct{}{}:
		default:
		}
	}
}

func (s *slots) add(p *partition, change load) {
	s.total, p.load = s.total.plus(change), p.plus(change)
}

// await returns once at most count checks run, or none does, or after wait.
func (s *slots) await(count int, wait time.Duration) {
	for timeout := time.After(wait); s.running() > max(count, 0); {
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

func (p load) plus(other load) load { return load{p.checks + other.checks, p.bytes + other.bytes} }
