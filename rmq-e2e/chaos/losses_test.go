package chaos_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

const freeze = "freeze"

// loss takes one node out of a replicated cluster.
type loss struct {
	verb, target string
	// take finds the node that has the target's role by now.
	take func() (restore func())
	// deposes says that another of the store's servers must become the primary.
	deposes bool
	// blocks says that there is no way around the node. The recovery then counts from its return.
	blocks bool
}

// serverLosses are the three ways in which a server goes away.
func serverLosses(target string, pick func() *servertest.Private) []loss {
	ending := func(end func(*servertest.Private)) func() func() {
		return func() func() {
			server := pick()
			end(server)
			return server.Start
		}
	}
	return []loss{
		{verb: "kill", target: target, take: ending((*servertest.Private).Kill)},
		{verb: "stop", target: target, take: ending((*servertest.Private).Stop)},
		{verb: freeze, target: target, take: func() func() { return pick().Freeze() }},
	}
}

// processLosses are the same for one of RMQ's programs.
func (c *cluster) processLosses(target string, pick func() *harness.Process) []loss {
	way := func(verb string, take, restore func(*harness.Process)) loss {
		return loss{verb: verb, target: target, take: func() func() {
			c.absent = pick()
			take(c.absent)
			return func() {
				restore(c.absent)
				c.absent = nil
			}
		}}
	}
	return []loss{
		way("kill", (*harness.Process).Kill, (*harness.Process).Start),
		way("stop", (*harness.Process).Stop, (*harness.Process).Start),
		way(freeze, (*harness.Process).Freeze, (*harness.Process).Thaw),
	}
}

// dealLosses returns each way to lose each kind of node once.
func (c *cluster) dealLosses(random *rand.Rand) []fault {
	anyOf := func(kind string) func() *harness.Process {
		return func() *harness.Process { return c.processes[kind][random.IntN(len(c.processes[kind]))] }
	}
	return slice.Map(slices.Concat(
		c.store.losses(), c.brokerLosses(), serverLosses("etcd", c.etcdLeader),
		c.processLosses(service, anyOf(service)), c.processLosses(scheduler, anyOf(scheduler)), c.processLosses(relay, c.workingRelay),
	), c.faultOf)
}

func (c *cluster) brokerLosses() []loss {
	losses := serverLosses("broker", c.busiestBroker)
	for i, l := range losses {
		losses[i].take = func() func() {
			restore := l.take()
			return func() {
				restore()
				c.Until("each queue is on all three brokers", c.queuesAreReplicated)
			}
		}
	}
	return losses
}

// busiestBroker returns a node that has both connections and leaders of queues, if there is one.
func (c *cluster) busiestBroker() *servertest.Private {
	connections, leaders := c.brokers[0].Control("list_connections", "pid"), c.brokers[0].Control("list_queues", "leader")
	load := func(node *servertest.Private) int {
		return strings.Count(connections, node.Name()+"@") * (1 + 10*strings.Count(leaders, node.Name()+"@"))
	}
	busiest := slices.MaxFunc(c.brokers, func(a, b *servertest.Private) int { return load(a) - load(b) })
	c.t.Logf("%s has %d connections and leads %d queues", busiest.Name(),
		strings.Count(connections, busiest.Name()+"@"), strings.Count(leaders, busiest.Name()+"@"))
	return busiest
}

func (c *cluster) queuesAreReplicated() bool {
	queues := strings.Split(c.brokers[0].Control("list_queues", "--silent", "online"), "\n")
	return !slices.ContainsFunc(queues, func(online string) bool { return strings.Count(online, "@") != len(c.brokers) })
}

func (c *cluster) etcdLeader() *servertest.Private {
	return awaitOne(c, "etcd has a leader", c.etcd, func(node *servertest.Private) bool {
		return bytes.Contains(get(etcdHTTP(node)+"/metrics"), []byte("\netcd_server_is_leader 1"))
	})
}

func (c *cluster) workingRelay() *harness.Process {
	return awaitOne(c, "one relay works", c.processes[relay], func(p *harness.Process) bool {
		outboxes := harness.Must(c.t, c.Admin.ListOutboxes, &adminpb.PageRequest{Token: c.Token}).Items
		return len(outboxes) == 1 && slices.ContainsFunc(outboxes[0].Relays, func(r *adminpb.Relay) bool {
			return r.Status == "working" && strings.Contains(r.Name+"#", fmt.Sprintf(":%d#", p.PID()))
		})
	})
}

// awaitOne waits until exactly one of the nodes has a role.
func awaitOne[Node any](c *cluster, what string, nodes []Node, hasRole func(Node) bool) Node {
	var found []Node
	c.Until(what, func() bool {
		found = slices.DeleteFunc(slices.Clone(nodes), func(node Node) bool { return !hasRole(node) })
		return len(found) == 1
	})
	return found[0]
}
