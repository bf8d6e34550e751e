package receive

import (
	"slices"
	"sync"
	"time"

	dal "github.com/reliable-message/rmq/rmq-dal"
)

const (
	// An acknowledgement at another replica releases the next message of its key without a word to this one.
	// So the table is queried again after pauses that double from firstChainPause, until Poll is as quick.
	firstChainPause = 4 * time.Millisecond
	// ratePause is the gap between queries while a queue's rate is used up.
	ratePause = 2 * dal.RateBurstMs * time.Millisecond / 5
	// maxTakenDueAt bounds source.takenDueAt.
	maxTakenDueAt = 64
)

// source is what this replica knows about one partition of due messages, and who waits for them.
type source struct {
	// mu is the Receiver's. It guards the rest, and the caller of each method holds it.
	mu *sync.Mutex
	// calls are in the order of their arrival.
	calls    []*call
	lastCall time.Time
	// lastTurn is the Receiver's count of turns when this source was last served.
	lastTurn int64

	// listed holds the messages that this replica has made ready, oldest first. Some may be gone by now.
	listed []listedMessage
	// takenDueAt has the due time of the first message of each turn by id since the last Poll.
	takenDueAt []int64

	// queries is how many calls should query the table now, and querying how many are doing so.
	queries, querying int
	// suspectedAt is the last time that the table seemed to hold a message that is not listed.
	suspectedAt time.Time
	// throttled is set while a queue with a rate waits for its next query.
	throttled bool
	// chainPause is the last pause for a key's next message, or 0 if none is expected.
	chainPause time.Duration
	// timer asks for a query at timerAt.
	timer   *time.Timer
	timerAt time.Time
}

type listedMessage struct {
	id     string
	weight int
	dueAt  int64
}

// offersIDs reports whether the listed messages may be taken. While the table is in question, it may hold older ones.
func (s *source) offersIDs() bool { return len(s.listed) > 0 && s.queries == 0 && s.querying == 0 }

// wakeNext wakes the first call that is free, if there is work. That call wakes the next if it leaves some.
func (s *source) wakeNext() {
	if s.queries == 0 && !s.offersIDs() {
		return
	}
	if i := slices.IndexFunc(s.calls, func(c *call) bool { return !c.busy }); i >= 0 {
		select {
		case s.calls[i].wake <- struct{}{}:
		default:
		}
	}
}

func (s *source) list(m *dal.Message) {
	if s.listed = append(s.listed, listedMessage{m.ID, m.Weight(), m.DueAt}); len(s.listed) == 1 {
		s.wakeNext()
	}
}

// dropList leaves all that is due now to the table, because the list is not the whole truth.
func (s *source) dropList() {
	s.listed = nil
	s.suspectMore()
}

// suspectMore notes that the table may hold a due message that is not listed.
func (s *source) suspectMore() {
	s.suspectedAt = time.Now()
	if !s.throttled {
		s.askForQueries(1)
	}
}

func (s *source) askForQueries(count int) {
	s.queries = max(s.queries, count)
	s.wakeNext()
}

// accountsFor reports whether the earliest due time in the index is that of a listed message, or of one that was
// being taken while the index was read. If another message has the same time, the next Poll finds it.
func (s *source) accountsFor(dueAt int64) bool {
	return (len(s.listed) > 0 && s.listed[0].dueAt == dueAt) || slices.Contains(s.takenDueAt, dueAt)
}

// unlist takes up to count messages off the list, as far as they fit what is left of a reply.
func (s *source) unlist(count int, left *dal.Capacity) []listedMessage {
	n := 0
	for ; n < min(count, len(s.listed)) && left.Count > 0; n++ {
		weight := s.listed[n].weight
		if weight > left.Bytes && *left != replyCapacity { // the first always fits
			break
		}
		left.Count, left.Bytes = left.Count-1, left.Bytes-weight
	}
	taken := s.listed[:n:n]
	s.listed = s.listed[n:]
	if n > 0 && len(s.takenDueAt) < maxTakenDueAt {
		s.takenDueAt = append(s.takenDueAt, taken[0].dueAt)
	}
	return taken
}

// queryFound follows a query that got messages. Queries go on for as long as they find some that were not listed.
func (s *source) queryFound(messages []*dal.Message, full bool) {
	unlisted := make(map[string]bool, len(messages))
	for _, m := range messages {
		unlisted[m.ID] = true
	}
	s.listed = slices.DeleteFunc(s.listed, func(l listedMessage) bool {
		found := unlisted[l.id]
		delete(unlisted, l.id)
		return found
	})
	if len(unlisted) == 0 {
		return
	}
	s.suspectedAt = time.Now()
	if full {
		s.askForQueries(2) // so a backlog soon has all calls at work
	} else {
		s.askForQueries(1)
	}
}

// queryFoundNothing follows an empty query. With a rate, that does not mean an empty table.
func (s *source) queryFoundNothing(hasRate bool) {
	switch {
	case hasRate && time.Since(s.suspectedAt) < 2*PollInterval:
		s.queries, s.throttled = 0, true
		s.queryAfter(ratePause)
	case s.chainPause == 0 || !s.timerAt.IsZero():
	case 2*s.chainPause < PollInterval:
		s.chainPause *= 2
		s.queryAfter(s.chainPause)
	default:
		s.chainPause = 0
	}
}

// handedOut follows each turn that got messages.
func (s *source) handedOut(messages []*dal.Message) {
	if slices.ContainsFunc(messages, func(m *dal.Message) bool { return m.NextID != "" }) {
		s.chainPause = firstChainPause
		s.queryAfter(firstChainPause)
	}
}

// queryAfter asks for a query after pause, unless one is planned for sooner.
func (s *source) queryAfter(pause time.Duration) {
	at := time.Now().Add(pause)
	if !s.timerAt.IsZero() && s.timerAt.Before(at) {
		return
	}
	if s.timerAt = at; s.timer != nil {
		s.timer.Reset(pause)
		return
	}
	s.timer = time.AfterFunc(pause, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.timerAt, s.throttled = time.Time{}, false
		s.askForQueries(1)
	})
}
