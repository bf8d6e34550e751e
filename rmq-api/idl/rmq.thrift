// The calls that producers and consumers make. Use the binary protocol with strict writes,
// framed or over TTHeader. A call that names a message id is safe to repeat.
namespace go rmqpb
namespace java rmq.api
namespace py rmq_api

/** A length of time in milliseconds. */
typedef i64 Millis
/** An instant in milliseconds since the Unix epoch. 0 means "not set". */
typedef i64 UnixMillis

exception RmqError {
  /** INVALID, UNAUTHENTICATED, FORBIDDEN, NOT_FOUND, CONFLICT, TOO_LARGE, UNAVAILABLE (retry) or INTERNAL. */
  1: string code
  2: string message
  /** The field at fault, as the HTTP API spells it, such as "check.url". */
  3: optional string field = ""
}

/** The AMQP properties that a producer may set. Each text has up to 255 bytes. */
struct Properties {
  /** 1 to 255, or 0 for none. It orders messages only inside a RabbitMQ queue that has priorities. */
  1: optional i32 priority = 0
  2: optional string correlationId = ""
  3: optional string replyTo = ""
  4: optional string type = ""
  /** How the producer has encoded the body, such as gzip. The body is delivered as it is. */
  5: optional string contentEncoding = ""
}

struct SendRequest {
  1: string token
  /** The destination. Leave it empty when topic is set. */
  2: string consumerQueue
  /** 1 byte to 4 MiB, delivered unchanged. */
  3: binary messageBody
  /** Generated when empty. Only a call that names its id is safe to repeat. */
  4: optional string messageId = ""
  /** A business key to search and order by. */
  5: optional string key = ""
  /** The declared producer that answers this pre-message's check-backs. */
  6: optional string producer = ""
  7: optional string topic = ""
  /** Read by topics and by queues whose target is an exchange. */
  8: optional string routingKey = ""
  9: optional string contentType = ""
  10: optional map<string, string> headers
  /** Counted from the confirm. */
  11: optional Millis delay = 0
  /** The absolute form of delay. */
  12: optional UnixMillis deliverAt = 0
  13: optional Properties properties
}

struct MessageRequest {
  1: string token
  2: string messageId
}

struct FailRequest {
  1: string token
  2: string messageId
  /** The number that came with the copy. 0 means the delivery that is out now. */
  3: optional i64 delivery = 0
  4: optional string reason = ""
  /** The message is dead at once. */
  5: optional bool permanent = false
  /** Replaces the queue's wait before the next attempt. */
  6: optional Millis retryAfter = 0
  /** Hands back a copy that was not started, at no cost of an attempt. It needs delivery, and excludes permanent. */
  7: optional bool release = false
}

/** Tells RMQ that a consumer holds a message. While the lease lasts, the message is not resent and spends no attempt. */
struct ExtendRequest {
  1: string token
  2: string messageId
  /** Tells this holder from all others, and is shown to operators up to its last "#". The default is the token's name. */
  3: optional string consumer = ""
  /** How long the lease lasts from now. The default is the queue's ackTimeout. */
  4: optional Millis lease = 0
  /**
   * Decides what it costs if the lease runs out.
   * running (the default): an attempt.
   * shared, for a message that runs beside others in one process: no attempt, but its count of crashes rises.
   * waiting, for one that has not started: nothing.
   */
  5: optional string status = ""
}

/** Gives RMQ a copy from RabbitMQ that it would not resend, and takes a lease on it as waiting. */
struct HandOverRequest {
  1: string token
  /** The copy, with consumerQueue. Its messageId is that of the done message whose copy it is, or a new one. */
  2: SendRequest message
  /** The RabbitMQ queue that it came from. It comes back through receiveMessages, with this as handedOverFrom. */
  3: string brokerQueue
  /** The copy's AMQP message_id, which comes back with it. */
  4: optional string amqpMessageId = ""
  /** As in ExtendRequest. */
  5: optional string consumer = ""
  6: optional Millis lease = 0
  /** The copy's header x-rmq-seal. Without it, or the produce permission, a new message returns only to the caller's account. */
  7: optional string seal = ""
  /** The copy's header x-rmq-origin-id, which comes back with it. */
  8: optional string originId = ""
  /** The copy's headers x-rmq-delivery and x-rmq-run, which tell a redelivery from an earlier copy. */
  9: optional i64 delivery = 0
  10: optional i32 run = 0
}

