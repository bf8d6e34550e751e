package admin

import (
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// BulkCount is how many messages a job would try, and when they were counted.
type BulkCount struct {
	Count
	AsOf     time.Time `json:"as_of" doc:"Start the job with this, so that it takes no message that arrived or changed later."`
	KeptFrom time.Time `json:"kept_from,omitzero" doc:"Set for a backfill or a redelivery if messages that could have matched are purged. They were created before this."`
}

// DecodeBulkCount converts a reply.
func DecodeBulkCount(c *adminpb.BulkCount) BulkCount {
	return BulkCount{Count: decodeCount(c.Count), AsOf: wire.DecodeTime(c.AsOf), KeptFrom: wire.DecodeTime(c.KeptFrom)}
}

const (
	// SkipUnmet is the reason for the messages that a job counted, and no longer found when their turn came.
	SkipUnmet = "they changed or were purged between the count and their turn"
	// SkipDiedAgain is the reason for those that it could not start, such as a topic's message that still matches no binding.
	SkipDiedAgain = "they became dead again at once, and each message has its reason"
)

// Job is a stored piece of bulk work.
type Job struct {
	ID         string          `json:"id"`
	Action     string          `json:"action"`
	Filter     Filter          `json:"filter"`
	States     []string        `json:"states" doc:"It took only messages in these states."`
	Patterns   []string        `json:"patterns,omitempty" doc:"Its creator's patterns, which limited it too."`
	AsOf       time.Time       `json:"as_of" doc:"It left alone what arrived or changed after this."`
	Limit      int64           `json:"limit,omitempty"`
	Rate       float64         `json:"rate,omitempty"`
	Reason     string          `json:"reason,omitempty"`
	Inbox      string          `json:"inbox,omitempty"`
	ToQueue    string          `json:"to_queue,omitempty"`
	State      string          `json:"state"`
	Total      Count           `json:"total"`
	Changed    int64           `json:"changed"`
	Skipped    int64           `json:"skipped"`
	Skips      []*adminpb.Skip `json:"skips,omitempty" doc:"Why messages were skipped. A list of jobs leaves this out."`
	MayOperate bool            `json:"may_operate" doc:"The caller may stop or undo it."`
	CreatedBy  string          `json:"created_by"`
	CreatedAt  time.Time       `json:"created_at"`
	FinishedAt time.Time       `json:"finished_at,omitzero"`
	Error      string          `json:"error,omitempty"`
}

// DecodeJob converts a reply.
func DecodeJob(j *adminpb.Job) Job {
	return Job{
		ID: j.Id, Action: j.Action, Filter: DecodeFilter(j.Filter), Limit: j.Limit, Rate: j.Rate, Reason: j.Reason,
		State: j.State, Total: decodeCount(j.Total), Changed: j.Changed, Skipped: j.Skipped, CreatedBy: j.CreatedBy,
		CreatedAt: wire.DecodeTime(j.CreatedAt), FinishedAt: wire.DecodeTime(j.FinishedAt), Error: j.Error,
		States: orEmpty(j.States), Patterns: j.Patterns, AsOf: wire.DecodeTime(j.AsOf), Inbox: j.Inbox, ToQueue: j.ToQueue,
		Skips: j.Skips, MayOperate: j.MayOperate,
	}
}
