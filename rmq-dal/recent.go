package dal

import (
	"sync"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// recentRows holds the unfinished messages that this replica wrote last, so that a confirm or an
// acknowledgement needs no read. It is only ever a guess: the write's guard checks it.
type recentRows struct {
	mu sync.Mutex
	// When young is full it replaces old. That bounds the memory at no cost per entry.
	young, old map[string]*Message
	youngBytes int
}

const (
	generationBytes = 12 << 20
	rowOverhead     = 600
)

func newRecentRows() *recentRows {
	return &recentRows{young: map[string]*Message{}}
}

func (r *recentRows) get(id string) *Message {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m := r.young[id]; m != nil {
		return m
	}
	return r.old[id]
}

func (r *recentRows) remember(changes []Change) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range changes {
		m := changes[i].After
		r.drop(m.ID)
		if m.State == spec.Prepared || m.State == spec.Sent || m.Is(Leased) {
			r.add(m)
		}
	}
}

// keep remembers a message that remember has passed over.
func (r *recentRows) keep(m *Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.drop(m.ID)
	r.add(m)
}

func (r *recentRows) drop(id string) {
	if previous := r.young[id]; previous != nil {
		r.youngBytes -= footprint(previous)
		delete(r.young, id)
	} else {
		delete(r.old, id)
	}
}

func (r *recentRows) add(m *Message) {
	// Other replicas change a chain's members all the time, so guesses about them would mostly be wrong.
	if m.Is(Chained) {
		return
	}
	if m.State != spec.Prepared && len(m.Body) > inlineBody {
		m = new(*m)
		m.Body = nil
	}
	r.young[m.ID] = m
	if r.youngBytes += footprint(m); r.youngBytes > generationBytes {
		r.old, r.young, r.youngBytes = r.young, map[string]*Message{}, 0
	}
}

func footprint(m *Message) int {
	return rowOverhead + len(m.Body) + len(m.Headers) + len(m.Reason)
}
