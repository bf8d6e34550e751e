// Package budget bounds the memory of a server's requests and replies, and keeps slow peers from holding all of it.
//
// Nothing waits for the budget. When it runs short, the transfers that wait for a slow peer keep half of it between
// them, and the slowest beyond that are cut. So prompt callers always have the other half, and slow ones still finish.
package budget

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// SlowAfter is how long an upload may take before it counts as slow.
const SlowAfter = 250 * time.Millisecond

// Budget counts bytes.
type Budget struct {
	size int64
	used atomic.Int64

	mu        sync.Mutex
	transfers map[*Share]transfer
}

type transfer struct {
	began     time.Time
	slowAfter time.Duration
	interrupt func()
}

// New returns a budget of this many bytes.
func New(size int64) *Budget { return &Budget{size: size, transfers: map[*Share]transfer{}} }

// Size returns the bytes that New was given.
func (b *Budget) Size() int64 { return b.size }

// Used returns the bytes that shares hold.
func (b *Budget) Used() int64 { return b.used.Load() }

// Admit reports whether n more bytes fit under a limit, after cutting slow transfers if need be.
func (b *Budget) Admit(n, limit int64) bool {
	fits := func() bool { return b.used.Load()+n <= limit }
	if fits() {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	slow, held := b.slowTransfers()
	for _, share := range slow {
		if held <= b.size/2 || fits() {
			break
		}
		held -= share.held.Load()
		share.cut.Store(true)
		share.Release()
		b.transfers[share].interrupt()
		delete(b.transfers, share)
	}
	return fits()
}

// slowTransfers returns the slow transfers that hold memory, the slowest first, and their bytes.
func (b *Budget) slowTransfers() (slow []*Share, held int64) {
	now, rates := time.Now(), map[*Share]float64{}
	for share, t := range b.transfers {
		if took, bytes := now.Sub(t.began), share.held.Load(); took > t.slowAfter && bytes > 0 {
			slow, held = append(slow, share), held+bytes
			rates[share] = float64(share.moved.Load()) / took.Seconds()
		}
	}
	slices.SortFunc(slow, func(x, y *Share) int { return cmp.Compare(rates[x], rates[y]) })
	return slow, held
}

// Share is the memory of one request or reply at a time. One goroutine uses it.
type Share struct {
	budget      *Budget
	held, moved atomic.Int64
	cut         atomic.Bool
}

// NewShare returns a share that holds nothing.
func (b *Budget) NewShare() *Share { return &Share{budget: b} }

// Grow raises the share to total bytes, if the budget then stays under a limit. A limit above the size is a reserve.
func (s *Share) Grow(total, limit int64) bool {
	n := total - s.held.Load()
	for n > 0 {
		if used := s.budget.used.Load(); used+n > limit {
			if !s.budget.Admit(n, limit) {
				return false
			}
		} else if s.budget.used.CompareAndSwap(used, used+n) {
			s.held.Add(n)
			break
		}
	}
	return !s.Cut()
}

// Add counts bytes that it is too late to refuse.
func (s *Share) Add(n int64) {
	s.budget.used.Add(n)
	s.held.Add(n)
}

// Release gives back all that the share holds.
func (s *Share) Release() { s.budget.used.Add(-s.held.Swap(0)) }

// Begin starts a transfer, in which the share waits for its peer. If that takes longer than slowAfter,
// another goroutine may cut it: the share is released, and interrupt must end the wait without blocking.
func (s *Share) Begin(slowAfter time.Duration, interrupt func()) {
	s.moved.Store(0)
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	s.budget.transfers[s] = transfer{began: time.Now(), slowAfter: slowAfter, interrupt: interrupt}
}

// Moved notes a transfer's progress.
func (s *Share) Moved(n int) { s.moved.Add(int64(n)) }

// Cut reports whether the current transfer was cut. It is true before interrupt is called.
func (s *Share) Cut() bool { return s.cut.Load() }

// End ends a transfer, and reports whether it was cut. No interrupt comes after it.
func (s *Share) End() (cut bool) {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	delete(s.budget.transfers, s)
	return s.cut.Swap(false)
}
