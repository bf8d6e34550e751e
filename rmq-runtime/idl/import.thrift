// The call that `rmq import` makes. It needs the write_queues and produce permissions for each queue.
namespace go importpb

include "../../rmq-api/idl/rmq.thrift"

/** An unfinished message of another system. */
struct ImportedMessage {
  1: string messageId
  2: string consumerQueue
  3: binary messageBody
  /** prepared, in_doubt, ready or dead. */
  4: string state
  /** Why it is in_doubt or dead. */
  5: string reason
  /** The copies that have gone out. */
  6: i32 attempts
  /** A time that is not set, or lies ahead, is taken as now. */
  7: rmq.UnixMillis createdAt
  8: rmq.UnixMillis confirmedAt
}

struct ImportRequest {
  1: string token
  /** At most 1,000 messages and 16 MiB. */
  2: list<ImportedMessage> messages
  /** Nothing is stored, and queues need not be declared. */
  3: bool dryRun
}

/** Exactly one field is set. */
struct ImportOutcome {
  /** new; updated, if the source has confirmed it or given up on it since an earlier import; or present. */
  1: optional string effect = ""
  2: optional rmq.RmqError error
}

struct ImportReply {
  1: list<ImportOutcome> results
}

service ImportService {
  /** Stores messages in one commit. An id is imported once, even if its message has been purged since. */
  ImportReply importMessages(1: ImportRequest request) throws (1: rmq.RmqError error)
}
