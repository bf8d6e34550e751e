// Package vitess tests what is particular to Vitess: its set-up, commits that span shards, and the loss of a shard.
// The tests have the build tag vitess, and make test-vitess runs them.
package vitess