/**
 * Calls off a delayed message wherever it is, unless it is done. One that RMQ does not have yet is turned away when it comes.
 * The receipt has that message's state: discarded, cancelled if it was never confirmed or has not come, or, if it is too late, done or routed.
 */
struct CallOffRequest {
  1: string messageId
  /** The message's destination. Set one of them. */
  2: optional string consumerQueue = ""
  3: optional string topic = ""
  /** If set, the call-off is stored as a pre-message with this id, and takes effect when that is confirmed. */
  4: optional string preMessageId = ""
  /** The declared producer that answers that pre-message's check-backs. */
  5: optional string producer = ""
}

struct Receipt {
  /** Empty for a direct message. */
  1: string messageId
  /** prepared, in_doubt, cancelled, ready, routed, sent, done, dead or discarded. */
  2: string state
  /** After extendMessage and handOverMessage: the delivery number to name in a failure report. */
  3: optional i64 delivery = 0
  /** After those too: how often the message was running as shared when its lease ran out. */
  4: optional i32 crashes = 0
}

/** One call in a batch. Set exactly one field; its token is ignored. */
struct BatchItem {
  1: optional SendRequest createPreMessage
  2: optional SendRequest saveAndSendMessage
  3: optional SendRequest directSendMessage
  4: optional MessageRequest confirmAndSendMessage
  5: optional MessageRequest cancelMessage
  6: optional MessageRequest deleteMessageById
  7: optional FailRequest failMessage
  8: optional ExtendRequest extendMessage
  9: optional HandOverRequest handOverMessage
  10: optional CallOffRequest callOffMessage
}

struct BatchRequest {
  1: string token
  /** At most 1,000 items and 16 MiB. Items for one id, or one key of an ordered queue, apply in list order. */
  2: list<BatchItem> items
}

/** Exactly one field is set. */
struct ItemOutcome {
  1: optional Receipt receipt
  2: optional RmqError error
}

struct BatchReply {
  1: list<ItemOutcome> results
}

struct ReceiveRequest {
  1: string token
  2: string consumerQueue
  /** At most 1,000. 0 means 1. */
  3: optional i32 limit = 0
  /** How long to wait for a first message. The service waits 2 s at most. */
  4: optional Millis wait = 0
  /** If set, the messages come with a lease of this length, as waiting, for the holder that consumer names. */
  5: optional Millis lease = 0
  6: optional string consumer = ""
  /** Takes the messages that were handed over from this RabbitMQ queue, whatever the queue's target is. */
  7: optional string handedOverFrom = ""
}

/** One copy of a message. Answer it with deleteMessageById or failMessage. */
struct Delivery {
  1: string messageId
  2: string consumerQueue
  3: binary messageBody
  4: i32 attempt
  5: i64 delivery
  6: optional string key = ""
  7: optional string topic = ""
  8: optional string routingKey = ""
  9: optional string contentType = ""
  10: optional map<string, string> headers
  /** The previous copy was never answered, so it may have crashed its consumer. Without a lease, it is the reply's only message. */
  11: optional bool redelivered = false
  /** See getDiscardCount. */
  12: optional i64 discardCount = 0
  /** Of a message that was handed over. */
  13: optional string amqpMessageId = ""
  14: optional Properties properties
  /** The producer's id, if the message came through a topic. */
  15: optional string originId = ""
  /** It rises when an operator redelivers the message to have its effect again. Deduplicate by the id and this together. */
  16: optional i32 run = 0
}

struct ReceiveReply {
  1: list<Delivery> messages
}

struct ReceiveBatchRequest {
  1: string token
  /** At most 100. Their own token and wait are ignored. */
  2: list<ReceiveRequest> items
  /** How long to wait for a first message for any item. The service waits 2 s at most. */
  3: optional Millis wait = 0
}

