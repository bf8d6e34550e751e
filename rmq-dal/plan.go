package dal

import (
	"errors"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/audit"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-dal/jobs"
)

var (
	// errUnread stops a transition that needs a row. The plan is thrown away, and made again once the row is read.
	errUnread = errors.New("a row has not been read")
	// errBusy stops a transition that needs a row which another transaction holds, or for which the commit
	// has no capacity. The plan is made again without it.
	errBusy = database.Contended("a row is locked, or the commit is full")
)

// plan applies transitions to copies of rows. It does no I/O, so it can be made again at any time.
// A transition returns its own errors before it changes anything, but for the note of a late acknowledgement.
type plan struct {
	tx      *transaction
	catalog *Catalog
	now     int64

	rows   map[string]*row
	order  []*row
	chains map[string]*chain
	events []Event
	// audited and auditedInBulk are the entries for the audit log.
	audited, auditedInBulk []audit.Entry
	byJobs                 []jobs.Change

	// What the plan needed and did not have.
	unreadRows, unreadChains []string
	// putOff holds, by id, why ops of the current call must wait. barred holds the same by key, for the later ops that would pass them in a chain.
	putOff, barred map[string]error
	// spoiled is set when an op that must wait may have left half of its changes.
	spoiled bool
	// seq is the Seq of the keys in sequenced.
	seq       int64
	sequenced map[string]bool
	// stamp is that of the current op.
	stamp int64

	capacity    map[string]Capacity
	leasedBytes int
	// routed counts the deliveries that topic messages have become.
	routed int
	// discardCount was read before the plan was made. discardsACopy is set if the commit must raise it.
	discardCount  int64
	discardsACopy bool
}

// row is a message in a plan. Before and After are nil while it does not exist.
type row struct {
	Change
	id string
	// assumed is set when Before is a guess. Only a guarded write proves it right.
	assumed bool
}

func (r *row) changed() bool {
	return r.After != nil && (r.Before == nil || r.After.Version != r.Before.Version)
}

func newPlan(tx *transaction, size int) *plan {
	return &plan{
		tx: tx, catalog: tx.store.Catalog(), now: tx.store.Now(), discardCount: tx.store.discards.Load(),
		rows: make(map[string]*row, size), order: make([]*row, 0, size), capacity: map[string]Capacity{},
	}
}

// guess says what a plan may assume about a row that it has not read.
type guess int

const (
	guessNothing guess = iota
	guessRecent        // it is as this replica last wrote it
	guessAbsent        // as guessRecent, and else it does not exist
)

// get returns the plan's copy of a message, or nil if there is none.
func (p *plan) get(id string, g guess) (*Message, error) {
	if r := p.rows[id]; r != nil {
		return r.After, nil
	}
	before, read := p.tx.rows[id]
	if !read {
		if p.tx.busy[id] {
			return nil, errBusy
		}
		if err := p.tx.reach(p.tx.store.db.ShardOf(id)); err != nil {
			return nil, err
		}
		if p.tx.careful {
			g = guessNothing
		}
		if g != guessNothing {
			before = p.tx.store.recent.get(id)
		}
		if before != nil && before.Is(Unindexed) && !p.isNew(before) {
			before, g = nil, guessNothing // any replica may have moved it by now
		}
		if before == nil && g != guessAbsent {
			p.unreadRows = append(p.unreadRows, id)
			return nil, errUnread
		}
	}
	r := &row{Change: Change{Before: before}, id: id, assumed: !read}
	if before != nil {
		r.After = new(*before)
	}
	p.rows[id] = r
	p.order = append(p.order, r)
	return r.After, nil
}

// target describes where a queue's messages go.
func (p *plan) target(q *spec.Queue) Target { return p.tx.store.config.Target(q) }

// create adds a message that get found absent.
func (p *plan) create(m *Message) {
	m.CreatedAt, m.Version = p.opTime(), p.now
	p.rows[m.ID].After = m
}

