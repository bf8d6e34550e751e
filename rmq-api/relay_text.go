package rmq

import (
	"context"
	"math"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// decode turns a page's text into UTF-8. It leaves out the rows that follow an unreadable one with the same stored key.
func (r *relay) decode(ctx context.Context, page []*outboxRow) (decoded []*outboxRow, err error) {
	if r.db.server == "" {
		return page, nil
	}
	unreadable := map[string]bool{}
	for _, row := range page {
		m := &row.message
		if m.Key != "" && unreadable[m.Key] {
			continue
		}
		row.refusal, err = r.db.decode(ctx, row.mark, &m.ID, &m.Queue, &m.Topic, &m.Key, &m.RoutingKey, &m.ContentType, &row.headers)
		if err != nil {
			return nil, err
		}
		if row.refusal != nil {
			unreadable[m.Key] = true
		}
		decoded = append(decoded, row)
	}
	return decoded, r.refuseOvertakers(ctx, decoded)
}

// refuseOvertakers finds the rows behind a parked one that is stored in the other encoding, which read cannot match.
func (r *relay) refuseOvertakers(ctx context.Context, page []*outboxRow) error {
	if !slices.ContainsFunc(page, func(row *outboxRow) bool { return !isASCII(row.message.Key + row.message.Queue + row.message.Topic) }) {
		return nil
	}
	parked, err := r.parkedRows(ctx, math.MaxInt32)
	for _, p := range parked {
		for _, row := range page {
			if m := &row.message; row.refusal == nil && p.seq < row.seq && p.Key != "" && p.Key == m.Key && p.Queue == m.Queue && p.Topic == m.Topic {
				row.refusal = spec.Conflict.Errorf("the parked row with seq %d has the same key: unpark this row with it, or after it", p.seq)
			}
		}
	}
	return err
}
