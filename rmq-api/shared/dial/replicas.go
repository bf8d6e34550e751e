package dial

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/cloudwego/kitex/pkg/discovery"
)

const (
	avoidFor = 30 * time.Second
	// urgentLookupEvery is how often the source is asked while no replica works.
	urgentLookupEvery = time.Second
	// slowLookup is the least that a failed look-up takes when the source itself is down.
	slowLookup = 250 * time.Millisecond
)

// source is where the replicas' addresses come from: DNS or a registry.
type source struct {
	// find returns all addresses to use, also when it fails. It is never called twice at once.
	find           func(context.Context) ([]address, error)
	every, timeout time.Duration
}

// address is what a source knows of a replica.
type address struct {
	addr string
	// host is the name that the replica's certificate must have.
	host   string
	weight int
	// A spare is used only while no other replica works.
	spare bool
}

// replica is one address, with its history.
type replica struct {
	addr       string
	instance   discovery.Instance
	found      address
	avoidUntil time.Time
}

func (r *replica) healthy(now time.Time) bool { return !r.avoidUntil.After(now) }

// compare puts the replica that failed longest ago first, but a healthy spare after the other healthy ones.
func (r *replica) compare(other *replica, now time.Time) int {
	switch {
	case r.found.spare == other.found.spare || !r.healthy(now) || !other.healthy(now):
		return r.avoidUntil.Compare(other.avoidUntil)
	case r.found.spare:
		return 1
	default:
		return -1
	}
}

// replicas knows the addresses that a source has given, and which of them is in use.
type replicas struct {
	source source
	life   context.Context
	stop   context.CancelFunc

	mu         sync.Mutex
	list       []*replica
	current    *replica
	lookedUp   time.Time
	lookupErr  error
	sourceDown bool
	looking    chan struct{} // not nil during a look-up; closed at its end
}

func newReplicas(from source) *replicas {
	rs := &replicas{source: from}
	rs.life, rs.stop = context.WithCancel(context.Background())
	return rs
}

// pick returns the replica in use, or another if that one is avoided. It waits for the source only when none works,
// and not for a source that is down while there is any address to try.
func (rs *replicas) pick() (*replica, error) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.life.Err() != nil {
		return nil, errClosed
	}
	now := time.Now()
	healthy := rs.choose(now)
	if age := now.Sub(rs.lookedUp); rs.looking == nil && (age > rs.source.every || !healthy && age > urgentLookupEvery) {
		rs.looking = make(chan struct{})
		go rs.refresh()
	}
	if looking := rs.looking; !healthy && looking != nil && (rs.current == nil || !rs.sourceDown) {
		rs.mu.Unlock()
		<-looking
		rs.mu.Lock()
		rs.choose(time.Now())
	}
	if rs.current == nil {
		return nil, rs.lookupErr
	}
	return rs.current, nil
}

// choose sets current and reports whether it is healthy. Among equals, it draws one by their weights.
func (rs *replicas) choose(now time.Time) bool {
	if rs.current != nil && rs.current.healthy(now) {
		return true
	}
	rs.current = nil
	var lowest float64
	for _, r := range rs.list {
		lot := rand.ExpFloat64() / float64(r.found.weight) //nolint:gosec // no secret
		if rs.current == nil || cmp.Or(r.compare(rs.current, now), cmp.Compare(lot, lowest)) < 0 {
			rs.current, lowest = r, lot
		}
	}
	return rs.current != nil && rs.current.healthy(now)
}

func (rs *replicas) avoid(r *replica) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r.avoidUntil = time.Now().Add(avoidFor)
}

// refresh asks the source, and leaves a replica that it no longer lists.
func (rs *replicas) refresh() {
	ctx, cancel := context.WithTimeout(rs.life, rs.source.timeout)
	defer cancel()
	began := time.Now()
	addresses, err := rs.source.find(ctx)

	rs.mu.Lock()
	defer rs.mu.Unlock()
	list := make([]*replica, len(addresses))
	for i, found := range addresses {
		if list[i] = rs.at(found.addr); list[i] == nil {
			list[i] = &replica{addr: found.addr, instance: discovery.NewInstance("tcp", found.addr, found.weight, nil)}
		}
		list[i].found = found
	}
	if !slices.Contains(list, rs.current) || rs.current.found.spare {
		rs.current = nil
	}
	rs.list, rs.lookedUp, rs.lookupErr = list, time.Now(), err
	rs.sourceDown = err != nil && rs.lookedUp.Sub(began) > slowLookup
	close(rs.looking)
	rs.looking = nil
}

// at returns the known replica at addr, or nil.
func (rs *replicas) at(addr string) *replica {
	for _, r := range rs.list {
		if r.addr == addr {
			return r
		}
	}
	return nil
}

// hostOf returns the host that the certificate of the replica at addr must name.
func (rs *replicas) hostOf(addr string) string {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r := rs.at(addr); r != nil {
		return r.found.host
	}
	host, _, _ := net.SplitHostPort(addr)
	return host
}

func (rs *replicas) close() {
	rs.mu.Lock()
	rs.stop()
	looking := rs.looking
	rs.mu.Unlock()
	if looking != nil {
		<-looking
	}
}
