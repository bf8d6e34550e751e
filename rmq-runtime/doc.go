// Package runtime is the root of what RMQ's own programs share: their settings, servers and shutdown, and the
// calls that only they make. The module is no part of the SDK, and any release may change it.
package runtime

//go:generate sh idl/generate.sh
