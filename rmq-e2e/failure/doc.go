// Package failure tests the real binaries against one fault at a time: overload, a stalled or full
// database, awkward data, and the failures that users of similar systems have met.
package failure