struct ReceiveOutcome {
  1: list<Delivery> messages
  2: optional RmqError error
}

struct ReceiveBatchReply {
  /** In the order of the items. */
  1: list<ReceiveOutcome> results
}

struct StatesRequest {
  1: string token
  /** At most 1,000. */
  2: list<string> messageIds
  /** Also tells of the deliveries of topics' messages. */
  3: optional bool withDeliveries = false
}

struct StatesReply {
  /** State by id. An id that is absent is unknown or purged. */
  1: map<string, string> states
  /** For a topic's message, the state of each delivery by queue. Those that are purged, or that the caller may not know of, are absent. */
  2: optional map<string, map<string, string>> deliveries
}

struct DiscardCountRequest {
  1: string token
}

struct DiscardCount {
  1: i64 count
}

/** A row of an outbox. */
struct OutboxRow {
  1: string messageId
  /** Its queue or topic. */
  2: string destination
  /** It has waited at least this long. */
  3: Millis age
}

/** The parked rows that have one destination and one reason. */
struct ParkedRows {
  1: OutboxRow first
  2: i64 count
  3: string reason
  /** The relay tries them again by itself. The others wait for a person. */
  4: bool retried
}

struct OutboxBacklog {
  /** Rows that are not parked, including those behind a parked one. */
  1: i64 waiting
  2: i64 parked
  /** Absent when the outbox is empty. */
  3: optional OutboxRow oldest
  /** The 20 largest groups, largest first. */
  4: list<ParkedRows> groups
}

/** What a relay says of itself and its outbox: when it starts, at least every 5 s, and when it stops. */
struct RelayReport {
  1: string token
  /** The same for all relays of one outbox table, and known only to those who can read its database. */
  2: string outboxId
  /** For operators. It need not be unique. */
  3: string outboxName
  /** Tells this relay from all others, and is shown to operators up to its last "#". */
  4: string relay
  /** working, standing_by (another relay works), failing or stopped. */
  5: string status
  /** Why it is failing. */
  6: string error
  /** Absent while it stands by, or cannot read its database. */
  7: optional OutboxBacklog backlog
  /** Up to 100 of the queues and topics that its rows have named since it started. */
  8: list<string> destinations
}

struct RelayReceipt {}

// In a declaration, a setting that is left out stays as it is stored, or takes its default if nothing is stored.
// A field whose default is "" counts as left out when it is empty. Only a rate, maxPriority and the waits of resend can be 0.

struct Check {
  /** Empty removes the url and its secrets. */
  1: optional string url
  /** Write-only. Left out, the stored secret stays for as long as there is a url. */
  2: optional string secret = ""
  3: optional bool removeSecret = false
  /** Read-only. */
  4: optional bool hasSecret = false
  5: optional Millis after
  6: optional Millis timeout
  7: optional i32 maxAttempts
  /** Replaces the secret with a random one, which the reply has as standardSecret. */
  8: optional bool generateSecret = false
  /** The secret as "whsec_" and base64. It is set only in the reply to the declaration that generated it, or gave it as plain text. */
  9: optional string standardSecret = ""
  /** Write-only credentials for each request, such as Authorization. Those left out stay, but a changed url needs each given or removed. */
  10: optional map<string, string> secretHeaders
  11: optional list<string> removeSecretHeaders
  /** Read-only. */
  12: optional list<string> secretHeaderNames
  /** Requests are also signed with the secret that was last replaced. This ends that, or with a new secret leaves no overlap. */
  13: optional bool removePreviousSecret = false
  /** Read-only. */
  14: optional bool hasPreviousSecret = false
}

