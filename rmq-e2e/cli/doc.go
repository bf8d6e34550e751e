// Package cli tests the management commands of the rmq binary against a running system.
package cli
