package dal

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/audit"
)

// Step is the work that a message waits for. With Partition and DueAt it is the row's place in the due index.
type Step int32

// The steps. Their numbers are stored.
const (
	StepNone    Step = 0 // waits for a person, or for the previous message of its key; DueAt is 0, or the time of death of a restored message
	StepCheck   Step = 1 // a check-back; the partition is the queue, topic or producer to ask
	StepDeliver Step = 2 // its next attempt, or the end of its lease; the partition is its queue from here on, and is not stored once it is finished
	StepResend  Step = 3 // an answer, with attempts left
	StepGiveUp  Step = 4 // an answer to its last attempt
	StepPurge   Step = 5 // the end of its queue's retention; DueAt is when it was done
	StepExpire  Step = 6 // a fixed time at which to purge it
	StepLease   Step = 7 // an answer from the consumer that holds it, or the end of that one's lease
	StepHeld    Step = 8 // the broker's backlog to pass it; DueAt is when its copy went out
)

// Flags are facts about a message that its state does not tell.
type Flags int32

// The flags. Their bits are stored, and so is the priority, in the byte at priorityShift.
const (
	Leased       Flags = 1 << iota // a replica is delivering it, until DueAt
	Checking                       // a check-back is under way
	Withdrawn                      // its producer cancelled it
	Held                           // its resend is put off, because it may still be in the broker
	Unanswered                     // its last copy was never answered
	Chained                        // it is in its key chain, on an ordered queue
	HasEvents                      // rmq_events has rows about it
	Unsent                         // its last copy was refused, or could not go out
	LargeHeaders                   // it is a delivery whose parent has more than smallHeaders bytes of headers
	AckedLate                      // a consumer acknowledged it after it was discarded
	Overdue                        // a sweep has found it unanswered, and the next one acts
	Unindexed                      // its status row is in rmq_new_work
	CallsOff                       // it is never delivered: its confirm calls off the message whose id is its body
	Backfilled                     // it is a topic's message, and a backfill has given it to a queue
)

// Message is a record with its status row. One that the store hands out is shared, and must not be changed.
type Message struct {
	ID string
	// Queue is empty on a topic's own message. Its deliveries have both Queue and Topic, and ParentID.
	Queue, Topic, ParentID string
	RoutingKey             string
	Key                    string `bun:"msg_key"`
	Producer               string
	ContentType            string
	// Sender is the account that stored it. It is empty in a row of format 1.
	Sender string
	// Digest tells a repeated send from another message with the same id.
	Digest []byte
	// Size is the length of the body.
	Size int32
	// Headers (JSON, with the properties among them) and Body are nil on a delivery, which shares its parent's. Reads leave out a large Body.
	// WithContent fills both in.
	Headers, Body []byte
	DelayMs       int64
	DeliverAt     int64
	CreatedAt     int64

	// Version rises with every change. It starts at CreatedAt, so a purged id that comes back is not taken for the old row.
	Version   int64
	State     spec.State
	Reason    string
	Step      Step
	Partition string `bun:"partition_name"`
	DueAt     int64
	Flags     Flags
	// Attempts restarts at a replay. Delivery never does: it tells which copy a report is about.
	Attempts int32
	Delivery int64
	Checks   int32

	ConfirmedAt int64
	// LeasedAt is when its latest copy went out.
	LeasedAt int64
	// ChangedAt is when it entered its state, or when an operator last acted on it.
	ChangedAt int64
	// PreviousID and NextID are its neighbours in its key chain.
	PreviousID string
	NextID     string
	// Routes holds the queues of a topic message's deliveries, one per line.
	Routes string
	// Seq orders the confirms of one key, also within a millisecond and after the message has left its chain.
	// It is about the time in microseconds, and never before CreatedAt. It is 0 in a row of format 1.
	Seq    int64
	Holder Holder
	// Decider is the account that confirmed or cancelled it, unless that is Sender. A check-back is audit.SystemActor.
	Decider string
	// Acknowledger is the account whose acknowledgement made it done, if there was one.
	Acknowledger string
	Repairs      Repairs
}

// Is reports whether a flag is set.
func (m *Message) Is(flag Flags) bool { return m.Flags&flag != 0 }

// Destination is the name that decides who may touch m.
func (m *Message) Destination() string { return cmp.Or(m.Queue, m.Topic) }

// OriginID is the producer's id if m came through a topic, and else empty.
func (m *Message) OriginID() string { return cmp.Or(m.ParentID, m.Holder.Handover.OriginID) }

// DecidedBy is the account that confirmed or cancelled m, if one has.
func (m *Message) DecidedBy() string {
	if m.Decider == audit.SystemActor {
		return ""
	}
	return cmp.Or(m.Decider, m.Sender)
}

