package database

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/pause"
)

const (
	// The pause between two logins to a host doubles from the first of these to the second. A login costs a server far more than a query.
	firstRetry, lastRetry = 250 * time.Millisecond, time.Second
	// A login that hangs for hastyTimeout gets others beside it, because its address may lead elsewhere by now.
	hastyTimeout = 1500 * time.Millisecond
	// preferFor is how long a host that can write waits for the answers of those that would be preferred.
	preferFor = 500 * time.Millisecond
)

// attempt is how one login went.
type attempt struct {
	host    int
	contact *contact
	err     error
}

// seek tries all hosts side by side, again and again, until one can write. It prefers one that is not impaired, then the
// current one, and then the URL's order. It goes back to a deposed primary only if that is not impaired and the current one has
// failed, which is more than being slow. After each failure it asks goOn, with that error and with the latest of every host.
func (p *primary) seek(ctx context.Context, goOn func(latest, all error, allFailed bool) bool) (*contact, error) {
	ctx, cancel := context.WithCancel(ctx)
	attempts, found, faults := make(chan attempt), make([]*contact, len(p.hosts)), make([]error, len(p.hosts))
	var tries sync.WaitGroup
	defer func() {
		cancel()
		tries.Wait()
		for _, unused := range found {
			unused.hangUp()
		}
	}()
	current, deposed := p.place().host, p.deposedPlace()
	order := []int{current}
	for host := range p.hosts {
		order = append(order, host)
		tries.Go(func() { p.keepTrying(ctx, host, attempts) })
	}

	var enough <-chan time.Time
	for waited := false; ; {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-enough:
			waited = true
		case a := <-attempts:
			switch {
			case found[a.host] != nil:
				a.contact.hangUp()
			case a.err == nil:
				if found[a.host], faults[a.host] = a.contact, nil; enough == nil {
					enough = time.After(preferFor)
				}
			default:
				faults[a.host] = a.err
				if all := p.describe(faults); enough == nil && !goOn(a.err, all, !slices.Contains(faults, nil)) {
					return nil, all
				}
			}
		}
		eligible := slices.Clone(found)
		if c := found[deposed.host]; c != nil && c.place.is(deposed) && deposed.host != current && (faults[current] == nil || c.place.impaired) {
			eligible[deposed.host] = nil
		}
		if best := choose(order, eligible, func(host int) bool { return faults[host] == nil && !waited }); best != nil {
			found[best.place.host] = nil
			return best, nil
		}
	}
}

// choose returns the best contact, or nil if there is none or a better host is still awaited.
func choose(order []int, found []*contact, isAwaited func(host int) bool) *contact {
	for _, impaired := range []bool{false, true} {
		for _, host := range order {
			switch c := found[host]; {
			case c == nil && isAwaited(host):
				return nil
			case c != nil && c.place.impaired == impaired:
				return c
			}
		}
	}
	return nil
}

// keepTrying logs in until that succeeds, and tells how each try went.
func (p *primary) keepTrying(ctx context.Context, host int, attempts chan<- attempt) {
	for wait := firstRetry; ; wait = min(2*wait, lastRetry) {
		c, err := p.contactHastily(ctx, host)
		select {
		case attempts <- attempt{host, c, err}:
		case <-ctx.Done():
			c.hangUp()
		}
		if err == nil || !pause.For(ctx, wait) {
			return
		}
	}
}

// contactHastily is one login, with short ones beside it for as long as it hangs. Their errors are not the host's fault.
func (p *primary) contactHastily(ctx context.Context, host int) (*contact, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	var hasty *contact
	var beside sync.WaitGroup
	beside.Go(func() {
		for wait := hastyTimeout; hasty == nil && pause.For(ctx, wait); wait = firstRetry {
			trying, giveUp := context.WithTimeout(ctx, hastyTimeout)
			hasty, _ = p.contact(trying, host)
			giveUp()
		}
		cancel()
	})
	c, err := p.contact(ctx, host)
	cancel()
	if beside.Wait(); err != nil && hasty != nil {
		return hasty, nil
	}
	hasty.hangUp()
	return c, err
}

func (p *primary) contact(ctx context.Context, host int) (*contact, error) {
	session, server, err := p.hosts[host].connect(ctx, plain)
	if err != nil {
		err = sanitize(p.dialect, err)
		p.noteRefusal(host, err)
		return nil, err
	}
	return &contact{session, place{host, server}}, nil
}

// describe joins the hosts' errors, some of which may be nil.
func (p *primary) describe(faults []error) (all error) {
	for host, err := range faults {
		if err != nil {
			all = errors.Join(all, fmt.Errorf("%s: %w", p.hosts[host].addr, err))
		}
	}
	return all
}
