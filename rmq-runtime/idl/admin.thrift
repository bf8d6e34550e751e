// The calls behind the console, the management API and the CLI. Every call but login needs a
// token: an API token or a session's. Lists hold only what the caller's name patterns cover.
namespace go adminpb

include "../../rmq-api/idl/rmq.thrift"

struct CallerRequest {
  1: string token
}

struct Empty {}

// ---- Signing in

/** Set name and password, or token. */
struct LoginRequest {
  /** An API token. The session has its rights and ends with it. */
  1: string token
  2: string name
  3: string password
  /** The IP address of the person, for throttling and the audit log. It counts only from a trusted proxy; else the caller's own does. */
  4: string clientAddress
}

struct Grant {
  1: string permission
  /** Empty means every name. */
  2: list<string> patterns
}

struct Identity {
  /** user or token. */
  1: string kind
  2: string name
  3: list<string> roles
  4: list<Grant> grants
}

struct Session {
  /** Stands in for an API token in later calls. */
  1: string token
  2: rmq.UnixMillis expiresAt
  3: Identity identity
}

struct ChangePasswordRequest {
  1: string token
  2: string currentPassword
  3: string password
}

// ---- Overview

struct Count {
  1: i64 value
  /** Counting stopped early: there are at least value. */
  2: bool capped
}

/** What happened in one minute. */
struct Activity {
  1: rmq.UnixMillis at
  2: i64 confirmed
  3: i64 done
  /** Failed attempts. */
  4: i64 failed
  5: i64 dead
}

struct Warning {
  /** broker_down, shard_down, first_shard_down, no_scheduler, consumers_silent, depth_unreadable, queue_mismatch, or "outbox_" and the first of an outbox's troubles. */
  1: string code
  /** The queue that it is about, if any. */
  2: string queue
  /** In English. */
  3: string text
  /** The id and the name of the outbox that it is about, if any. */
  4: string outbox
  5: string outboxName
  /** The cause of that queue's fault; or that outbox's error, or why most of its parked rows were refused. */
  6: string reason
  /** The shard of the database that is down, if any. Every count is then a lower bound. */
  7: string shard
}

/** What happens to a message next. */
struct NextStep {
  /** One of the Next constants of the Go package admin. */
  1: string code
  /** When, if the step has a time. */
  2: rmq.UnixMillis at
  /** In English. */
  3: string text
  /** The consumer that holds the message, if one does. */
  4: string consumer
  /** What else bears on the step: Note constants of the Go package admin. The text includes them. */
  5: list<string> notes
}

/** Messages that are stuck. */
struct Alert {
  /** dead or in_doubt; paused; unattended, if they wait in the broker with no consumer; or stalled, if the queue finishes nothing. */
  1: string kind
  /** Empty if the messages were sent to topics, and have reached no queue. */
  2: string queue
  /** How many messages it is about. */
  3: Count count
  /** In English. */
  4: string text
  /** The reason of one of the messages. It may be empty. */
  5: string reason
  /** In a stalled queue: a message that has failed or has waited long, since when it has waited, and what happens to it next. */
  6: string messageId
  7: rmq.UnixMillis since
  8: optional NextStep next
}

struct BrokerQueue {
  /** Messages that wait in the broker. */
  1: i64 depth
  2: i64 consumers
}

/** The messages of a queue, or those that topics hold themselves. */
struct QueueStatus {
  1: string name
  2: string description
  3: string targetKind
  4: bool paused
  5: bool ordered
  /** By state. A state with no message is absent. */
  6: map<string, Count> counts
  /** The ready or sent message that has waited longest. A wait starts anew at a replay, a resume or the end of a delay. */
  7: string oldestWaitingId
  8: rmq.UnixMillis oldestWaitingAt
  /** Absent when the queue is not in the broker, or the broker has not told. */
  9: optional BrokerQueue broker
  /** One entry for each of the last 60 minutes, oldest first. */
  10: list<Activity> activity
  /** The kinds of its alerts, also of those that the overview has no room for. */
  11: list<string> alerts
}

struct OverviewRequest {
  1: string token
  /** Only this queue. */
  2: string queue
  /** Only queues whose name holds this text. */
  3: string search
  4: string cursor
  /** 0 means 50. At most 100. */
  5: i32 limit
}

