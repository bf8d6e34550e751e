package servertest

import (
	"fmt"
	"testing"
)

// StartCluster starts a private RabbitMQ cluster, and returns its nodes once all have joined.
func StartCluster(t testing.TB, size int) []*Private {
	t.Helper()
	return startBrokers(NewPrivate(t, "rabbitmq").withPeers(size), "")
}

// StartRabbitMQ4Cluster is StartCluster for the version of NewRabbitMQ4, with more lines for each node's configuration file.
func StartRabbitMQ4Cluster(t testing.TB, size int, config string) []*Private {
	t.Helper()
	return startBrokers(NewRabbitMQ4(t).withPeers(size), config)
}

func startBrokers(nodes []*Private, config string) []*Private {
	peers := "cluster_formation.peer_discovery_backend = classic_config\n"
	for i, node := range nodes {
		peers += fmt.Sprintf("cluster_formation.classic_config.nodes.%d = %s@localhost\n", i+1, node.name)
	}
	nodes[0].Config = config
	nodes[0].Start()
	for _, node := range nodes[1:] {
		node.Config = peers + config
		node.Start()
	}
	return nodes
}

// StartPatroni starts a Patroni cluster that keeps its state in the cluster of an etcd node.
func StartPatroni(etcd *Private, size int) []*Private {
	nodes := etcd.Beside("patroni").withPeers(size)
	for _, node := range nodes {
		node.Start()
	}
	return nodes
}

// StartGalera starts a Galera cluster, whose nodes all take writes.
func StartGalera(t testing.TB, size int) []*Private {
	t.Helper()
	nodes := NewPrivate(t, "galera").withPeers(size)
	for _, node := range nodes {
		node.Start()
	}
	return nodes
}

// withPeers returns the server and more of its kind, of which none has been started.
func (p *Private) withPeers(size int) []*Private {
	nodes := []*Private{p}
	for i := 2; i <= size; i++ {
		node := p.Beside(fmt.Sprint(p.name, "-", i))
		node.bin = p.bin
		nodes = append(nodes, node)
	}
	return nodes
}