struct Target {
  /** rabbitmq, pull, exchange or webhook. Another kind drops what belonged to the stored one, and gives doneOn its default. */
  1: optional string kind = ""
  2: optional string exchange = ""
  3: optional string url
  /** Write-only. Left out, the stored secret stays for as long as there is a url. */
  4: optional string secret = ""
  5: optional bool removeSecret = false
  /** Read-only. */
  6: optional bool hasSecret = false
  /** The RabbitMQ queue behind the exchange, whose depth tells a backlog. Required there when doneOn is consumer. */
  7: optional string queue
  /** This field and the next four are as in Check. */
  8: optional bool generateSecret = false
  9: optional string standardSecret = ""
  10: optional map<string, string> secretHeaders
  11: optional list<string> removeSecretHeaders
  12: optional list<string> secretHeaderNames
  /** How long a webhook's request may take. */
  13: optional Millis timeout
  /** quorum, the default, classic or vhost_default. It is used when RMQ creates the RabbitMQ queue. */
  14: optional string queueType
  /** Gives a classic queue priorities, up to this one. 0 means none. */
  15: optional i32 maxPriority
  /** These two are as in Check. */
  16: optional bool removePreviousSecret = false
  17: optional bool hasPreviousSecret = false
}

struct Queue {
  1: string name
  2: optional string description
  3: optional Check check
  /** Waits between attempts. An empty list allows one attempt. */
  4: optional list<Millis> resend
  5: optional Millis ackTimeout
  6: optional Target target
  /** consumer or broker. */
  7: optional string doneOn = ""
  8: optional bool ordered
  9: optional bool paused
  /** Deliveries per second, over all replicas. 0 means no limit. */
  10: optional double rate
  11: optional Millis retention
  /** Read-only. It changes with the settings and secrets; see ifVersion. */
  12: string version
}

struct Producer {
  1: string name
  2: optional Check check
  /** Read-only. It changes with the settings and secrets; see ifVersion. */
  3: string version
}

/** Its queue, key and headers tell it from the topic's other bindings. */
struct Binding {
  1: string queue
  2: optional string key = ""
  3: optional map<string, string> headers
  /** all or any. */
  4: optional string match = ""
}

struct Topic {
  1: string name
  /** direct, fanout, topic or headers. */
  2: string type
  /** A declaration adds these to the stored ones, unless it gives ifVersion. */
  3: list<Binding> bindings
  /** For pre-messages that name no producer. */
  4: optional Check check
  /** Read-only. It changes with the settings and secrets; see ifVersion. */
  5: string version
  /** Read-only. It counts the bindings of queues that the caller may not see. They are left out, and no declaration removes them. */
  6: optional i32 hiddenBindings = 0
}

struct DeclareQueueRequest {
  1: string token
  2: Queue queue
  /** See declareQueue. */
  3: optional string ifVersion
  /** Allows a secret that was replaced or removed to come back, as ifVersion does. Otherwise that is a CONFLICT. */
  4: bool restoreSecret
}

struct DeclareProducerRequest {
  1: string token
  2: Producer producer
  /** See declareQueue. */
  3: optional string ifVersion
  /** Allows a secret that was replaced or removed to come back, as ifVersion does. Otherwise that is a CONFLICT. */
  4: bool restoreSecret
}

struct DeclareTopicRequest {
  1: string token
  2: Topic topic
  /** See declareQueue. */
  3: optional string ifVersion
  /** Allows a secret that was replaced or removed to come back, as ifVersion does. Otherwise that is a CONFLICT. */
  4: bool restoreSecret
}

struct BindRequest {
  1: string token
  2: string topic
  3: Binding binding
}

struct UnbindRequest {
  1: string token
  2: string topic
  3: string queue
  /** If set, only the queue's bindings with this key are removed. */
  4: optional string key
  /** If set, only those with exactly these headers. */
  5: optional map<string, string> headers
}

struct BindReply {
  /** How many bindings were added, changed or removed. */
  1: i32 changed
}

struct TopicBinding {
  1: string topic
  2: Binding binding
  /** The topic's type, which says what the binding matches. */
  3: optional string topicType = ""
}

struct BindingList {
  1: list<TopicBinding> items
}

struct CompareSecretRequest {
  1: string token
  /** queue, topic, producer or token. */
  2: string kind
  3: string name
  /** check.secret, target.secret, or a header as in target.secret_headers.Authorization. It is not read for a token. */
  4: string setting
  5: string secret
}

struct SecretComparison {
  /** same, different, none (no secret is stored) or retired (it was stored once, and has been replaced or removed). */
  1: string match
}