struct Overview {
  1: rmq.UnixMillis now
  2: list<Warning> warnings
  /** One page. Queues with an alert come first, then by name. */
  3: list<QueueStatus> queues
  4: string nextCursor
  /** The queues on all pages. */
  5: i32 queueCount
  /** Counts by state over all pages, with the topics' own messages. */
  6: map<string, Count> totals
  /** Over all pages: one entry for each of the last 60 minutes, oldest first. */
  7: list<Activity> activity
  /** Counts by state of messages that were sent to a topic. Their deliveries count under their queues. */
  8: map<string, Count> topicCounts
  /** up, down, or none when the service has no broker. */
  9: string broker
  10: rmq.UnixMillis schedulerSeenAt
  /** Over all pages. There are at most 10, with each kind among them. */
  11: list<Alert> alerts
  /** How many alerts and warnings were left out. */
  12: i32 omitted
  /** How many queues the broker has not told about. They may have messages and no consumer. */
  13: i32 unchecked
}

// ---- Messages

/** A message must match every field that is set. */
struct Filter {
  /** With a queue, the id of a topic's message also finds its delivery there. */
  1: string id
  2: string key
  3: string queue
  /** The messages that were sent to this topic, and their deliveries. "*" means every topic. With a queue, the deliveries there. */
  4: string topic
  5: string state
  /** Created at or after. */
  6: rmq.UnixMillis createdFrom
  /** Created before. */
  7: rmq.UnixMillis createdTo
  /** The reason of a DeadGroup. */
  8: string reasonGroup
  /** The messages that this job has changed. */
  9: string job
  /** They entered their state, or an operator last acted on them, at or after the one and before the other. */
  10: rmq.UnixMillis changedFrom
  11: rmq.UnixMillis changedTo
  /** With a topic: only its own messages. */
  12: bool withoutDeliveries
  /** Dead messages with this whole reason. Differences in white space do not count. */
  13: string exactReason
  /** Messages whose reason holds this text, in upper or lower case. */
  14: string reasonText
}

struct MessageSummary {
  1: string id
  2: string state
  /** Empty for a topic's own message. */
  3: string queue
  4: string topic
  5: string routingKey
  6: string key
  7: string producer
  8: i32 attempts
  9: i32 checks
  10: string reason
  11: rmq.UnixMillis createdAt
  12: rmq.UnixMillis confirmedAt
  13: rmq.UnixMillis finishedAt
  /** For a delivery, the topic's message that it came from. */
  14: string parentId
  /** When it entered its state, or an operator last acted on it. For a dead message, that is the time of its death. */
  15: rmq.UnixMillis changedAt
}

struct Content {
  1: binary body
  2: string contentType
  3: map<string, string> headers
  4: optional rmq.Properties properties
}

struct Event {
  1: rmq.UnixMillis at
  /** One of the Event constants of the Go package admin. */
  2: string kind
  /** The user or token that caused it, if any. */
  3: string actor
  /** A check's answer, a consumer's error or an operator's reason. */
  4: string detail
}

struct MessageDetail {
  1: MessageSummary summary
  /** Absent unless the caller may read bodies. */
  2: optional Content content
  /** Oldest first. */
  3: list<Event> timeline
  4: NextStep next
  /** The operator actions that apply now and that the caller may take. */
  5: list<string> actions
  /** For a topic's message: one per queue. */
  6: list<MessageSummary> deliveries
  /** On an ordered queue: the message that holds this one's key. */
  7: optional MessageSummary waitsBehind
  /** The attempts that its queue allows. 0 when it has no queue. */
  8: i32 maxAttempts
}

struct SearchRequest {
  1: string token
  2: Filter filter
  3: string cursor
  /** 0 means 50. At most 1,000. */
  4: i32 limit
}

/** Newest first. A call reads a bounded number of rows, so a page can be short or empty and still have a next one. */
struct MessagePage {
  1: list<MessageSummary> items
  2: string nextCursor
}

struct ExportedMessage {
  1: MessageSummary summary
  /** Absent unless the caller may read bodies. */
  2: optional Content content
}

/** As MessagePage, and under 8 MiB. */
struct ExportPage {
  1: list<ExportedMessage> items
  2: string nextCursor
}

struct ActionRequest {
  1: string token
  2: string messageId
  /** resend (replays a dead or discarded message, hastens a waiting one), redeliver (a done one), discard, confirm, cancel or recheck. */
  3: string action
  /** Goes into the timeline and the audit log. Required to confirm or cancel. */
  4: string reason
  /** Required to redeliver. With run, an inbox handles the message again. With skip, it does not if it has had it. */
  5: string inbox
}

