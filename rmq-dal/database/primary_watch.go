package database

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/pause"
)

// One connection, beside the pools, keeps asking its server whether it can write. A slow answer alone moves nothing:
// the pools leave a silent server only for one that answers.

const (
	askEvery = 500 * time.Millisecond
	// patience is how long the server may be silent before the search for another begins.
	patience = 1500 * time.Millisecond
	// returnEvery is how often a better server is looked for, and returnTimeout how long it has to answer.
	returnEvery, returnTimeout = time.Second, 2 * time.Second
	// returnGrace is how long the statements on a Galera node have to finish when it is left for a better one.
	returnGrace = 2 * time.Second
	logEvery    = 10 * time.Second
)

var errSilent = &Failure{kind: ErrUnreachable, detail: "the server does not answer"}

// contact is the watch's connection.
type contact struct {
	session
	place place
}

// hangUp may be called on nil. The server may be gone, so an error says nothing.
func (c *contact) hangUp() {
	if c != nil {
		_ = c.Close()
	}
}

// findPrimary starts the watch once a host can write. If all fail it gives up, unless it is patient and one of them is
// a server that a failover may yet promote.
func findPrimary(ctx context.Context, d Dialect, hosts []host, logger *slog.Logger, patient bool) (*primary, error) {
	p := &primary{dialect: d, hosts: hosts, logger: logger, conns: map[*poolConn]struct{}{}}
	p.logins, p.endLogins = context.WithCancel(context.Background())
	waiting := false
	first, err := p.seek(ctx, func(latest, all error, allFailed bool) bool {
		if waiting = waiting || patient && isNotPrimary(latest); waiting {
			p.noteFault(all)
		}
		return waiting || !allFailed
	})
	if err != nil {
		return nil, err
	}
	p.moveTo(first.place, 0)

	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var loops sync.WaitGroup
	better := make(chan *contact)
	loops.Go(func() { p.watchLoop(ctx, first, better) })
	for host := range hosts {
		loops.Go(func() { p.returnLoop(ctx, host, better) })
	}
	loops.Go(func() { p.deposedLoop(ctx) })
	p.stop = func() {
		cancel()
		loops.Wait()
	}
	return p, nil
}

func (p *primary) watchLoop(ctx context.Context, c *contact, better <-chan *contact) {
	for c != nil {
		select {
		case <-time.After(askEvery):
			c = p.check(ctx, c)
		case next := <-better:
			if p.isBetter(next.place) { // another may have come first
				p.replace(c.place, next.place)
				c, next = next, c
			}
			next.hangUp()
		case <-ctx.Done():
			c.hangUp()
			return
		}
	}
}

// check returns c if its server can write, and otherwise waits for one that can. It returns nil once ctx has ended.
func (p *primary) check(ctx context.Context, c *contact) *contact {
	next, err := p.ask(ctx, c)
	if err == nil {
		next.hangUp()
		p.moveTo(c.place, 0)
		return c
	}
	c.hangUp()
	if next != nil || isNotPrimary(err) {
		p.drop(c.place.is, 0)
	}
	if next == nil {
		if ctx.Err() == nil {
			p.noteFault(sanitize(p.dialect, err))
		}
		if next = p.awaitPrimary(ctx); next == nil {
			return nil
		}
	}
	if !isNotPrimary(err) {
		p.depose(c.place, next.place)
	}
	p.moveTo(next.place, 0)
	return next
}

// replace leaves a server that still answers. The commits on an impaired PostgreSQL would wait for ever.
func (p *primary) replace(last, next place) {
	grace := time.Duration(0)
	if last.cluster != "" {
		grace = returnGrace
	}
	p.depose(last, next)
	p.moveTo(next, grace)
}

// depose remembers a server that is left although it has not said that it is no primary.
func (p *primary) depose(last, next place) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if next.id != last.id && next.cluster == "" {
		p.deposed = last
	}
}

// ask brings c's place up to date. While it gets no answer it looks for another contact, and gives up if it finds one.
func (p *primary) ask(ctx context.Context, c *contact) (next *contact, err error) {
	ctx, cancel := context.WithCancel(ctx)
	var search sync.WaitGroup
	search.Go(func() {
		if !pause.For(ctx, patience) {
			return
		}
		p.noteFault(errSilent)
		if next = p.awaitPrimary(ctx); next != nil && next.place.is(c.place) {
			pause.For(ctx, patience) // if the server was only slow, it is about to answer c too
		}
		cancel()
	})
	server, err := c.inspect(ctx)
	cancel()
	if search.Wait(); err == nil {
		c.place.server = server
	}
	return next, err
}

// awaitPrimary returns nil if ctx ends first.
func (p *primary) awaitPrimary(ctx context.Context) *contact {
	found, _ := p.seek(ctx, func(_, all error, _ bool) bool {
		p.noteFault(all)
		return true
	})
	return found
}

// returnLoop offers a host whenever its server is better than the current one.
func (p *primary) returnLoop(ctx context.Context, host int, better chan<- *contact) {
	for pause.For(ctx, returnEvery) {
		if !p.place().yieldsTo(host) {
			continue
		}
		trying, cancel := context.WithTimeout(ctx, returnTimeout)
		c, err := p.contact(trying, host)
		if err == nil && p.isBetter(c.place) {
			select {
			case better <- c:
				c = nil
			case <-trying.Done():
			}
		}
		cancel()
		c.hangUp()
	}
}

// yieldsTo holds for an impaired server. It also brings all processes together on the first node of a Galera cluster, because
// writes on different nodes conflict. No other server is left while it can write: an earlier host may be a former primary that nobody has fenced.
func (p place) yieldsTo(host int) bool { return p.impaired || p.cluster != "" && host < p.host }

func (p *primary) isBetter(other place) bool {
	at := p.place()
	return at.yieldsTo(other.host) && other.cluster == at.cluster && !other.impaired && !other.is(p.deposedPlace())
}

// deposedLoop forgets the deposed primary once it has become a standby, and reports one that has not.
func (p *primary) deposedLoop(ctx context.Context) {
	for reported := (place{}); pause.For(ctx, 2*returnEvery); {
		deposed := p.deposedPlace()
		if deposed.id == "" {
			continue
		}
		trying, cancel := context.WithTimeout(ctx, returnTimeout)
		c, err := p.contact(trying, deposed.host)
		cancel()
		c.hangUp()
		switch {
		case isNotPrimary(err), p.place().host == deposed.host:
			p.mu.Lock()
			if p.deposed == deposed {
				p.deposed = place{}
			}
			p.mu.Unlock()
		case err == nil && c.place.is(deposed) && reported != deposed:
			reported = deposed
			p.logger.Error("the former primary takes writes too: make it a standby, or stop it", "addr", p.hosts[deposed.host].addr)
		}
	}
}

// deposedPlace is empty while the current server is not proven.
func (p *primary) deposedPlace() place {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.proven {
		return place{}
	}
	return p.deposed
}

func (p *primary) noteFault(err error) {
	p.mu.Lock()
	p.fault = err
	isNews := time.Since(p.loggedAt) > logEvery
	if isNews {
		p.loggedAt = time.Now()
	}
	p.mu.Unlock()
	if isNews {
		p.logger.Warn("waiting for a database server that takes writes", "error", err)
	}
}

// lastFault says why no server could write when they were last asked, or is nil.
func (p *primary) lastFault() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.fault
}
