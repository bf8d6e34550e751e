package servertest

import (
	"fmt"
	"testing"
)

// StartCluster starts a private RabbitMQ cluster, and returns its nodes once all have joined.
func StartCluster(t testing.TB, size int) []*Private {
	t.Helper()
	first := NewPrivate(t, "rabbitmq")
	nodes := []*Private{first}
	for i := 2; i <= size; i++ {
		node := &Private{t: t, name: fmt.Sprint("rabbitmq-", i), dir: first.dir} // the first node's cleaner ends all in its folder
		node.URL = node.run("url")
		nodes = append(nodes, node)
	}
	peers := "cluster_formation.peer_discovery_backend = classic_config\n"
	for i, node := range nodes {
		peers += fmt.Sprintf("cluster_formation.classic_config.nodes.%d = %s@localhost\n", i+1, node.name)
	}
	first.Start()
	for _, node := range nodes[1:] {
		node.Config = peers
		node.Start()
	}
	return nodes
}