// opTime is when the current op creates and confirms messages. A Seq must not be before its message's creation, nor a delivery's creation before the confirm.
func (p *plan) opTime() int64 {
	if p.stamp != 0 {
		return min(p.now, p.stamp/1000)
	}
	return p.now
}

// enter changes a message's state. The caller says what it waits for next.
func (p *plan) enter(m *Message, state spec.State, reason string) {
	if m.State != state {
		m.ChangedAt = p.now
	}
	m.Version++
	m.State, m.Reason = state, spec.CleanReason(reason)
	m.Flags &^= Leased | Held | Overdue
	m.Holder.Lease, m.Holder.Since = Lease{}, 0
}

// record adds an event to a message's timeline.
func (p *plan) record(m *Message, kind EventKind, actor, detail string) {
	m.Version++
	m.Flags |= HasEvents
	p.rows[m.ID].Events = append(p.rows[m.ID].Events, kind)
	p.events = append(p.events, Event{
		MessageID: m.ID, Version: m.Version, CreatedAt: p.now, Kind: kind, Actor: actor, Detail: spec.CleanReason(detail),
	})
}

// apply runs one op.
func (p *plan) apply(op *Op) Result {
	p.stamp = op.stamp
	audited, discarded := len(p.audited), p.discardsACopy
	m, err := p.transition(op)
	if err == nil && (len(p.audited) > audited || p.discardsACopy != discarded) {
		err = p.tx.reach(p.tx.store.db.FirstShard()) // which has the audit log and the count of discards
	}
	switch {
	case err != nil:
		return Result{Err: err}
	case op.Lease != nil || op.Verb == Take:
		return Result{State: m.State, Held: new(*m)}
	}
	return Result{State: m.State}
}

// transition returns the message that op has acted on.
func (p *plan) transition(op *Op) (*Message, error) {
	switch op.Verb {
	case Prepare, Send:
		return p.store(op)
	case CallOff:
		return p.callOff(op.message, op.Actor, op.Allow)
	case HandOver:
		return p.handOver(op)
	}
	g := guessRecent
	if op.Verb == Published {
		g = guessNothing // it comes late, often after an acknowledgement that another replica took
	}
	m, err := p.get(op.ID, g)
	if err != nil {
		return nil, err
	}
	if m == nil {
		return nil, UnknownMessage(op.ID)
	}
	if op.Allow != nil {
		if err := op.Allow(m); err != nil {
			return nil, err
		}
	}
	if op.UnchangedSince != 0 && m.ChangedAt > op.UnchangedSince {
		return nil, spec.Conflict.Errorf("message %q has changed meanwhile, and is now %s", m.ID, m.State)
	}
	version := m.Version
	if err = transitions[op.Verb](p, m, op); err == nil && m.Version != version {
		p.audit(m, op)
	}
	return m, err
}

var transitions = [...]func(*plan, *Message, *Op) error{
	Confirm: (*plan).confirm, Cancel: (*plan).cancel, Checked: (*plan).checked,
	Ack: (*plan).ack, Fail: (*plan).fail, Extend: (*plan).extend, Take: (*plan).take,
	Published: (*plan).published, Refused: (*plan).refused, Released: (*plan).released,
	DecideYes: (*plan).decideYes, DecideNo: (*plan).decideNo, Recheck: (*plan).recheck,
	Resend: (*plan).resend, Discard: (*plan).discard,
	Restore: (*plan).restore, Redeliver: (*plan).redeliver, Backfill: (*plan).backfill,
}

// UnknownMessage is the error for an id that the store does not hold.
func UnknownMessage(id string) error {
	return spec.NotFound.Errorf("message %q is unknown, or has been purged", id)
}

func conflict(m *Message, action string) error {
	return spec.Conflict.Errorf("message %q is %s, so it cannot be %s", m.ID, m.State, action)
}
