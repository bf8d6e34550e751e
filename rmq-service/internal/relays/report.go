package relays

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/outboxes"
)

// hashBytes is short enough to type, and too long to find another text with the same hash.
const hashBytes = 10

func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:hashBytes])
}

// readReport validates a report, and turns its ages into times.
func readReport(r *rmqpb.RelayReport, account string, now int64) (outboxes.Report, error) {
	if err := cmp.Or(checkReport(r), checkBacklog(r.Backlog)); err != nil {
		return outboxes.Report{}, err
	}
	id := hash(r.OutboxId)
	relay := outboxes.Relay{OutboxID: id, ID: hash(r.Relay), Name: r.Relay, Status: spec.RelayStatus(r.Status), Failure: spec.CleanReason(r.Error), HeardAt: now}
	if at := strings.LastIndexByte(r.Relay, '#'); at >= 0 {
		relay.Name = r.Relay[:at]
	}
	summary := outboxes.Summary{Name: cmp.Or(r.OutboxName, id), Backlog: readBacklog(r.Backlog, now), Incomplete: len(r.Destinations) == spec.MaxRelayDestinations}
	summary.Destinations = slices.Concat(slice.Map(summary.Backlog.Rows(), func(row *outboxes.Row) string { return row.Destination }), slice.Map(r.Destinations, clip))
	return outboxes.Report{Account: account, Relay: relay, Summary: summary}, nil
}

func readBacklog(b *rmqpb.OutboxBacklog, now int64) *outboxes.Backlog {
	if b == nil {
		return nil
	}
	readRow := func(r *rmqpb.OutboxRow) outboxes.Row {
		return outboxes.Row{MessageID: clip(r.MessageId), Destination: clip(r.Destination), Since: max(1, now-r.Age)}
	}
	backlog := &outboxes.Backlog{CountedAt: now, Waiting: b.Waiting, Parked: b.Parked, Groups: slice.Map(b.Groups, func(g *rmqpb.ParkedRows) outboxes.Group {
		return outboxes.Group{First: readRow(g.First), Count: g.Count, Reason: spec.CleanReason(g.Reason), Retried: g.Retried}
	})}
	if b.Oldest != nil {
		backlog.Oldest = new(readRow(b.Oldest))
	}
	return backlog
}

// clip makes a row's id or destination fit to store. A row may be parked because one of them is invalid,
// so to refuse the report would hide the very row that it is about.
func clip(text string) string { return spec.CleanReason(text[:min(len(text), spec.MaxShortText)]) }

func checkReport(r *rmqpb.RelayReport) error {
	statuses := []spec.RelayStatus{spec.RelayWorking, spec.RelayStandingBy, spec.RelayFailing, spec.RelayStopped}
	switch {
	case r.OutboxId == "":
		return spec.Invalid.Fieldf("outbox_id", "is required")
	case r.Relay == "":
		return spec.Invalid.Fieldf("relay", "is required")
	case !slices.Contains(statuses, spec.RelayStatus(r.Status)):
		return spec.Invalid.Fieldf("status", "must be working, standing_by, failing or stopped")
	}
	return cmp.Or(
		spec.ValidateLine("outbox_id", r.OutboxId, spec.MaxShortText),
		spec.ValidateLine("outbox_name", r.OutboxName, spec.MaxShortText),
		spec.ValidateLine("relay", r.Relay, spec.MaxShortText),
		checkLength("destinations", len(r.Destinations), spec.MaxRelayDestinations),
	)
}

func checkBacklog(b *rmqpb.OutboxBacklog) error {
	if b == nil {
		return nil
	}
	err := cmp.Or(
		checkNumber("backlog.waiting", b.Waiting), checkNumber("backlog.parked", b.Parked),
		checkLength("backlog.groups", len(b.Groups), spec.MaxParkedGroups),
	)
	if b.Oldest != nil {
		err = cmp.Or(err, checkNumber("backlog.oldest.age", b.Oldest.Age))
	}
	for i := 0; i < len(b.Groups) && err == nil; i++ {
		group, field := b.Groups[i], fmt.Sprintf("backlog.groups[%d]", i)
		if group.First == nil {
			return spec.Invalid.Fieldf(field+".first", "is required")
		}
		err = cmp.Or(checkNumber(field+".count", group.Count), checkNumber(field+".first.age", group.First.Age))
	}
	return err
}

// maxNumber keeps sums from overflowing, and numbers exact in JSON.
const maxNumber = 1 << 53

func checkNumber(field string, n int64) error {
	if n < 0 || n > maxNumber {
		return spec.Invalid.Fieldf(field, "must be between 0 and %d", int64(maxNumber))
	}
	return nil
}

func checkLength(field string, length, limit int) error {
	if length > limit {
		return spec.TooLarge.Fieldf(field, "has %d entries; the limit is %d", length, limit)
	}
	return nil
}
