// Package discovery tests --registry and package rmqetcd, on private etcd servers.
package discovery
