package rmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/pause"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	pageRows = 500
	// turnTimeout keeps a silent database connection from stopping the relay for good.
	turnTimeout = 30 * time.Second
	// relayGather is the least time from one turn to the next, unless rows are left, so that a busy producer's rows go in batches.
	relayGather  = 3 * time.Millisecond
	maxRelayWait = time.Second
)

// Relay forwards the outbox's rows to the service until ctx ends, and then returns nil. It waits out
// failures of the database or the service, and returns an error only if the client is closed, or the
// token is refused or lacks the produce permission altogether. Any number of relays may run, in any
// processes: one works and the others stand by. Each reports to the service, where operators see the outbox.
//
// A row is deleted once the service has stored it. One that the service refuses is parked: see [OutboxCore.Parked].
func (o *OutboxCore) Relay(ctx context.Context) error {
	if o.client == nil {
		return spec.Invalid.Fieldf("client", "is required to relay")
	}
	running, stop := o.client.untilClosed(ctx)
	r := &relay{OutboxCore: o, lease: lease{db: o.db, self: NewID()}, limit: pageRows, health: o.addRelay()}
	defer o.removeRelay(r.health)
	reports := &reporter{OutboxCore: o, health: r.health, name: processName() + "#" + NewID()}
	var background sync.WaitGroup
	background.Go(func() { reports.countLoop(running) })
	background.Go(func() { stop(reports.reportLoop(running)) })
	stop(r.run(running))
	r.lease.release(running)
	background.Wait()
	if ctx.Err() == nil {
		return context.Cause(running)
	}
	reports.sayStopped(ctx)
	return nil
}

// refusesToken reports whether the service would refuse any row with this error.
func refusesToken(err error) bool {
	refusal, ok := errors.AsType[*spec.Error](err)
	return errors.Is(err, ErrUnauthenticated) || ok && refusal.Code == spec.Forbidden && refusal.Field == spec.FieldToken
}

// shardIsDown reports whether a call has failed only for the shard that its message needs.
func shardIsDown(err error) bool {
	failure, ok := errors.AsType[*spec.Error](err)
	return ok && failure.Code == spec.Unavailable && failure.Field == spec.FieldShard
}

// relay is one call of Relay. It keeps no position: each turn starts at the oldest row, so a row that commits late is
// found like any other. Rows that cannot go are set aside, so that no turn reads past them. It holds no lock either.
// Sending a row twice is harmless, and the service stores a row only after the one before it with the same key.
type relay struct {
	*OutboxCore
	lease     lease
	health    *relayHealth
	aside     *asideRows
	otherKeys keySearch
	callOffs  callOffSearch
	// limit is how many rows to read. It is lowered while bodies are large.
	limit int
	// moved counts the rows that this turn has deleted or set aside, and unfinished says that it has left work.
	moved      int
	unfinished bool
}

// run takes turns until ctx ends, or returns the error that no wait can cure.
func (r *relay) run(ctx context.Context) error {
	waits := newBackOff(maxRelayWait)
	for activeAt := time.Now(); ctx.Err() == nil; {
		began := time.Now()
		r.health.beginTurn()
		err := r.turn(ctx)
		if errors.Is(err, errLeaseLost) || r.moved > 0 && !refusesToken(err) {
			err = nil
		}
		if err == nil && r.unfinished && !r.aside.loaded {
			continue // this says nothing about whether it can forward
		}
		switch isNew := r.health.endTurn(r.lease.standingBy, err); {
		case ctx.Err() != nil:
		case refusesToken(err):
			return err
		case err != nil:
			if isNew {
				r.client.log.Warn("rmq: the relay is waiting, and will keep trying", "error", err)
			}
			_ = r.db.leaveStandby(ctx, err)
			r.lease.release(ctx) // another relay may have better luck
			pause.For(ctx, waits.NextBackOff())
		case r.lease.standingBy:
			pause.For(ctx, r.pollEvery)
		default:
			waits.Reset()
			if r.moved > 0 {
				activeAt = began
			}
			if !r.unfinished && r.idle(ctx, began, activeAt) {
				activeAt = time.Now()
			}
		}
	}
	return nil
}

// idle waits for the next turn, and reports whether a row has been written here. Rows of other programs
// come unannounced, so the relay looks often after any activity, and ever more seldom while there is none.
func (r *relay) idle(ctx context.Context, lastTurn, activeAt time.Time) (written bool) {
	pause.For(ctx, relayGather-time.Since(lastTurn))
	wait := min(r.pollEvery, time.Since(activeAt)/4)
	if r.moved > 0 {
		wait = 0
	}
	select {
	case <-r.written:
		return true
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return false
}

// turn is work that cannot hang.
func (r *relay) turn(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, turnTimeout+r.client.cfg.Timeout)
	defer cancel()
	ctx, breakOff := context.WithCancelCause(ctx)
	defer breakOff(nil)
	defer r.lease.server.during(ctx, r.db, breakOff)()
	err := r.work(ctx)
	if errors.Is(context.Cause(ctx), errServerReplaced) { // also if it has waited for a statement whose error does not count
		return errServerReplaced
	}
	return err
}

// work forwards a page of the oldest rows, and takes a step with those that are set aside.
func (r *relay) work(ctx context.Context) error {
	r.moved, r.unfinished = 0, false
	if held, err := r.lease.hold(ctx); !held {
		return err
	}
	if r.aside == nil || r.aside.term != r.lease.term {
		r.aside, r.otherKeys, r.callOffs = newAsideRows(r.lease.term), keySearch{}, callOffSearch{}
	}
	if loaded, err := r.loadAside(ctx); !loaded {
		return err
	}
	rowErr, err := r.forwardOldest(ctx)
	if err != nil {
		return err
	}
	return cmp.Or(r.sweepAside(ctx), rowErr)
}

// forwardOldest forwards one page. Behind a full one, it also looks for rows that should not wait.
// Its first error is that of a row which must be tried again, and its second one ends the turn.
func (r *relay) forwardOldest(ctx context.Context) (rowErr, err error) {
	oldest, err := r.read(ctx, notAside)
	if err != nil {
		return nil, err
	}
	if r.unfinished = r.unfinished || oldest.full; oldest.full {
		if more, err := r.forwardCallOffs(ctx, oldest); more || err != nil {
			return nil, err
		}
	}
	if err = r.forward(ctx, oldest.rows, r.aside.keys); err == nil && oldest.full {
		err = r.forwardOtherKeys(ctx, oldest.rows)
	}
	return firstFailure(oldest.rows), err
}

// read returns a page of whole rows.
func (r *relay) read(ctx context.Context, c condition) (page, error) {
	p, err := r.readRows(ctx, c, r.limit, true)
	if p.heavy {
		r.limit = len(p.rows)
	} else if p.full {
		r.limit = min(2*r.limit, pageRows)
	}
	return p, readError(cmp.Or(err, r.db.hashKeys(ctx, p.rows)))
}

func readError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("read the outbox: %w", err)
}
