package rmq

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	leaseBeatEvery = time.Second
	leaseLapse     = 4 * time.Second
)

var errLeaseLost = errors.New("another relay has taken over")

// lease picks the one relay that works. A relay that has lost it unawares can still send rows that it has read,
// which is harmless, but can set none aside.
//
// The holder raises a counter. A relay that sees it stand still for leaseLapse, by its own clock, takes over.
type lease struct {
	db     database
	server serverWatch
	// term is the holder's name. It changes whenever the relay takes the lease anew, and always starts with self.
	self, term string

	beatAt     time.Time // when this relay last took or renewed the lease; zero if it is not the holder
	standingBy bool      // another relay is known to be the holder
	seen       int64
	seenAt     time.Time
}

// hold reports whether this relay should work now.
func (l *lease) hold(ctx context.Context) (bool, error) {
	if time.Since(l.beatAt) < leaseBeatEvery {
		return true, nil
	}
	held, err := l.take(ctx)
	if err != nil {
		l.standingBy = false // the write may have taken effect
		return false, fmt.Errorf("take the relay's lease: %w", err)
	}
	if l.standingBy, l.beatAt = !held, (time.Time{}); held {
		l.beatAt = time.Now()
	}
	return held, nil
}

func (l *lease) take(ctx context.Context) (bool, error) {
	var holder, server string
	var beat int64
	var readOnly bool // a relay on a standby could not take over, however alive the holder looks there
	read := func() error {
		return queryRow(ctx, l.db, "SELECT holder, beat, "+l.db.isReadOnly()+", "+l.db.serverName()+" FROM rmq_outbox_lease WHERE id = 1").
			Scan(&holder, &beat, &readOnly, &server)
	}
	err := read()
	if errors.Is(err, sql.ErrNoRows) {
		if _, err = l.db.Exec(ctx, l.db.insertIfNew("rmq_outbox_lease (id, holder, beat) VALUES (1, '', 0)")); err == nil {
			err = read()
		}
	}
	if err != nil {
		return false, err
	}
	if readOnly {
		return false, errReadOnly
	}
	l.server.name.Store(&server)
	if beat != l.seen || l.seenAt.IsZero() {
		l.seen, l.seenAt = beat, time.Now()
	}
	// A failover can leave an earlier term of this relay in the row.
	if !strings.HasPrefix(holder, l.self) && holder != "" && time.Since(l.seenAt) < leaseLapse {
		return false, nil
	}
	if holder != l.term || l.beatAt.IsZero() {
		l.term = l.self + NewID()
	}
	n, err := l.db.Exec(ctx, l.db.bind("UPDATE rmq_outbox_lease SET holder = ?, beat = beat + 1 WHERE id = 1 AND beat = ?"), l.term, beat)
	return n == 1, err
}

// flush puts all of a server's commits so far on disk, and proves that no other relay has worked in this term.
func (l *lease) flush(ctx context.Context, server int64) error {
	held := where("id = 1 AND holder = ?", l.term).and(l.db.onServer(server))
	err := l.db.flush(ctx, "UPDATE rmq_outbox_lease SET beat = beat + 1 WHERE "+held.sql, held.args...)
	if errors.Is(err, sql.ErrNoRows) {
		l.beatAt, err = time.Time{}, errLeaseLost
	}
	return err
}

// release ends the term, and lets another relay take over without waiting. If it fails, the lease lapses.
func (l *lease) release(ctx context.Context) {
	if l.standingBy {
		return
	}
	l.beatAt = time.Time{}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseBeatEvery)
	defer cancel()
	_, _ = l.db.Exec(ctx, l.db.bind("UPDATE rmq_outbox_lease SET holder = '' WHERE id = 1 AND holder = ? AND NOT "+l.db.isReadOnly()), l.term)
}
