package servertest

import (
	"fmt"
	"strings"
	"testing"
)

// StartEtcd starts a private etcd cluster. It returns the nodes, and the --registry URL that lists them all.
func StartEtcd(t testing.TB, size int) (nodes []*Private, url string) {
	t.Helper()
	first := NewPrivate(t, "etcd")
	nodes, url = []*Private{first}, first.URL
	for i := 2; i <= size; i++ {
		node := &Private{t: t, name: fmt.Sprint("etcd-", i), dir: first.dir} // the first node's cleaner ends all in its folder
		node.URL = node.run("url")
		nodes, url = append(nodes, node), url+","+strings.TrimPrefix(node.URL, "etcd://")
	}
	for _, node := range nodes {
		node.Start()
	}
	return nodes, url
}