func (m *Message) setDecider(account string) {
	if m.Decider = account; account == m.Sender {
		m.Decider = ""
	}
}

func (m *Message) delayed() bool { return m.DelayMs > 0 || m.DeliverAt > 0 }

// NotBefore is the time before which a confirmed message must not go out.
func (m *Message) NotBefore() int64 {
	if m.DelayMs > 0 {
		return m.ConfirmedAt + m.DelayMs + 1 // ConfirmedAt is rounded down
	}
	return m.DeliverAt
}

// ConfirmOrder rises with the confirms of one key.
func (m *Message) ConfirmOrder() int64 { return cmp.Or(m.Seq, m.ConfirmedAt*1000) }

// RoutedQueues lists the queues of a topic message's deliveries.
func (m *Message) RoutedQueues() []string { return strings.Fields(m.Routes) }

// DeliveryIDs lists the ids of a topic message's deliveries, in the order of RoutedQueues.
func (m *Message) DeliveryIDs() []string {
	ids := m.RoutedQueues()
	for i, queue := range ids {
		ids[i] = DeliveryID(m.ID, queue)
	}
	return ids
}

// DeliveryID returns the id of a topic message's delivery to a queue.
func DeliveryID(parentID, queue string) string { return hashID(parentID, queue) }

// HeaderMap returns the producer's headers.
func (m *Message) HeaderMap() map[string]string {
	headers, _ := m.HeadersAndProperties()
	return headers
}

// HeadersAndProperties returns the producer's. The headers are the caller's to change.
func (m *Message) HeadersAndProperties() (map[string]string, spec.Properties) {
	if len(m.Headers) == 0 {
		return nil, spec.Properties{}
	}
	var joined map[string]string
	_ = json.Unmarshal(m.Headers, &joined) // newMessage wrote them
	headers, properties, _ := spec.CutProperties(joined)
	return headers, properties
}

// SentAt is when its latest copy went out, or 0 unless that copy is known to have been taken.
func (m *Message) SentAt() int64 {
	if m.Is(Leased | Unsent) {
		return 0
	}
	return m.LeasedAt
}

// smallHeaders is the size up to which a delivery's weight leaves out its parent's headers.
const smallHeaders = 1 << 10

// Weight is the memory that m's content takes, or will take once WithContent has read it.
func (m *Message) Weight() int {
	if m.Is(LargeHeaders) {
		return int(m.Size) + spec.MaxHeaderBytes
	}
	return int(m.Size) + len(m.Headers)
}

// checkPartition names whose check settings apply.
func (m *Message) checkPartition() string {
	if m.Producer != "" {
		return partitionOf(KindProducer, m.Producer)
	}
	return m.Place().key()
}

func (m *Message) await(step Step, partition string, dueAt int64) {
	m.Step, m.Partition, m.DueAt = step, partition, dueAt
}

// newMessage makes the row of a valid message, without its state.
func newMessage(in *spec.Message, prepared bool) *Message {
	m := &Message{
		ID: in.ID, Queue: in.Queue, Topic: in.Topic, RoutingKey: in.RoutingKey, Key: in.Key, Producer: in.Producer,
		ContentType: in.ContentType, Body: in.Body, Size: int32(len(in.Body)), DelayMs: spec.CeilMillis(in.Delay), Flags: priorityFlags(in.Priority),
	}
	if !in.DeliverAt.IsZero() {
		m.DeliverAt = max(1, in.DeliverAt.UnixMilli())
	}
	var scratch [256]byte
	content := appendFields(scratch[:0], m.Queue, m.Topic, m.RoutingKey, m.Key, m.ContentType)
	content = binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(content, m.DelayMs), m.DeliverAt), int64(m.Size))
	if prepared {
		content = append(content, 'p')
	} else {
		content = append(content, 's')
	}
	if headers := spec.JoinProperties(in.Headers, in.Properties); len(headers) > 0 {
		m.Headers, _ = json.Marshal(headers) // strings always encode
		for _, name := range slices.Sorted(maps.Keys(headers)) {
			if !spec.IsTraceHeader(name) {
				content = appendFields(content, name, headers[name])
			}
		}
	}
	hash := sha256.New()
	hash.Write(content)
	hash.Write(in.Body)
	m.Digest = hash.Sum(nil)[:16]
	return m
}

// hashID derives 32 hex digits from two strings.
func hashID(a, b string) string {
	sum := sha256.Sum256(appendFields(nil, a, b))
	return hex.EncodeToString(sum[:16])
}

func appendFields(to []byte, fields ...string) []byte {
	for _, field := range fields {
		to = append(binary.AppendUvarint(to, uint64(len(field))), field...)
	}
	return to
}
