package spec

import "math"

// BrokerQueueArguments returns the arguments with which RMQ creates a missing RabbitMQ queue.
//
// RabbitMQ 4 drops a message after 20 deliveries, and counts a closed channel against all that it had prefetched.
// The limit of -1 means "none" there, but makes RabbitMQ 3.10 drop a message at its first requeue.
func BrokerQueueArguments() map[string]any {
	return map[string]any{"x-queue-type": "quorum", "x-delivery-limit": int32(math.MaxInt32)}
}
