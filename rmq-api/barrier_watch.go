package rmq

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/reliable-message/rmq/rmq-api/internal/sqldriver"
	"github.com/reliable-message/rmq/rmq-api/shared/pause"
)

// Nobody tells the barrier how a transaction ends that the caller began. So it looks for the marker, which others can
// see once that has committed. This only saves time: a message that it misses is decided by its check-back.

const (
	watchGap = 2 * time.Millisecond
	maxWatch = time.Minute
)

// commitWatch holds the markers that may yet commit, in the order of their inserts.
type commitWatch struct {
	// lasts is how long a marker is looked for.
	lasts time.Duration
	added chan struct{}

	mu      sync.Mutex
	markers []*watchedMarker
	running bool
}

type watchedMarker struct {
	id, key       string
	since, lookAt time.Time
}

// Add is [Barrier.Add] for a driver's package.
func (b *BarrierCore) Add(ctx context.Context, tx sqldriver.Execer, m Message) (id string, err error) {
	return b.sender(tx, b.watchFor).Send(ctx, m)
}

// CallOff is [Barrier.CallOff] for a driver's package.
func (b *BarrierCore) CallOff(ctx context.Context, tx sqldriver.Execer, m Message) error {
	return b.sender(tx, b.watchFor).CallOff(ctx, m)
}

func (b *BarrierCore) watchFor(id, key string) {
	w := &b.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	w.markers = append(w.markers, &watchedMarker{id: id, key: key, since: time.Now()})
	w.running = w.running || b.markers.client.start(b.watchLoop)
	signal(w.added)
}

// holds reports whether a message with this key is being looked for.
func (w *commitWatch) holds(key string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return key != "" && slices.ContainsFunc(w.markers, func(m *watchedMarker) bool { return m.key == key })
}

// watchLoop confirms the messages whose markers have committed, until it has none to look for.
func (b *BarrierCore) watchLoop() {
	ctx, w := b.markers.client.life, &b.watch
	for pause.For(ctx, watchGap) {
		ids, next := w.due()
		if next.IsZero() {
			return
		}
		for chunk := range slices.Chunk(ids, markersPerQuery) {
			committed, err := b.committedAmong(ctx, chunk)
			if err != nil || !b.tell(ctx, committed, func(string) bool { return true }) {
				break // the next look tries again, and no later marker may overtake these
			}
			w.forget(committed)
		}
		select {
		case <-time.After(time.Until(next)):
		case <-w.added:
		case <-ctx.Done():
		}
	}
}

// due returns the markers to look for now, and the time of the next look, which is zero if the loop must end.
// Every look takes all that are under a second old. Older ones have probably rolled back, and are due ever more seldom,
// or with a later one of their key. So transactions that follow each other are confirmed in their key's order.
func (w *commitWatch) due() (ids []string, next time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	w.markers = slices.DeleteFunc(w.markers, func(m *watchedMarker) bool { return now.Sub(m.since) > w.lasts })
	w.running = len(w.markers) > 0
	dueKeys := map[string]bool{}
	for _, m := range slices.Backward(w.markers) {
		if age := now.Sub(m.since); age < time.Second || !m.lookAt.After(now) || dueKeys[m.key] {
			ids, m.lookAt, dueKeys[m.key] = append(ids, m.id), now.Add(age/4), m.key != ""
		}
		if next.IsZero() || m.lookAt.Before(next) {
			next = m.lookAt
		}
	}
	slices.Reverse(ids)
	return ids, next
}

func (w *commitWatch) forget(ids []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.markers = slices.DeleteFunc(w.markers, func(m *watchedMarker) bool { return slices.Contains(ids, m.id) })
}

// committedAmong returns those of the ids whose markers have committed and are on disk, in their order.
func (b *BarrierCore) committedAmong(ctx context.Context, ids []string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	db := b.markers.db
	c := db.among("id", ids).and(where("owner = ? AND committed = 1", b.markers.storedOwner))
	var found []string
	var server int64
	scan := func(row sqldriver.Row, id *string) error { return row.Scan(id, &server) }
	err := db.reading(ctx, func(on sqldriver.Querier) (err error) {
		found, err = collect(ctx, on, scan, db.bind("SELECT id, "+db.serverID()+" FROM rmq_barrier"+db.byKey()+" WHERE "+c.sql), c.args...)
		return err
	})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return slices.DeleteFunc(ids, func(id string) bool { return !slices.Contains(found, id) }), b.markers.renewOn(ctx, server, found[0])
}
