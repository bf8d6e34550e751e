package dal

import (
	"strings"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Holder is what consumers have said about a message. It is empty on the usual path, where an answer is their first word.
type Holder struct {
	Lease
	// Since is when the lease was taken, or when its handler started.
	Since int64 `json:"since,omitempty"`
	// Crashes counts the leases that ran out while the message was running beside others.
	Crashes int32 `json:"crashes,omitempty"`
	// Handover is set once a consumer has given RMQ a copy that only RabbitMQ held.
	Handover Handover `json:"handover,omitzero"`
}

// Lease is a consumer's word that it holds a message. The message's DueAt is its end.
type Lease struct {
	// Consumer is empty when nobody holds the message.
	Consumer string           `json:"consumer,omitempty"`
	Status   spec.LeaseStatus `json:"status,omitempty"`
	// Length is what a request asks for. 0 means the queue's ack_timeout.
	Length time.Duration `json:"-"`
}

// Handover says who gets a message's further copies. They are pulled, because a second publish would also
// reach an exchange's other queues, and consumers that never acknowledge to RMQ.
type Handover struct {
	// BrokerQueue is the RabbitMQ queue that the copy came from.
	BrokerQueue string `json:"broker_queue"`
	// Account, if set, is the only one that gets the message. Nothing vouches for its content but that account, which may not produce.
	Account string `json:"account,omitempty"`
	// MessageID is the copy's AMQP message_id.
	MessageID string `json:"message_id,omitempty"`
	// OriginID is the topic's message that the copy came from, if RMQ no longer had its delivery.
	OriginID string `json:"origin_id,omitempty"`
	// Delivery is the number that came with the copy. A higher one is a redelivery.
	Delivery int64 `json:"delivery,omitempty"`
}

// Partition returns the partition in which a queue's messages with this handover wait for their next attempt.
func (h Handover) Partition(queue string) string {
	if h.BrokerQueue == "" {
		return queue
	}
	return queue + "/" + hashID(h.BrokerQueue, h.Account) // no queue's name holds a slash
}

// Queue returns the queue of a partition of StepDeliver.
func (l Partition) Queue() string {
	queue, _, _ := strings.Cut(l.Name, "/")
	return queue
}

// ConsumerName returns the holder's name as operators see it.
func (l Lease) ConsumerName() string {
	if end := strings.LastIndexByte(l.Consumer, '#'); end > 0 {
		return l.Consumer[:end]
	}
	return l.Consumer
}

// Scan implements sql.Scanner.
func (h *Holder) Scan(value any) error { return scanJSON(h, value) }
