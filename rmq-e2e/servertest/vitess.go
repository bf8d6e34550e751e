package servertest

import (
	"strings"
	"testing"
)

// Vitess is a vtgate, with the keyspace rmq behind it.
type Vitess struct{ *Private }

// Tablet is a vttablet and its MySQL.
type Tablet struct{ Server, MySQL *Private }

// StartVitess starts two shards with RMQ's VSchema. A setting such as SHARDS=-40,40- is one of the RMQ_TEST_VITESS_ variables of scripts/servers.sh.
func StartVitess(t testing.TB, settings ...string) Vitess {
	t.Helper()
	v := Vitess{NewPrivate(t, "vitess")}
	for _, setting := range settings {
		v.env = append(v.env, "RMQ_TEST_VITESS_"+setting)
	}
	v.Start()
	return v
}

// Shards lists those that serve, in their order.
func (v Vitess) Shards() []string { return strings.Fields(v.Control("shards")) }

// Tablets returns those of a shard, in the roles that they have now.
func (v Vitess) Tablets(shard string) (primary, replica Tablet) {
	tablet := func(number string) Tablet {
		return Tablet{v.Beside("vttablet-" + number), v.Beside("vtmysql-" + number)}
	}
	numbers := strings.Fields(v.Control("tablets", shard))
	return tablet(numbers[0]), tablet(numbers[1])
}

// Mend starts all that does not run, and returns once each shard answers.
func (v Vitess) Mend() { v.Control("mend") }

// Switch makes a shard's replica its primary.
func (v Vitess) Switch(shard string) { v.Control("switch", shard) }

// Reshard moves the keyspace to new shards while it serves, and ends the old ones.
func (v Vitess) Reshard(shards ...string) { v.Control("reshard", strings.Join(shards, ",")) }

// Administer runs vtctldclient.
func (v Vitess) Administer(args ...string) string { return v.Beside("vtctld").Control(args...) }
