package chaos_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// beyondLeases outlasts the 10 s leases.
const beyondLeases = 12 * time.Second

// A layer needs the ones before it in order to start, so faults end in this order.
type layer int

const (
	servers layer = iota
	links
	processes
	handlers
)

// byRole says that a fault picks its replica when it begins.
const byRole = -1

// fault is something that goes wrong with one target, until it is healed.
type fault struct {
	// name is such as "kill service". which tells the replicas apart, or is byRole.
	name, target string
	which        int
	layer        layer
	inject, heal func()
}

func (f fault) String() string {
	if f.which == byRole {
		return f.name
	}
	return fmt.Sprintf("%s #%d", f.name, f.which)
}

// dealFaults returns each kind of fault on single servers once, with a random replica as its target.
func (c *cluster) dealFaults(random *rand.Rand) (deck []fault) {
	add := func(l layer, verb, target string, which int, inject, heal func()) {
		deck = append(deck, fault{name: verb + " " + target, target: target, which: which, layer: l, inject: inject, heal: heal})
	}
	watermark := func(share string) func() { return func() { c.broker.Control("set_vm_memory_high_watermark", share) } }
	add(servers, "stop", "database", 0, c.database.Stop, c.database.Start)
	add(servers, "kill", "database", 0, c.database.Kill, c.database.Start)
	add(servers, "stop", "broker", 0, c.broker.Stop, c.broker.Start)
	add(servers, "kill", "broker", 0, c.broker.Kill, c.broker.Start)
	add(servers, "replace", "broker", 0, c.broker.Kill, c.broker.Wipe)
	add(servers, "alarm", "broker", 0, watermark("0"), watermark("0.4"))

	for _, kind := range slices.Sorted(maps.Keys(c.processes)) {
		i := random.IntN(len(c.processes[kind]))
		p := c.processes[kind][i]
		add(processes, "kill", kind, i, func() {
			require.True(c.t, p.Running(), "%s %d ended unasked", kind, i)
			p.Kill()
		}, p.Start)
		add(processes, "freeze", kind, i, p.Freeze, p.Thaw)
		switch kind {
		case service, scheduler:
			add(processes, "stop", kind, i, p.Stop, p.Start)
		case consumer:
			add(processes, "stop", kind, i, func() { stopConsumer(p) }, p.Start)
		}
	}
	add(handlers, "slow", "handlers", 0, c.order(beSlow), c.speedUp)
	add(handlers, "hang", "handlers", 0, c.order(hangOnce), func() {})
	add(handlers, "crash", "handlers", 0, func() {}, c.poison)
	add(handlers, "discard", "handlers", 0, c.order(beSlow), c.discardSome)
	for _, kind := range slices.Sorted(maps.Keys(c.links)) {
		i := random.IntN(len(c.links[kind]))
		link := c.links[kind][i]
		direction := []servertest.Direction{servertest.ToServer, servertest.ToClient}[random.IntN(2)]
		delay := time.Duration(50+random.IntN(1000)) * time.Millisecond
		add(links, "cut", kind, i, link.Cut, link.Restore)
		add(links, "slow", kind, i, func() { link.Delay(direction, delay) }, link.Restore)
		add(links, "silence", kind, i, func() { link.Silence(direction) }, link.Restore)
		if kind == serviceToDatabase || kind == producerToDatabase || kind == consumerToDatabase {
			var cuts func() int64
			add(links, "lose-commit", kind, i, func() { cuts = link.CutAtCommit() }, func() {
				// The last fault may still hold this client up, so it gets some time to reach a COMMIT.
				for until := time.Now().Add(3 * time.Second); cuts() == 0 && time.Now().Before(until); {
					time.Sleep(harness.Poll)
				}
				link.Restore()
				c.lostCommits, c.commitFaults = c.lostCommits+cuts(), c.commitFaults+1
			})
		}
	}
	return deck
}

// round is faults that are on at the same time.
type round struct {
	faults []fault
	hold   time.Duration
}

// plan draws the faults of a run from its seed. One round in three has two, and one in ten outlasts the 10 s leases.
// A replicated cluster loses one node at a time.
func (c *cluster) plan(s scale) (rounds []round) {
	random := rand.New(rand.NewPCG(s.seed, 0))
	var deck []fault
	for len(deck) < max(s.faults, 1) {
		dealt := c.deal(random)
		random.Shuffle(len(dealt), func(i, j int) { dealt[i], dealt[j] = dealt[j], dealt[i] })
		dealt = slices.DeleteFunc(dealt, func(f fault) bool { return s.only != nil && !slices.Contains(s.only, f.name) })
		require.NotEmpty(c.t, dealt, "no fault has any of the names %q", s.only)
		deck = append(deck, dealt...)
	}
	for deck = deck[:cmp.Or(s.faults, len(deck))]; len(deck) > 0; {
		n, hold := 1, time.Duration(200+random.IntN(2000))*time.Millisecond
		if c.replicated == nil && len(deck) > 1 && deck[0].target != deck[1].target && random.IntN(3) == 0 {
			n = 2
		}
		if random.IntN(10) == 0 {
			hold = beyondLeases
		}
		rounds, deck = append(rounds, round{faults: deck[:n], hold: min(hold, s.longest)}), deck[n:]
	}
	return rounds
}

func (r round) play() {
	for _, f := range r.faults {
		f.inject()
	}
	time.Sleep(r.hold)
	for _, f := range slices.SortedFunc(slices.Values(r.faults), func(a, b fault) int { return int(a.layer - b.layer) }) {
		f.heal()
	}
}
