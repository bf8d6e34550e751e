package dal

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/audit"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

// Imported is an unfinished message of another system.
type Imported struct {
	// Message must be valid, with only an id, a queue and a body.
	Message spec.Message
	// State is Prepared, InDoubt, Ready or Dead. Reason counts for InDoubt and Dead.
	State    spec.State
	Reason   string
	Attempts int32
	// A time that is 0, or lies ahead, is taken as now.
	CreatedAt, ConfirmedAt int64
}

// ImportResult has an effect or a *spec.Error.
type ImportResult struct {
	Effect spec.ImportEffect
	Err    error
}

// importRow outlives its message, so that a repeated import never brings back a finished one.
type importRow struct {
	bun.BaseModel `bun:"table:rmq_imports,alias:rmq_imports"`

	ID string `bun:"id,pk"`
	// State is the furthest that the message has been seen to get in its source.
	State spec.State
}

// Import stores messages with distinct ids in one commit, with an audit entry in the actor's name. A dry run only says what that would do.
func (s *Store) Import(ctx context.Context, actor string, messages []Imported, dryRun bool) (results []ImportResult, err error) {
	if len(messages) == 0 {
		return nil, nil
	}
	ids := make([]string, len(messages))
	for i := range messages {
		ids[i] = messages[i].Message.ID
	}
	catalog, err := s.Reload(ctx)
	if err != nil {
		return nil, err
	}
	var rows []importRow
	ctx = database.Routed(ctx)
	_, err = s.commit(ctx, nil, func(tx *transaction) (*plan, error) {
		conn, err := tx.Begin(ctx)
		if err != nil {
			return nil, err
		}
		if err := tx.readMessages(ctx, ids); err != nil {
			return nil, err
		}
		seen, err := importedStates(ctx, conn, ids)
		if err != nil {
			return nil, err
		}
		p := newPlan(tx, len(messages))
		rows, results = nil, make([]ImportResult, len(messages))
		for i := range messages {
			in, result := &messages[i], &results[i]
			if result.Effect, result.Err = p.importOne(in, seen[ids[i]], dryRun); mustWait(result.Err) {
				return nil, result.Err
			}
			if result.Err == nil && progress(in.State) > progress(seen[ids[i]]) {
				rows = append(rows, importRow{ID: ids[i], State: in.State})
			}
		}
		if dryRun || len(rows) == 0 {
			return nil, nil
		}
		p.auditImport(actor, ids, results)
		slices.SortFunc(rows, func(a, b importRow) int { return cmp.Compare(a.ID, b.ID) })
		_, err = s.db.UpdateOnConflict(conn.NewInsert().Model(&rows), "id").Set("state = " + s.db.Incoming("state")).Exec(ctx)
		return p, err
	})
	if err == nil && !dryRun && len(rows) == 0 {
		err = s.db.AwaitStandby(ctx, catalog.generation)
	}
	return results, err
}

func (p *plan) auditImport(actor string, ids []string, results []ImportResult) {
	var changed []string
	for i, result := range results {
		if result.Err == nil && result.Effect != spec.ImportPresent {
			changed = append(changed, ids[i])
		}
	}
	if len(changed) > 0 {
		detail := fmt.Sprintf("%d messages, with ids from %q to %q", len(changed), slices.Min(changed), slices.Max(changed))
		p.audited = append(p.audited, audit.NewEntry(p.now, actor, "message.import", "", detail))
	}
}

// ImportedStates returns, for those of the ids that were imported, the furthest state seen in their source.
func (s *Store) ImportedStates(ctx context.Context, ids []string) (map[string]spec.State, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	generation := s.db.Generation()
	states, err := importedStates(database.Routed(ctx), s.db.Reads, ids)
	if err != nil {
		return nil, s.db.Safe(err)
	}
	return states, s.db.AwaitStandby(ctx, generation)
}

func importedStates(ctx context.Context, db bun.IDB, ids []string) (map[string]spec.State, error) {
	var rows []importRow
	err := db.NewSelect().Model(&rows).Where("id IN (?)", bun.List(ids)).Scan(ctx)
	states := make(map[string]spec.State, len(rows))
	for _, row := range rows {
		states[row.ID] = row.State
	}
	return states, err
}

// progress orders the states in which a source can have a message. The empty state comes first.
func progress(state spec.State) int {
	switch state {
	case "":
		return 0
	case spec.Ready:
		return 2
	case spec.Dead:
		return 3
	default:
		return 1
	}
}

// importOne takes over what has happened in the source since the message was seen there, if ever.
func (p *plan) importOne(in *Imported, seen spec.State, dryRun bool) (spec.ImportEffect, error) {
	m, err := p.get(in.Message.ID, guessNothing)
	fresh := newMessage(&in.Message, true)
	switch {
	case err != nil:
		return "", err
	case m != nil && !bytes.Equal(m.Digest, fresh.Digest):
		return "", spec.Conflict.Errorf("message %q already exists with another queue or body", m.ID)
	case progress(in.State) <= progress(seen):
		return spec.ImportPresent, nil
	case m != nil:
		return p.catchUp(m, in)
	case seen == spec.Ready:
		return spec.ImportPresent, nil // finished here, and purged
	case dryRun:
		return spec.ImportNew, nil
	}
	// An undecided message that is purged, and now confirmed, comes here too: it may have been cancelled.
	if err := p.admit(fresh, Prepare); err != nil {
		return "", err
	}
	p.create(fresh)
	fresh.CreatedAt = p.past(cmp.Or(in.CreatedAt, in.ConfirmedAt))
	switch in.State {
	case spec.Prepared:
		p.awaitCheck(fresh, p.catalog.check(fresh.checkPartition()).After.Milliseconds())
	case spec.InDoubt:
		p.doubt(fresh, in.Reason)
	default:
		err = p.acceptImported(fresh, in)
	}
	return spec.ImportNew, err
}

func (p *plan) catchUp(m *Message, in *Imported) (spec.ImportEffect, error) {
	switch {
	case in.State.Undecided():
	case m.ConfirmedAt == 0 && m.Is(Withdrawn):
		return "", spec.Conflict.Errorf("message %q is confirmed in the source, but its producer has cancelled it here", m.ID)
	case m.ConfirmedAt == 0:
		if m.State == spec.Cancelled {
			p.record(m, EventLateConfirm, "", "")
		}
		return spec.ImportUpdated, p.acceptImported(m, in)
	case in.State == spec.Dead && m.State == spec.Ready && m.Delivery == 0:
		p.kill(m, in.Reason)
		return spec.ImportUpdated, nil
	}
	return spec.ImportPresent, nil
}

func (p *plan) acceptImported(m *Message, in *Imported) error {
	m.Flags &^= Checking
	m.ConfirmedAt = max(m.CreatedAt, p.past(cmp.Or(in.ConfirmedAt, in.CreatedAt)))
	if in.State == spec.Dead {
		m.Attempts = in.Attempts
		p.kill(m, in.Reason)
		return nil
	}
	err := p.start(m)
	m.Attempts += min(in.Attempts, int32(len(p.catalog.queue(m.Queue).Resend))) // at least one attempt is left
	return err
}

// past returns a time from a source, or now if it cannot be right.
func (p *plan) past(at int64) int64 {
	if at <= 0 {
		return p.now
	}
	return min(at, p.now)
}
