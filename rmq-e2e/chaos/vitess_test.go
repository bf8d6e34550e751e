package chaos_test

import (
	"math/rand/v2"
	"time"

	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// dealWithVitess adds the faults of Vitess to those of single servers. Each picks its shard when it begins.
func (c *cluster) dealWithVitess(random *rand.Rand) []fault {
	v, deck := c.vitess, c.dealFaults(random)
	add := func(name string, take func(shard string) (restore func())) {
		var restore func()
		draw := random.IntN(4)
		inject := func() {
			shards := v.Shards()
			restore = take(shards[draw%len(shards)])
		}
		// They share one target, so that no two are on at once.
		deck = append(deck, fault{name: name, target: "vitess", which: byRole, layer: servers, inject: inject, heal: func() { restore() }})
	}
	for _, pick := range []struct {
		name   string
		server func(primary, replica servertest.Tablet) *servertest.Private
	}{
		{"vtgate", func(_, _ servertest.Tablet) *servertest.Private { return v.Private }},
		{"tablet", func(primary, _ servertest.Tablet) *servertest.Private { return primary.Server }},
		{"shard", func(primary, _ servertest.Tablet) *servertest.Private { return primary.MySQL }},
		{"replica", func(_, replica servertest.Tablet) *servertest.Private { return replica.MySQL }},
	} {
		add("kill "+pick.name, func(shard string) func() {
			pick.server(v.Tablets(shard)).Kill()
			return v.Mend
		})
		add("freeze "+pick.name, func(shard string) func() { return pick.server(v.Tablets(shard)).Freeze() })
	}
	add("switch shard", func(shard string) func() {
		v.Switch(shard)
		return func() {}
	})
	return deck
}

// resharding is a round of each run on Vitess. It comes late, because four shards on one machine are much slower than two.
func (c *cluster) resharding() round {
	reshard := func() { c.vitess.Reshard("-40", "40-80", "80-c0", "c0-") }
	return round{faults: []fault{{name: "reshard to four", which: byRole, inject: reshard, heal: func() {}}}, hold: time.Second}
}
