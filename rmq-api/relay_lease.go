package rmq

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

const (
	leaseBeatEvery = time.Second
	leaseLapse     = 4 * time.Second
)

// lease picks the one relay that works. It only saves effort: two relays at work are still correct.
//
// The holder raises a counter. A relay that sees it stand still for leaseLapse, by its own clock, takes over.
type lease struct {
	db   database
	self string

	beatAt     time.Time // when this relay last raised the counter; zero if it is not the holder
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
	var holder string
	var beat int64
	err := l.db.QueryRowContext(ctx, "SELECT holder, beat FROM rmq_outbox_lease WHERE id = 1").Scan(&holder, &beat)
	if errors.Is(err, sql.ErrNoRows) {
		n, err := changed(ctx, l.db, l.db.insertIfNew("rmq_outbox_lease (id, holder, beat) VALUES (1, ?, 1)"), l.self)
		return n == 1, err
	}
	if err != nil {
		return false, err
	}
	if beat != l.seen || l.seenAt.IsZero() {
		l.seen, l.seenAt = beat, time.Now()
	}
	if holder != l.self && holder != "" && time.Since(l.seenAt) < leaseLapse {
		return false, nil
	}
	n, err := changed(ctx, l.db, l.db.bind("UPDATE rmq_outbox_lease SET holder = ?, beat = beat + 1 WHERE id = 1 AND beat = ?"), l.self, beat)
	return n == 1, err
}

// flush puts all commits so far on disk.
func (l *lease) flush(ctx context.Context) error {
	return l.db.flush(ctx, "UPDATE rmq_outbox_lease SET beat = beat + 1 WHERE id = 1")
}

// release lets another relay take over without waiting. If it fails, the lease lapses.
func (l *lease) release(ctx context.Context) {
	if l.standingBy {
		return
	}
	l.beatAt = time.Time{}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseBeatEvery)
	defer cancel()
	_, _ = l.db.ExecContext(ctx, l.db.bind("UPDATE rmq_outbox_lease SET holder = '' WHERE id = 1 AND holder = ?"), l.self)
}
