// Package shared is no part of the SDK. The packages below it hold what the SDK has in common with RMQ's services,
// which live in other modules and so cannot reach an internal package. They may change in any release.
package shared
