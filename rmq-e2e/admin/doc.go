// Package admin tests the service's permissions and its admin calls, over RPC.
package admin
