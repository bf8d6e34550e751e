package dal

import (
	"cmp"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// chain is the row that an ordered queue has for each key with unfinished messages. Its lock gives
// the sequence. The messages form a list through PreviousID and NextID, and only the first goes out.
type chain struct {
	ID string
	// LastID is empty while the row does not exist.
	LastID string
}

func (p *plan) chain(m *Message) (*chain, error) {
	id := hashID(m.Queue, m.Key)
	if p.tx.busyChains[id] || p.tx.shard != nil { // a call's ops of one key need one commit, wherever their messages lie
		return nil, errBusy
	}
	if err := p.tx.reach(p.tx.store.db.ShardOf(id)); err != nil {
		return nil, err
	}
	if c := p.chains[id]; c != nil {
		return c, nil
	}
	lastID, read := p.tx.chains[id]
	if !read {
		p.unreadChains = append(p.unreadChains, id)
		return nil, errUnread
	}
	if p.chains == nil {
		p.chains = map[string]*chain{}
	}
	p.chains[id] = &chain{ID: id, LastID: lastID}
	return p.chains[id], nil
}

// neighbour returns a message in a chain, or nil for the empty id.
func (p *plan) neighbour(id string) (*Message, error) {
	if id == "" {
		return nil, nil //nolint:nilnil // the end of the chain
	}
	return p.get(id, guessNothing)
}

// maxPassed is how many later messages of its key a backfilled message can go before. Each costs its commit a read.
const maxPassed = 100

// joinChain adds m at the end. A backfilled message goes before those that were confirmed after it, and have not gone out.
func (p *plan) joinChain(m *Message, backfilled bool) error {
	if err := cmp.Or(p.barred[m.Key], p.barred[anyKey]); err != nil {
		return err
	}
	c, err := p.chain(m)
	if err != nil {
		return err
	}
	var next *Message
	previous, err := p.neighbour(c.LastID)
	for passed := 0; backfilled && passed < maxPassed && previous != nil && previous.Delivery == 0 && previous.Seq > m.Seq; passed++ {
		next = previous
		previous, err = p.neighbour(next.PreviousID)
	}
	if err != nil {
		return err
	}
	if previous != nil {
		previous.Version++
		previous.NextID, m.PreviousID = m.ID, previous.ID
		if !backfilled {
			m.Seq = max(m.Seq, previous.Seq+1) // another replica's clock may be ahead
		}
	}
	if m.Flags |= Chained; next == nil {
		c.LastID = m.ID
		return nil
	}
	next.Version++
	if next.PreviousID, m.NextID = m.ID, next.ID; next.State == spec.Ready {
		next.waitForPrevious()
	}
	return nil
}

func (m *Message) waitForPrevious() {
	m.Reason = "waiting for an earlier message with the same key"
	m.await(StepNone, m.Queue, 0)
}

// leaveChain takes a finished message out of its chain. If it was first, the next one goes out in the same commit.
func (p *plan) leaveChain(m *Message) error {
	if !m.Is(Chained) {
		return nil
	}
	c, chainErr := p.chain(m)
	previous, previousErr := p.neighbour(m.PreviousID)
	next, nextErr := p.neighbour(m.NextID)
	if err := cmp.Or(chainErr, previousErr, nextErr); err != nil {
		return err
	}
	if previous != nil {
		previous.Version++
		previous.NextID = m.NextID
	}
	if next == nil {
		c.LastID = m.PreviousID
	} else {
		next.Version++
		next.PreviousID = m.PreviousID
		if previous == nil && next.State != spec.Dead {
			p.schedule(next, p.now, "")
		}
	}
	m.PreviousID, m.NextID = "", ""
	m.Flags &^= Chained
	return nil
}

// nextSeq returns a number above all that this replica has given to m's key. Different keys share one, which is cheaper to store.
func (p *plan) nextSeq(m *Message) int64 {
	if p.stamp != 0 {
		return max(p.stamp, m.CreatedAt*1000)
	}
	if p.sequenced == nil || p.sequenced[m.Key] {
		p.seq, p.sequenced = p.tx.store.raiseSeq(p.now*1000), map[string]bool{}
	}
	p.sequenced[m.Key] = true
	return max(p.seq, m.CreatedAt*1000)
}

func (s *Store) raiseSeq(atLeast int64) int64 {
	for {
		old := s.lastSeq.Load()
		if next := max(old+1, atLeast); s.lastSeq.CompareAndSwap(old, next) {
			return next
		}
	}
}
