package chaos_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

const (
	recoveryLimit = 30 * time.Second
	// A recovery that is past the limit gets some more time, and then its node back.
	giveUpAfter = 2 * recoveryLimit
	probeEvery  = 250 * time.Millisecond
	// probes is a queue that nobody consumes. Its messages show that a service can commit.
	probes = "probes"
)

// outage is how one loss went.
type outage struct {
	name string
	// writable is when the database first took the test's own commit after the loss, and whole when all nodes were back.
	began, writable, whole time.Time
	// commits is how long after writable the last of the services committed.
	commits time.Duration
}

// faultOf keeps the node away until RMQ has recovered without it, and then waits until the cluster is whole.
func (c *cluster) faultOf(l loss) fault {
	o := &outage{name: l.verb + " " + l.target}
	var restore func()
	return fault{name: o.name, target: l.target, which: byRole, inject: func() {
		c.outages, restore = append(c.outages, o), c.take(l, o)
		o.commits = c.awaitCommits().Sub(o.writable)
		if l.verb == freeze {
			time.Sleep(time.Until(o.began.Add(beyondLeases)))
		}
	}, heal: func() {
		c.awaitEffects()
		restore()
		c.awaitWhole()
		o.whole = time.Now()
	}}
}

// take returns once the database can commit again.
func (c *cluster) take(l loss, o *outage) (restore func()) {
	const none = -1
	found := make(chan probe, 1)
	if l.deposes { // another may be promoted before the loss is complete
		former := c.store.primary()
		go func() { found <- c.probeDatabase(former) }()
	}
	restore, o.began = l.take(), time.Now()
	if l.blocks {
		time.Sleep(beyondLeases)
		restore()
		restore = func() {}
	}
	if !l.deposes {
		found <- c.probeDatabase(none)
	}
	first := <-found
	require.NoError(c.t, first.err, "after %s, no server of the database commits", o.name)
	o.writable = first.at
	c.readFrom(first.which)
	return restore
}

// probeDatabase finds the first server, but for one, that commits a row. With synchronous replication that needs a standby too.
func (c *cluster) probeDatabase(except int) probe {
	return firstSuccess(c.t.Context(), harness.Timeout, len(c.direct), func(ctx context.Context, server int) error {
		if server == except {
			return errOnPurpose
		}
		_, err := c.direct[server].ExecContext(ctx, fmt.Sprintf("INSERT INTO probes (node) VALUES (%d)", server))
		return err
	})
}

// awaitCommits returns when the last of the services that are there had stored a message, or was given up.
func (c *cluster) awaitCommits() time.Time {
	var services sync.WaitGroup
	for _, p := range c.Services {
		if p == c.absent {
			continue
		}
		services.Go(func() {
			found := firstSuccess(c.t.Context(), giveUpAfter, 1, func(ctx context.Context, _ int) error {
				// A client merges its calls, so a second one would wait for a first that hangs.
				client, err := rmq.New(c.ClientConfig(p))
				if err != nil {
					return err
				}
				defer client.Close()
				_, err = client.Send(ctx, rmq.Message{Queue: probes, Body: []byte("probe")})
				return err
			})
			assert.NoError(c.t, found.err, "%s does not commit", p)
		})
	}
	services.Wait()
	return time.Now()
}

// awaitEffects waits until the transfers made so far have had their effects, and each producer has got a new one through each queue.
// judgeOutages fails the run if it waits in vain.
func (c *cluster) awaitEffects() {
	now, streams := time.Now(), len(c.processes[producer])*len(allQueues())
	for ; time.Since(now) < giveUpAfter; time.Sleep(2 * probeEvery) {
		h := c.records.since(c.awaitedUntil)
		isEarlier := func(d delivery) bool { return h.transfers[d.name].at.Before(now) }
		if len(h.streams(now)) == streams && !slices.ContainsFunc(h.outstanding(), isEarlier) {
			break
		}
	}
	c.awaitedUntil = now
}

// judgeOutages demands that each recovery kept the limit.
func (c *cluster) judgeOutages(h history) {
	c.t.Logf("%-26s %9s %9s %9s %9s %9s", "seconds", "database", "commits", "effects", "delay", "pause")
	for _, o := range c.outages {
		effects, last := h.recovery(o.writable)
		delay, pause := h.longestDelay(o.writable, o.whole), h.longestPause(o.writable, o.whole)
		c.t.Logf("%-26s %9.1f %9.1f %9.1f %9.1f %9.1f", o.name, max(o.writable.Sub(o.began), 0).Seconds(),
			o.commits.Seconds(), effects.Seconds(), delay.Seconds(), pause.Seconds())
		assert.LessOrEqual(c.t, o.commits, recoveryLimit, "after %s, a service could not commit", o.name)
		assert.LessOrEqual(c.t, effects, recoveryLimit, "after %s, %s waited in %s", o.name, last.name, last.queue)
		assert.LessOrEqual(c.t, delay, recoveryLimit, "after %s, a new message was slow", o.name)
		assert.LessOrEqual(c.t, pause, recoveryLimit, "after %s, a producer's new messages had no effects in a queue", o.name)
	}
}

// probe is the first try that succeeded, unless it has an error.
type probe struct {
	at    time.Time
	which int
	err   error
}

// firstSuccess tries each of some targets again and again, and lets no try wait for an earlier one.
func firstSuccess(ctx context.Context, within time.Duration, targets int, try func(ctx context.Context, which int) error) probe {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	found := make(chan probe, 1)
	for tick := time.Tick(probeEvery); ; {
		for which := range targets {
			go func() {
				ctx, cancel := context.WithTimeout(ctx, lookTimeout)
				defer cancel()
				if try(ctx, which) == nil {
					select {
					case found <- probe{at: time.Now(), which: which}:
					default:
					}
				}
			}()
		}
		select {
		case first := <-found:
			return first
		case <-ctx.Done():
			return probe{err: ctx.Err()}
		case <-tick:
		}
	}
}
