package dal

import (
	"cmp"

	"github.com/uptrace/bun"
)

// line is the row that an ordered queue has for each key with unfinished messages. Its lock gives
// the sequence. The messages form a list through PreviousID and NextID, and only the first goes out.
type line struct {
	bun.BaseModel `bun:"table:rmq_lines"`

	ID string `bun:"id,pk"`
	// LastID is empty while the row does not exist.
	LastID string
}

func (p *plan) line(m *Message) (*line, error) {
	id := hashID(m.Queue, m.Key)
	if p.tx.busyLines[id] {
		return nil, errBusy
	}
	if l := p.lines[id]; l != nil {
		return l, nil
	}
	lastID, read := p.tx.lines[id]
	if !read {
		p.unreadLines = append(p.unreadLines, id)
		return nil, errUnread
	}
	if p.lines == nil {
		p.lines = map[string]*line{}
	}
	p.lines[id] = &line{ID: id, LastID: lastID}
	return p.lines[id], nil
}

// neighbour returns a message in a line, or nil for the empty id.
func (p *plan) neighbour(id string) (*Message, error) {
	if id == "" {
		return nil, nil //nolint:nilnil // the end of the line
	}
	return p.get(id, guessNothing)
}

func (p *plan) joinLine(m *Message) error {
	if p.halted {
		return errBusy
	}
	l, err := p.line(m)
	if err != nil {
		return err
	}
	last, err := p.neighbour(l.LastID)
	if err != nil {
		return err
	}
	if last != nil {
		last.Version++
		last.NextID, m.PreviousID = m.ID, last.ID
		m.Seq = max(m.Seq, last.Seq+1) // another replica's clock may be ahead
	}
	l.LastID = m.ID
	m.Flags |= Chained
	return nil
}

// leaveLine takes a finished message out of its line. If it was first, the next one goes out in the same commit.
func (p *plan) leaveLine(m *Message) error {
	if !m.Is(Chained) {
		return nil
	}
	l, lineErr := p.line(m)
	ahead, aheadErr := p.neighbour(m.PreviousID)
	behind, behindErr := p.neighbour(m.NextID)
	if err := cmp.Or(lineErr, aheadErr, behindErr); err != nil {
		return err
	}
	if ahead != nil {
		ahead.Version++
		ahead.NextID = m.NextID
	}
	if behind == nil {
		l.LastID = m.PreviousID
	} else {
		behind.Version++
		behind.PreviousID = m.PreviousID
		if ahead == nil {
			p.schedule(behind, p.now, "")
		}
	}
	m.PreviousID, m.NextID = "", ""
	m.Flags &^= Chained
	return nil
}

// nextSeq returns a number above all that this replica has given out.
func (p *plan) nextSeq(m *Message) int64 {
	for last := &p.tx.store.lastSeq; ; {
		old := last.Load()
		if next := max(old+1, p.now*1000); last.CompareAndSwap(old, next) {
			return max(next, m.CreatedAt*1000)
		}
	}
}
