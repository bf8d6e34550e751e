package dial

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cloudwego/kitex/pkg/discovery"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	avoidFor = 30 * time.Second
	// Names are looked up this often while some replica works, and while none does.
	lookupEvery       = 30 * time.Second
	urgentLookupEvery = time.Second
)

type lookupFunc func(ctx context.Context, host string) ([]string, error)

// name is one entry of Config.Addrs.
type name struct{ host, port string }

// replica is one IP address and port.
type replica struct {
	name       name
	addr       string
	instance   discovery.Instance
	avoidUntil time.Time
}

// replicas knows the addresses behind the configured names, and which of them is in use.
type replicas struct {
	names         []name
	lookup        lookupFunc
	lookupTimeout time.Duration
	life          context.Context
	stop          context.CancelFunc

	mu        sync.Mutex
	list      []*replica
	current   *replica
	lookedUp  time.Time
	lookupErr error
	looking   chan struct{} // not nil during a look-up; closed at its end
}

func newReplicas(addrs []string, lookup lookupFunc, lookupTimeout time.Duration) (*replicas, error) {
	rs := &replicas{lookup: lookup, lookupTimeout: lookupTimeout}
	for _, addr := range addrs {
		host, port, err := net.SplitHostPort(strings.TrimSpace(addr))
		if number, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || number == 0 {
			return nil, spec.Invalid.Fieldf("addrs", "must each be host:port, such as 127.0.0.1:20881; %.80q is not", addr)
		}
		rs.names = append(rs.names, name{cmp.Or(host, "127.0.0.1"), port})
	}
	rs.life, rs.stop = context.WithCancel(context.Background())
	return rs, nil
}

// pick returns the replica in use, or another if that one is avoided. It waits for DNS only when none works.
func (rs *replicas) pick() (*replica, error) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.life.Err() != nil {
		return nil, errClosed
	}
	now := time.Now()
	healthy := rs.choose(now)
	if age := now.Sub(rs.lookedUp); rs.looking == nil && (age > lookupEvery || !healthy && age > urgentLookupEvery) {
		rs.looking = make(chan struct{})
		go rs.refresh()
	}
	if looking := rs.looking; !healthy && looking != nil {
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

// choose sets current and reports whether it is healthy. If all are avoided, it takes the one that failed longest ago.
func (rs *replicas) choose(now time.Time) bool {
	if rs.current != nil && !rs.current.avoidUntil.After(now) {
		return true
	}
	rs.current = nil
	for _, i := range rand.Perm(len(rs.list)) { //nolint:gosec // no secret
		if r := rs.list[i]; rs.current == nil || r.avoidUntil.Before(rs.current.avoidUntil) {
			rs.current = r
		}
	}
	return rs.current != nil && !rs.current.avoidUntil.After(now)
}

func (rs *replicas) avoid(r *replica) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r.avoidUntil = time.Now().Add(avoidFor)
}

// refresh looks up every name. A name that fails keeps the addresses it had.
func (rs *replicas) refresh() {
	ctx, cancel := context.WithTimeout(rs.life, rs.lookupTimeout)
	defer cancel()
	ips, errs := make([][]string, len(rs.names)), make([]error, len(rs.names))
	var lookups sync.WaitGroup
	for i, n := range rs.names {
		lookups.Go(func() { ips[i], errs[i] = rs.lookup(ctx, n.host) })
	}
	lookups.Wait()

	rs.mu.Lock()
	defer rs.mu.Unlock()
	var list []*replica
	for i, n := range rs.names {
		for _, ip := range ips[i] {
			list = append(list, rs.replicaAt(n, net.JoinHostPort(ip, n.port)))
		}
		for _, r := range rs.list {
			if errs[i] != nil && r.name == n {
				list = append(list, r)
			}
		}
	}
	if !slices.Contains(list, rs.current) {
		rs.current = nil
	}
	rs.list, rs.lookedUp, rs.lookupErr = list, time.Now(), cmp.Or(errs...)
	close(rs.looking)
	rs.looking = nil
}

// replicaAt returns the known replica at addr, with its history, or a new one.
func (rs *replicas) replicaAt(n name, addr string) *replica {
	for _, r := range rs.list {
		if r.addr == addr {
			return r
		}
	}
	return &replica{name: n, addr: addr, instance: discovery.NewInstance("tcp", addr, discovery.DefaultWeight, nil)}
}

// hostOf returns the host that the certificate of the replica at addr must name.
func (rs *replicas) hostOf(addr string) string {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	host, _, _ := net.SplitHostPort(addr)
	return rs.replicaAt(name{host: host}, addr).name.host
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
