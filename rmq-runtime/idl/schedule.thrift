// The calls that rmq-schedule makes. Each does a bounded piece of work on rows that it
// locks, so any number of schedulers may call at once. They need the schedule permission.
namespace go schedulepb

include "../../rmq-api/idl/rmq.thrift"

struct ClaimChecksRequest {
  1: string token
  /** The most checks to return. */
  2: i32 limit
  /** The most checks that the caller runs at once for one partition. */
  3: i32 partitionLimit
  /** The checks that the caller is running now, by partition. */
  4: map<string, i32> running
  /** The partitions that have a limit of their own, in place of partitionLimit. */
  5: map<string, i32> partitionLimits
  /** The partitions whose last check hung. They are served after the others. */
  6: list<string> hanging
}

/** An HTTP POST that is ready to be made. */
struct CheckCall {
  1: string messageId
  /** Counts this message's checks. It goes back with the answer. */
  2: i32 number
  /** The queue, topic or producer whose check settings apply. */
  3: string partition
  4: string url
  /** Complete, with the signature and the content type. */
  5: map<string, string> headers
  6: binary body
  7: rmq.Millis timeout
}

struct ClaimChecksReply {
  1: list<CheckCall> checks
  /** Checks may still be due: claim again as soon as the caller can run more. */
  2: bool more
}

struct CheckAnswer {
  1: string messageId
  2: i32 number
  /** yes, no or unknown. */
  3: string answer
  /** Why the answer is unknown. It is shown to operators. */
  4: string detail
}

struct ReportChecksRequest {
  1: string token
  /** At most 1,000. */
  2: list<CheckAnswer> answers
}

struct SweepRequest {
  1: string token
}

struct SweepReply {
  /** The messages that this call changed. */
  1: i32 count
  /** Work is left: call again now. */
  2: bool more
}

service ScheduleService {
  ClaimChecksReply claimChecks(1: ClaimChecksRequest request) throws (1: rmq.RmqError error)
  SweepReply reportChecks(1: ReportChecksRequest request) throws (1: rmq.RmqError error)
  /** Gives sent messages that nobody answered their next attempt. */
  SweepReply resendUnanswered(1: SweepRequest request) throws (1: rmq.RmqError error)
  /** Marks messages dead whose last attempt nobody answered. */
  SweepReply markDead(1: SweepRequest request) throws (1: rmq.RmqError error)
  /** Deletes finished messages that are past their retention. */
  SweepReply purge(1: SweepRequest request) throws (1: rmq.RmqError error)
}