struct NameRequest {
  1: string token
  2: string name
}

service RmqService {
  /** Stores a message that is delivered only once it is confirmed. */
  Receipt createPreMessage(1: SendRequest request) throws (1: RmqError error)
  /** Stores a message and delivers it. */
  Receipt saveAndSendMessage(1: SendRequest request) throws (1: RmqError error)
  /** Publishes to the broker and stores nothing. Success is the broker's confirm. */
  Receipt directSendMessage(1: SendRequest request) throws (1: RmqError error)
  /** The producer's transaction committed. */
  Receipt confirmAndSendMessage(1: MessageRequest request) throws (1: RmqError error)
  /** The producer's transaction rolled back, or it calls off a delayed message before its time. */
  Receipt cancelMessage(1: MessageRequest request) throws (1: RmqError error)
  /** The consumer's acknowledgement. The message becomes done. */
  Receipt deleteMessageById(1: MessageRequest request) throws (1: RmqError error)
  /** The consumer could not handle this delivery. */
  Receipt failMessage(1: FailRequest request) throws (1: RmqError error)
  /** A CONFLICT means that the copy should not start: the message is finished, dead, with another holder or due to be sent again. */
  Receipt extendMessage(1: ExtendRequest request) throws (1: RmqError error)
  /** After it succeeds, acknowledge the copy to RabbitMQ, and answer for the message as for any other. */
  Receipt handOverMessage(1: HandOverRequest request) throws (1: RmqError error)
  /** Any mix of the calls above, with a result or an error per item. */
  BatchReply batch(1: BatchRequest request) throws (1: RmqError error)
  /**
   * The batch of an outbox's relay. A message with no delay is stored only if those before it with its key and destination are, and
   * else gets UNAVAILABLE. A message that has been called off is no error.
   */
  BatchReply forwardMessages(1: BatchRequest request) throws (1: RmqError error)
  /** It needs the produce permission. */
  RelayReceipt reportRelay(1: RelayReport request) throws (1: RmqError error)

  /** Takes due messages from a queue whose target is pull. */
  ReceiveReply receiveMessages(1: ReceiveRequest request) throws (1: RmqError error)
  /**
   * Waits on several queues in one call, and returns as soon as any has messages. The whole reply is bounded as that of
   * receiveMessages is, so an item that got none may still have some: call again.
   */
  ReceiveBatchReply receiveBatch(1: ReceiveBatchRequest request) throws (1: RmqError error)
  StatesReply getMessageStates(1: StatesRequest request) throws (1: RmqError error)
  /** Rises when a message that has gone out is discarded. A copy that carries the current count has not been discarded. */
  DiscardCount getDiscardCount(1: DiscardCountRequest request) throws (1: RmqError error)

  /**
   * The declare calls create settings or change those that they name, and return all of them.
   * With ifVersion they replace the settings whole: what is left out takes its default, and only the pause and the
   * secrets stay. That is a CONFLICT unless ifVersion is the stored version, or is empty and nothing is stored.
   */
  Queue declareQueue(1: DeclareQueueRequest request) throws (1: RmqError error)
  Producer declareProducer(1: DeclareProducerRequest request) throws (1: RmqError error)
  Topic declareTopic(1: DeclareTopicRequest request) throws (1: RmqError error)
  /** Adds a binding. It needs write_queues for the queue, and subscribe or write_queues for the topic. */
  BindReply bindQueue(1: BindRequest request) throws (1: RmqError error)
  /** Removes a queue's bindings from a topic. It needs write_queues for either of them. */
  BindReply unbindQueue(1: UnbindRequest request) throws (1: RmqError error)
  /** A queue's bindings to all topics. */
  BindingList listBindings(1: NameRequest request) throws (1: RmqError error)
  /** Tells a caller who may replace a secret whether it is the stored one. It changes nothing. */
  SecretComparison compareSecret(1: CompareSecretRequest request) throws (1: RmqError error)
  /** Tells a consumer, among others, where a queue's messages go. */
  Queue getQueue(1: NameRequest request) throws (1: RmqError error)
}
