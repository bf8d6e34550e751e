// Package deploy tests what an operator does with the binaries: settings, the files in deploy/, TLS,
// a broker cluster, and backups.
package deploy
