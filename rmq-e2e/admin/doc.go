// Package admin tests the service's permissions and its admin calls, over RPC, with replicas in the test's process.
package admin
