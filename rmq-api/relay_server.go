package rmq

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reliable-message/rmq/rmq-api/internal/sqldriver"
	"github.com/reliable-message/rmq/rmq-api/shared/pause"
)

const (
	// slowTurn is how long a turn runs before the relay asks whether its server has been replaced.
	slowTurn = 1500 * time.Millisecond
	// The first question may go to an idle connection. A later one may need a login, which first tries a host that is gone.
	firstProbeTimeout, probeTimeout = time.Second, 3 * time.Second
	probeGap                        = 250 * time.Millisecond
)

var errServerReplaced = errors.New("another database server has become the primary")

// serverWatch breaks off a turn that waits for a server which a failover has replaced. A machine that is lost
// closes no connection. A server that is only slow keeps its turn.
type serverWatch struct {
	// name is that of the server which the relay last heard from.
	name atomic.Pointer[string]
	// inService is set while the turn waits for RMQ, and not for the database.
	inService atomic.Bool
}

// during watches one turn, until stop is called.
func (w *serverWatch) during(ctx context.Context, db database, breakOff context.CancelCauseFunc) (stop func()) {
	if db.Dialect == SQLite {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Add(1)
	timer := time.AfterFunc(slowTurn, func() {
		defer watching.Done()
		if w.awaitAnother(ctx, db) {
			breakOff(errServerReplaced)
		}
	})
	return func() {
		if cancel(); !timer.Stop() {
			watching.Wait()
		}
	}
}

// awaitAnother reports false if ctx ends first.
func (w *serverWatch) awaitAnother(ctx context.Context, db database) bool {
	for timeout := firstProbeTimeout; pause.For(ctx, probeGap); {
		if w.inService.Load() {
			continue
		}
		var name string
		var readOnly bool
		asking, cancel := context.WithTimeout(ctx, timeout)
		err := queryRow(asking, db, "SELECT "+db.serverName()+", "+db.isReadOnly()).Scan(&name, &readOnly)
		silent := asking.Err() != nil
		cancel()
		if last := w.name.Load(); err == nil && !readOnly && last != nil && *last != name {
			return true
		}
		if (silent || readOnly) && ctx.Err() == nil {
			db.closeIdle(ctx, func(context.Context, sqldriver.Querier) bool { return true })
			timeout = probeTimeout
		}
	}
	return false
}
