// Package sdk tests the Go SDK and rmq relay against the real binaries, with the caller's data on
// PostgreSQL, MariaDB and SQLite.
package sdk
