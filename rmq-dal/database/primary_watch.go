package database

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// One connection, beside the pools, keeps asking its server whether it can write. A slow answer alone moves nothing:
// the pools leave a silent server only for one that answers.

const (
	askEvery = 500 * time.Millisecond
	// patience is how long the server may be silent before the search for another begins.
	patience = 1500 * time.Millisecond
	// returnEvery is how often a better server is looked for. The statements on the last one have as long to finish.
	returnEvery = 2 * time.Second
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
	loops.Go(func() { p.returnLoop(ctx, better) })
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
			c.hangUp()
			c = next
			p.moveTo(c.place, returnEvery)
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
	if !isNotPrimary(err) && next.place.id != c.place.id && next.place.cluster == "" {
		p.mu.Lock()
		p.deposed = c.place
		p.mu.Unlock()
	}
	p.moveTo(next.place, 0)
	return next
}

// ask brings c's place up to date. While it gets no answer it looks for another contact, and gives up if it finds one.
func (p *primary) ask(ctx context.Context, c *contact) (next *contact, err error) {
	ctx, cancel := context.WithCancel(ctx)
	var search sync.WaitGroup
	search.Go(func() {
		if !sleep(ctx, patience) {
			return
		}
		p.noteFault(errSilent)
		if next = p.awaitPrimary(ctx); next != nil && next.place.is(c.place) {
			sleep(ctx, patience) // if the server was only slow, it is about to answer c too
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

// returnLoop leaves an impaired server for one that is not. It also brings all processes together on the first such node of a
// Galera cluster, because writes on different nodes conflict. No other server is left while it can write: an earlier host may be a
// former primary that nobody has fenced.
func (p *primary) returnLoop(ctx context.Context, better chan<- *contact) {
	offer := func(host int, cluster string) (taken bool) {
		ctx, cancel := context.WithTimeout(ctx, returnEvery)
		defer cancel()
		c, err := p.contact(ctx, host)
		if err == nil && c.place.cluster == cluster && !c.place.impaired && !c.place.is(p.deposedPlace()) {
			select {
			case better <- c:
				return true
			case <-ctx.Done():
			}
		}
		c.hangUp()
		return false
	}
	for sleep(ctx, returnEvery) {
		at := p.place()
		for host := 0; host < len(p.hosts) && (at.impaired || at.cluster != "" && host < at.host); host++ {
			if offer(host, at.cluster) {
				break
			}
		}
	}
}

// deposedLoop forgets the deposed primary once it has become a standby, and reports one that has not.
func (p *primary) deposedLoop(ctx context.Context) {
	for reported := (place{}); sleep(ctx, returnEvery); {
		deposed := p.deposedPlace()
		if deposed.id == "" {
			continue
		}
		trying, cancel := context.WithTimeout(ctx, returnEvery)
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

func (p *primary) deposedPlace() place {
	p.mu.Lock()
	defer p.mu.Unlock()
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

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, wait time.Duration) bool {
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}
