// Package integration tests the service's internal packages on real servers. It is a module of its own, which is
// never released, so that the tools of these tests stay out of the service's go.mod.
package integration