struct FilterRequest {
  1: string token
  2: Filter filter
  /** Groups by the whole reason, with nothing masked. */
  3: bool exact
}

/** The dead messages of one queue or topic whose reasons differ only in ids and numbers. */
struct DeadGroup {
  1: string queue
  2: string topic
  /** With ids and numbers masked. Use it as Filter.reasonGroup, or after an exact request as Filter.exactReason. */
  3: string reason
  4: i64 count
  /** The message that died last, and its reason in full. */
  5: string exampleId
  6: string exampleReason
  /** The first and the last death. */
  7: rmq.UnixMillis firstAt
  8: rmq.UnixMillis lastAt
  /** Only the newest dead messages of its queue were read, so its count is a lower bound. */
  9: bool capped
  /** How many different reasons it holds. */
  10: i32 reasons
}

struct DeadGroups {
  /** Largest first. */
  1: list<DeadGroup> items
  /** Some dead messages are in none of the groups. */
  2: bool capped
  /** How many smaller groups were left out. */
  3: i32 omitted
}

// ---- Bulk work

struct BulkRequest {
  1: string token
  /**
   * replay (dead, or discarded if the filter says so), retry (ready, sent), recheck (in_doubt), discard (ready, sent, dead),
   * redeliver (done), undo (the discards of the filter's job) or backfill (the messages of the filter's topic).
   */
  2: string action
  3: Filter filter
  /** Stop after this many messages. 0 means all. */
  4: i64 limit
  /** Messages a second. 0 means no limit. */
  5: double rate
  6: string reason
  /** The asOf of a count. Messages that arrived or changed after it are left alone. 0 means now. */
  7: rmq.UnixMillis asOf
  /** As in ActionRequest. */
  8: string inbox
  /** The queue that a backfill gives the messages to. */
  9: string toQueue
  /** The value of the count that gave asOf. Those of its messages that have changed since are then reported as skipped. */
  10: i64 counted
}

struct BulkCount {
  1: Count count
  /** When the service counted. */
  2: rmq.UnixMillis asOf
  /** Set if the filter's queue or topic has had messages purged that it could have matched. Those were created before this. */
  3: rmq.UnixMillis keptFrom
}

/** The messages that a job skipped for one reason. */
struct Skip {
  1: i64 count
  /** In English, as it was for the first of them. */
  2: string reason
}

struct Job {
  1: string id
  2: string action
  3: Filter filter
  4: i64 limit
  5: double rate
  6: string reason
  /** running, done, stopped or failed. */
  7: string state
  /** The messages to change, as counted at the start. It is exact once the job is done. */
  8: Count total
  9: i64 changed
  /** Messages that it counted and did not change. */
  10: i64 skipped
  11: string createdBy
  12: rmq.UnixMillis createdAt
  13: rmq.UnixMillis finishedAt
  /** Why it failed, or why the latest skipped message was skipped. */
  14: string error
  /** Beside its filter, it took only messages in these states, within its creator's patterns, and unchanged since asOf. */
  15: list<string> states
  16: list<string> patterns
  17: rmq.UnixMillis asOf
  18: string inbox
  19: string toQueue
  /** Why messages were skipped. A list of jobs leaves this out. */
  20: list<Skip> skips
  /** The caller may stop or undo it. */
  21: bool mayOperate
}

struct JobRequest {
  1: string token
  2: string jobId
}

struct PageRequest {
  1: string token
  2: string cursor
  /** 0 means 50. At most 1,000. */
  3: i32 limit
  /** For queues, topics and producers: only those whose name holds this text. */
  4: string search
}

/** Newest first. */
struct JobPage {
  1: list<Job> items
  2: string nextCursor
}

// ---- Reconciliation. The caller holds the list, so the service keeps nothing between the calls.

struct ReconcileRequest {
  1: string token
  /** One of these two. */
  2: string queue
  3: string topic
  /** The period: created at or after the one, and before the other. Either may be 0. */
  4: rmq.UnixMillis createdFrom
  5: rmq.UnixMillis createdTo
  /** What the list holds: ids or keys. Empty means that there is no list. */
  6: string listOf
  /** For findFates: up to 1,000 entries of the list. */
  7: list<string> entries
  8: string cursor
}

