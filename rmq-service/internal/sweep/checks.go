package sweep

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/signing"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

// checkBytes bounds the bodies and headers in one reply.
const checkBytes = 4 << 20

// ClaimChecks starts due check-backs, and returns their requests, signed.
func (h *Handler) ClaimChecks(ctx context.Context, r *schedulepb.ClaimChecksRequest) (*schedulepb.ClaimChecksReply, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context) (*schedulepb.ClaimChecksReply, error) {
		if r.Limit < 1 || r.PartitionLimit < 1 {
			return nil, spec.Invalid.Fieldf("limit", "and partitionLimit must be at least 1")
		}
		late := dal.Late(ctx)
		partitions, err := h.duePartitions(ctx, dal.StepCheck)
		if err != nil {
			return nil, err
		}
		due := len(partitions)
		partitions = inTurn(partitions, r)
		reply := &schedulepb.ClaimChecksReply{More: len(partitions) < due || len(partitions) > sweepPartitions}
		left := dal.Capacity{Count: min(int(r.Limit), spec.MaxItems), Bytes: checkBytes}
		partitions = partitions[:min(len(partitions), sweepPartitions)]
		for i, partition := range partitions {
			share := max(1, left.Count/(len(partitions)-i))
			capacity := dal.Capacity{Count: min(left.Count, share, checksWanted(r, partition.Name)), Bytes: left.Bytes}
			if capacity.Count <= 0 || capacity.Bytes <= 0 || i > 0 && late() {
				reply.More = true
				continue
			}
			checks, count, err := h.claimPartition(ctx, partition.Name, capacity)
			if err != nil && len(reply.Checks) == 0 {
				return nil, err
			}
			h.Faults.Note("claim check-backs", err) // those that were claimed must still be made
			for _, check := range checks {
				left.Count, left.Bytes = left.Count-1, left.Bytes-check.BLength()
			}
			reply.Checks, reply.More = append(reply.Checks, checks...), reply.More || count > 0
		}
		return reply, nil
	})
}

// checksWanted returns how many more checks the scheduler would take for a partition.
func checksWanted(r *schedulepb.ClaimChecksRequest, partition string) int {
	limit, own := r.PartitionLimits[partition]
	if !own {
		limit = r.PartitionLimit
	}
	return int(limit) - int(r.Running[partition])
}

// inTurn drops the partitions for which it wants none. Those that hang come last, and before them those with most running.
func inTurn(partitions []dal.Partition, r *schedulepb.ClaimChecksRequest) []dal.Partition {
	hanging := make(map[string]int, len(r.Hanging))
	for _, name := range r.Hanging {
		hanging[name] = 1
	}
	partitions = slices.DeleteFunc(partitions, func(p dal.Partition) bool { return checksWanted(r, p.Name) <= 0 })
	slices.SortStableFunc(partitions, func(a, b dal.Partition) int {
		return cmp.Or(cmp.Compare(hanging[a.Name], hanging[b.Name]), cmp.Compare(r.Running[a.Name], r.Running[b.Name]))
	})
	return partitions
}

func (h *Handler) claimPartition(ctx context.Context, partition string, capacity dal.Capacity) (checks []*schedulepb.CheckCall, count int, err error) {
	messages, count, err := h.Store.ClaimChecks(ctx, partition, capacity)
	if err == nil {
		messages, err = h.Store.WithContent(ctx, messages)
	}
	if err != nil {
		return nil, count, err
	}
	imported, err := h.importedAmong(ctx, messages)
	if err != nil {
		return nil, count, err
	}
	for _, m := range messages {
		settings := h.Store.Catalog().CheckOf(m)
		signature, err := signing.Headers(settings.SigningSecrets(), m.ID, time.Now(), m.Body)
		if err != nil {
			return checks, count, err
		}
		headers := target.HTTPHeaders(new(target.Content(m)))
		headers["content-type"] = checkContentType(m, imported[m.ID] != "")
		maps.Copy(headers, signature)
		maps.Copy(headers, settings.SecretHeaders)
		checks = append(checks, &schedulepb.CheckCall{
			MessageId: m.ID, Number: m.Checks, Partition: partition, Url: settings.URL, Headers: headers, Body: m.Body,
			Timeout: settings.Timeout.Milliseconds(),
		})
	}
	return checks, count, nil
}

// ReportChecks applies the answers of check-backs. It is safe to repeat.
func (h *Handler) ReportChecks(ctx context.Context, r *schedulepb.ReportChecksRequest) (*schedulepb.SweepReply, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context) (*schedulepb.SweepReply, error) {
		if err := spec.ValidateCount("answers", len(r.Answers)); err != nil {
			return nil, err
		}
		ops := make([]dal.Op, len(r.Answers))
		for i, a := range r.Answers {
			answer := spec.Answer(a.Answer)
			if answer != spec.Yes && answer != spec.No && answer != spec.Unknown {
				return nil, spec.Invalid.Fieldf("answer", "must be yes, no or unknown")
			}
			if err := spec.ValidateID(a.MessageId); err != nil {
				return nil, err
			}
			ops[i] = dal.Op{Verb: dal.Checked, ID: a.MessageId, Number: int64(a.Number), Answer: answer, Reason: spec.CleanReason(a.Detail)}
		}
		for _, result := range h.Committer.Do(ctx, ops...) {
			// A check that needs a shard which is down comes due again, and must not hold up the other answers.
			if database.UnlessShardIsDown(result.Err) != nil && !errors.Is(result.Err, spec.NotFound) {
				return nil, result.Err
			}
		}
		return &schedulepb.SweepReply{Count: wire.Int32(len(ops))}, nil
	})
}
