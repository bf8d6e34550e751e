// Package rmq is the Go SDK of RMQ, the reliable-message service.
//
// A [Client] sends messages and consumes them. It is safe for concurrent use, and is fastest when it
// is shared: concurrent calls travel together in one request.
//
// Three helpers tie messages to the caller's own SQL database. With a [Barrier] or an [Outbox], a
// message is delivered if and only if its transaction committed. With an [Inbox], its effect happens once.
package rmq