struct ReconcileStart {
  1: rmq.UnixMillis now
  /** No message that was created from then on has been purged. 0 means that none ever was. */
  2: rmq.UnixMillis keptFrom
  /** Those of the queues where done means only that RabbitMQ has taken the message. */
  3: list<string> doneOnBroker
}

/** What has become of an entry in one queue. */
struct Fate {
  /** done, on_its_way, dead, discarded, cancelled, unknown or possibly_purged. */
  1: string fate
  /** Empty if it has reached no queue of a topic, or one that the caller may not read. */
  2: string queue
  3: string messageId
  4: string reason
  /** A key can have several messages in a queue. The fate is then the worst of theirs. */
  5: i32 messages
}

struct Fates {
  /** The producer's id, or the key. */
  1: string entry
  2: list<Fate> fates
  /** In a period: the message's own id, which for a delivery is not the producer's. */
  3: string messageId
}

struct FatePage {
  1: list<Fates> items
  2: string nextCursor
  /** In a period: set if the purge has reached this page, whose messages from before this time may be missing. */
  3: rmq.UnixMillis keptFrom
}

/** RMQ has accepted messages in this minute that it neither stores nor has purged. */
struct Loss {
  1: rmq.UnixMillis minute
  2: i64 messages
}

struct LossPage {
  1: list<Loss> items
  2: string nextCursor
}

// ---- Outboxes, as their relays report them

struct WaitingRow {
  1: string messageId
  /** Its queue or topic. */
  2: string destination
  /** It has waited since then, or longer. */
  3: rmq.UnixMillis since
}

/** The parked rows that have one destination and one reason. */
struct ParkedGroup {
  1: WaitingRow first
  2: i64 count
  3: string reason
  /** The relay tries them again by itself. The others wait for a person. */
  4: bool retried
}

struct Relay {
  1: string name
  /** working, standing_by, failing or stopped, as it last said; or silent. */
  2: string status
  3: string error
  4: rmq.UnixMillis heardAt
}

struct Outbox {
  /** A short hash of the id that its relays report. */
  1: string id
  2: string name
  /** working, failing, silent or stopped; or unknown while a relay still has time to report. */
  3: string state
  /** Why it needs attention: failing, silent or stopped, then parked, then overdue. */
  4: list<string> troubles
  /** The troubles in English. */
  5: string text
  /** Why it is failing. */
  6: string error
  /** When a relay last reported. */
  7: rmq.UnixMillis heardAt
  /** When a relay last reported the rows, or 0. */
  8: rmq.UnixMillis countedAt
  /** The caller's patterns cover only some of its destinations. Then waiting and errors are left out, and parked counts only the groups. */
  9: bool partial
  10: optional i64 waiting
  11: i64 parked
  12: optional WaitingRow oldest
  /** Largest first. */
  13: list<ParkedGroup> groups
  14: list<string> destinations
  /** Last heard first. */
  15: list<Relay> relays
  /** None of its relays is running, and the caller may forget it. */
  16: bool mayForget
}

struct OutboxRequest {
  1: string token
  2: string id
}

/** Those that need attention come first, then by name. */
struct OutboxPage {
  1: list<Outbox> items
  2: string nextCursor
}

// ---- Queues, topics and producers. RmqService declares them, and has getQueue. Lists go by name.

struct QueuePage {
  1: list<rmq.Queue> items
  2: string nextCursor
}

struct TopicPage {
  1: list<rmq.Topic> items
  2: string nextCursor
}

struct ProducerPage {
  1: list<rmq.Producer> items
  2: string nextCursor
}

struct PauseRequest {
  1: string token
  2: string name
  /** False resumes. */
  3: bool paused
}

// ---- Users, roles, tokens and the audit log. Nobody can grant, or change someone who holds, more than they hold.

struct Role {
  1: string name
  2: string description
  /** produce, consume, subscribe, read, read_bodies, operate, write_queues, audit, administer or schedule. */
  3: list<string> permissions
  /** Names of queues, topics and producers, in which * stands for any text. Empty means every name. */
  4: list<string> patterns
  /** Read-only. A built-in role cannot be changed. */
  5: bool builtIn
  /** Read-only. It changes with the role; see ifVersion. */
  6: string version
}

