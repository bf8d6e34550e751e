package spec

import (
	"math"
	"slices"
	"strconv"
)

// QueueType is the type of the RabbitMQ queue that RMQ creates.
type QueueType string

// The types of queue.
const (
	QueueQuorum  QueueType = "quorum"
	QueueClassic QueueType = "classic"
	// QueueVhostDefault is whatever a declaration with no arguments gives in the virtual host.
	QueueVhostDefault QueueType = "vhost_default"
)

// QueueTypes lists every type of queue.
func QueueTypes() []QueueType { return []QueueType{QueueQuorum, QueueClassic, QueueVhostDefault} }

// The arguments of a RabbitMQ queue that settings name.
const (
	ArgumentQueueType   = "x-queue-type"
	ArgumentMaxPriority = "x-max-priority"
)

// QueueArguments returns the arguments with which RMQ creates a missing RabbitMQ queue.
//
// RabbitMQ 4 drops a message after 20 deliveries, and counts a closed channel against all that it had prefetched.
// The limit of -1 means "none" there, but makes RabbitMQ 3.10 drop a message at its first requeue.
func (t Target) QueueArguments() map[string]any {
	switch t.QueueType {
	case QueueVhostDefault:
		return map[string]any{}
	case QueueClassic:
		arguments := map[string]any{ArgumentQueueType: string(QueueClassic)}
		if t.MaxPriority > 0 {
			arguments[ArgumentMaxPriority] = int32(t.MaxPriority & MaxPriority)
		}
		return arguments
	default:
		return map[string]any{ArgumentQueueType: string(QueueQuorum), "x-delivery-limit": int32(math.MaxInt32)}
	}
}

func (t Target) maxPriorityText() string {
	if t.MaxPriority == 0 {
		return ""
	}
	return strconv.Itoa(t.MaxPriority)
}

func (t Target) validateQueueType() error {
	switch {
	case t.QueueType != "" && !slices.Contains(QueueTypes(), t.QueueType):
		return Invalid.Fieldf("target.queue_type", "must be quorum, classic or vhost_default")
	case t.MaxPriority < 0 || t.MaxPriority > MaxPriority:
		return Invalid.Fieldf("target.max_priority", "must be between 1 and %d, or 0 for no priorities", MaxPriority)
	case t.MaxPriority > 0 && t.QueueType != QueueClassic:
		return Invalid.Fieldf("target.max_priority", "can be set only when target.queue_type is classic; from RabbitMQ 4, a quorum queue has priorities without it")
	}
	return nil
}
