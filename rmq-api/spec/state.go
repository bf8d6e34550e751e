// Package spec owns RMQ's vocabulary: states, error codes, settings, limits and their validation.
// It does not import Kitex, so the store, the service and the SDK all share it.
package spec

// State is where a message stands in its life.
type State string

// The states of a message.
const (
	Prepared  State = "prepared"  // stored, and waiting for the producer's confirm
	InDoubt   State = "in_doubt"  // no check-back could decide it; it waits for a person
	Cancelled State = "cancelled" // its transaction rolled back
	Ready     State = "ready"     // confirmed, and waiting to go out
	Routed    State = "routed"    // a topic's message that has become one delivery per queue
	Sent      State = "sent"      // with the broker or a consumer, and not answered yet
	Done      State = "done"      // acknowledged
	Dead      State = "dead"      // out of attempts; it waits for a person
	Discarded State = "discarded" // given up by an operator, or called off by its producer
)

// States lists every state, in the order of a message's life.
func States() []State {
	return []State{Prepared, InDoubt, Cancelled, Ready, Routed, Sent, Done, Dead, Discarded}
}

// UnfinishedStates lists the states in which a message still has a way to go.
func UnfinishedStates() []State { return []State{Prepared, Ready, Sent, InDoubt, Dead} }

// Undecided reports whether the outcome of the producer's transaction is still unknown.
func (s State) Undecided() bool { return s == Prepared || s == InDoubt }

// Finished reports whether nothing is left to do but to purge the message.
func (s State) Finished() bool {
	return s == Done || s == Cancelled || s == Discarded || s == Routed
}

// Answer is what a check-back learned about the producer's transaction.
type Answer string

// The answers of a check-back.
const (
	Yes     Answer = "yes"
	No      Answer = "no"
	Unknown Answer = "unknown"
)