struct RoleRequest {
  1: string token
  2: Role role
  /**
   * If set, the role is replaced whole, and the call is a CONFLICT unless this is the stored version. Empty means that
   * nothing is stored. If not set, an empty description or list of patterns keeps the stored one; "*" means every name.
   */
  3: optional string ifVersion
  /** Makes an empty description replace the stored one. */
  4: bool removeDescription
}

struct RoleList {
  1: list<Role> items
}

struct User {
  1: string name
  2: list<string> roles
  3: bool disabled
  4: rmq.UnixMillis createdAt
  5: rmq.UnixMillis lastLoginAt
  /** It changes with the password, the roles and disabled, and not with a login. */
  6: string version
}

/** In an update, a field that is left out stays as it is. */
struct UserRequest {
  1: string token
  2: string name
  /** 10 to 256 characters. Setting it ends the user's sessions. */
  3: optional string password
  4: optional list<string> roles
  5: optional bool disabled
  /** If set, the call is a CONFLICT unless this is the stored version. Empty means that nothing is stored. */
  6: optional string ifVersion
}

struct UserPage {
  1: list<User> items
  2: string nextCursor
}

struct ApiToken {
  1: string name
  2: list<string> roles
  3: string createdBy
  4: rmq.UnixMillis createdAt
  /** 0 means never. */
  5: rmq.UnixMillis expiresAt
  /** Of the current secret. A use shows within 5 s. */
  6: rmq.UnixMillis lastUsedAt
  /** It changes with the secret, the roles and the expiry, and not with use. */
  7: string version
  /** While the previous secret still works: until when, and its last use. */
  8: rmq.UnixMillis previousUntil
  9: rmq.UnixMillis previousUsedAt
}

/** In an update, a field that is left out stays as it is. */
struct ApiTokenRequest {
  1: string token
  2: string name
  3: optional list<string> roles
  /** 0 means never. */
  4: optional rmq.UnixMillis expiresAt
  /** 16 to 256 printable ASCII characters. A new token that is given none gets a random one. */
  5: optional string secret
  /** If set, the call is a CONFLICT unless this is the stored version. Empty means that nothing is stored. */
  6: optional string ifVersion
  /** For how long from now the previous secret works, up to 90 days. 0 ends it, as does a new secret without this field. */
  7: optional rmq.Millis overlap
}

struct CreatedToken {
  1: ApiToken info
  /** The generated secret. It is stored hashed, so this is the only time that it is shown. */
  2: string secret
}

struct ApiTokenPage {
  1: list<ApiToken> items
  2: string nextCursor
}

struct AuditRequest {
  1: string token
  2: string cursor
  /** 0 means 50. At most 1,000. */
  3: i32 limit
  /** An entry must equal each of these that is set. */
  4: string actor
  5: string action
  6: string target
  /** The queue or topic that it is about. With this or target, a job's discards are listed one by one. */
  7: string queue
  /** At or after, and before. */
  8: rmq.UnixMillis atFrom
  9: rmq.UnixMillis atTo
  /** Lists jobs' discards in any case, and is itself logged. */
  10: bool forExport
}

struct AuditEntry {
  1: rmq.UnixMillis at
  /** "user:NAME", "token:NAME" or "system". */
  2: string actor
  /** Such as queue.pause, message.discard or user.create. */
  3: string action
  /** The name or id of what was acted on. */
  4: string target
  /** What changed, as in "retention: 24h → 1h", or the operator's reason. */
  5: string detail
  /** The queue or topic that it is about, if any. */
  6: string queue
}

/** Newest first, and under 8 MiB. */
struct AuditPage {
  1: list<AuditEntry> items
  2: string nextCursor
}

service AdminService {
  /** A wrong name or password is UNAUTHENTICATED. Too many of them are UNAVAILABLE for a while, with field "password". */
  Session login(1: LoginRequest request) throws (1: rmq.RmqError error)
  /** Ends the session whose token is given. */
  Empty logout(1: CallerRequest request) throws (1: rmq.RmqError error)
  Identity whoAmI(1: CallerRequest request) throws (1: rmq.RmqError error)
  /** Changes the caller's own password, and ends the caller's other sessions. */
  Empty changePassword(1: ChangePasswordRequest request) throws (1: rmq.RmqError error)

  Overview getOverview(1: OverviewRequest request) throws (1: rmq.RmqError error)

  MessagePage searchMessages(1: SearchRequest request) throws (1: rmq.RmqError error)
  ExportPage exportMessages(1: SearchRequest request) throws (1: rmq.RmqError error)
  MessageDetail getMessage(1: rmq.MessageRequest request) throws (1: rmq.RmqError error)
  rmq.Receipt actOnMessage(1: ActionRequest request) throws (1: rmq.RmqError error)
  /** The filter's state is ignored. */
  DeadGroups groupDeadMessages(1: FilterRequest request) throws (1: rmq.RmqError error)

  /** Counts what startJob would change, and changes nothing. */
  BulkCount countJob(1: BulkRequest request) throws (1: rmq.RmqError error)
  /** Stores a job that takes the messages that match now, oldest first. It outlives the caller and restarts. */
  Job startJob(1: BulkRequest request) throws (1: rmq.RmqError error)
  JobPage listJobs(1: PageRequest request) throws (1: rmq.RmqError error)
  Job getJob(1: JobRequest request) throws (1: rmq.RmqError error)
  Job stopJob(1: JobRequest request) throws (1: rmq.RmqError error)

  /** Writes the audit entry, and says where retention ends. */
  ReconcileStart startReconciliation(1: ReconcileRequest request) throws (1: rmq.RmqError error)
  /** Answers for the first entries, in their order, and for at least one. The period does not narrow them. */
  FatePage findFates(1: ReconcileRequest request) throws (1: rmq.RmqError error)
  /** Lists the messages of the period, oldest first. A page can be empty and still have a next one. */
  FatePage scanPeriod(1: ReconcileRequest request) throws (1: rmq.RmqError error)
  /** Compares the stored messages with a separate count of those that were accepted, for each minute that the period touches. */
  LossPage findLosses(1: ReconcileRequest request) throws (1: rmq.RmqError error)

  OutboxPage listOutboxes(1: PageRequest request) throws (1: rmq.RmqError error)
  Outbox getOutbox(1: OutboxRequest request) throws (1: rmq.RmqError error)
  /** Deletes what an outbox's relays have reported. It is a CONFLICT while one of them is running. */
  Empty forgetOutbox(1: OutboxRequest request) throws (1: rmq.RmqError error)

  QueuePage listQueues(1: PageRequest request) throws (1: rmq.RmqError error)
  rmq.Queue pauseQueue(1: PauseRequest request) throws (1: rmq.RmqError error)
  /** The delete calls are a CONFLICT while messages are unfinished, or a topic binds the queue. */
  Empty deleteQueue(1: rmq.NameRequest request) throws (1: rmq.RmqError error)
  TopicPage listTopics(1: PageRequest request) throws (1: rmq.RmqError error)
  rmq.Topic getTopic(1: rmq.NameRequest request) throws (1: rmq.RmqError error)
  Empty deleteTopic(1: rmq.NameRequest request) throws (1: rmq.RmqError error)
  ProducerPage listProducers(1: PageRequest request) throws (1: rmq.RmqError error)
  rmq.Producer getProducer(1: rmq.NameRequest request) throws (1: rmq.RmqError error)
  Empty deleteProducer(1: rmq.NameRequest request) throws (1: rmq.RmqError error)

  UserPage listUsers(1: PageRequest request) throws (1: rmq.RmqError error)
  User getUser(1: rmq.NameRequest request) throws (1: rmq.RmqError error)
  User createUser(1: UserRequest request) throws (1: rmq.RmqError error)
  User updateUser(1: UserRequest request) throws (1: rmq.RmqError error)
  Empty deleteUser(1: rmq.NameRequest request) throws (1: rmq.RmqError error)

  /** Built-in roles first. */
  RoleList listRoles(1: CallerRequest request) throws (1: rmq.RmqError error)
  /** Creates or changes a role. */
  Role declareRole(1: RoleRequest request) throws (1: rmq.RmqError error)
  /** A CONFLICT while a user or token has the role. */
  Empty deleteRole(1: rmq.NameRequest request) throws (1: rmq.RmqError error)

  ApiTokenPage listTokens(1: PageRequest request) throws (1: rmq.RmqError error)
  CreatedToken createToken(1: ApiTokenRequest request) throws (1: rmq.RmqError error)
  ApiToken updateToken(1: ApiTokenRequest request) throws (1: rmq.RmqError error)
  Empty deleteToken(1: rmq.NameRequest request) throws (1: rmq.RmqError error)

  AuditPage listAudit(1: AuditRequest request) throws (1: rmq.RmqError error)
}
